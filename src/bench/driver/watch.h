// Follows a solve step by step: its progress, its rate along the way, and where its last steps
// begin.
#pragma once

#include "report/text/report.h"
#include "test_run.h"

typedef struct {
    TestRun *run;
    Scheduler *scheduler;
    int64_t nb, steps, steps_per_stage, stage_start;
    double began, paused;           // as if the test's earlier parts had come just before
    Effort multiplied[PLACE_COUNT]; // up to the stage's start
    bool in_last_steps;
    CpuClocks clocks;
    Progress progress;
} Watch;

// Starts the test's clock.
void watch_begin(Watch *watch, const RankContext *ctx, TestRun *run, const Problem *problem);
// Before each step is queued. By then the steps before its predecessor are done.
void watch_step(Watch *watch, const Step *step);
// These go around work at a safe point, for which the clock runs on. The first drains the
// scheduler.
void watch_pause(Watch *watch);
void watch_go_on(Watch *watch);
// When the solver is done. Only refinement may follow.
void watch_factored(Watch *watch, const RankContext *ctx);
// Stops the clock. Collective over the grid.
void watch_end(Watch *watch, const RankContext *ctx);

static inline double watch_seconds(const Watch *watch) {
    return clock_seconds() - watch->began;
}
