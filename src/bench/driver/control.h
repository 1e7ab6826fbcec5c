// What the files of this folder share.
#pragma once

#include "report/text/report.h"
#include "runtime/machine/signals.h"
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

// Of the save under way, or the last.
typedef struct {
    bool under_way;
    double began, test_seconds; // on the clock, and on the test's own
    double cost;                // or 0 before the first
} Saving;

typedef struct {
    bool checks;
    Abft *guard; // NULL on a rank that sits out
    int64_t checked_column, retried_column;
    int tries;
    double checked_at, cost;
} Guarding;

typedef struct {
    const RankContext *ctx;
    TestRun *run;
    Problem *problem; // NULL on a rank that sits out
    Watch watch;
    enum { RUN_GOING, RUN_FAULTED, RUN_ENDED_EARLY } state;
    StopRequest stop; // as last voted

    double opened;          // on the clock
    double closing_seconds; // to check the answer and free the matrix: twice its generation
    double last_met, step_seconds;
    Saving saving;
    Guarding guarding;
} RunControl;

static inline bool has_safe_points(const TestRun *run) {
    return run->local.n > 0 && (run->checkpoint || run->deadline != 0 || run->local.guard != 0);
}

// Before the matrix is generated. Close the course even if this fails.
bool control_open(RunControl *self, const RankContext *ctx, TestRun *run, Problem *problem,
                  Error *why);
// After that. Loads what was saved of this test, if anything.
bool control_restore(RunControl *self, Error *why);
// In place of the solve, for a rank that sits out.
void control_attend(RunControl *self);
// After a solve. True if that ended in a fault, and the matrix is ready for another.
bool control_repair(RunControl *self);
// Not collective.
void control_close(RunControl *self);

// saving.c
// Not collective. Whether the interval has passed.
bool save_is_due(RunControl *self, int64_t column);
void begin_save(RunControl *self, int64_t step, int64_t column);
// Warns if it failed. A `final` one held the solve up for all its time.
void finish_save(RunControl *self, bool final);
// Adds the test's faults and time to the last save, so that no later job forgets them.
void amend_save(RunControl *self);

// guarding.c
void arm_guard(RunControl *self, int64_t column);
// Not collective.
bool check_is_due(const RunControl *self, const Step *step);
// Checks the rows from `first_row` on. Reports a fault, if it finds one.
bool pass_check(RunControl *self, int64_t step, int64_t first_row, int64_t column);
// Not collective. Counts another try from this column.
bool fault_keeps_returning(RunControl *self, int64_t column);

// injecting.c
void report_flips(const RankContext *ctx, TestRun *run);
