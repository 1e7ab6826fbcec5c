// Each command is collective over the job, and returns the same status on every rank.
#pragma once

#include "bench/rank/context.h"
#include "bench/sizing/sizing.h"
#include "report/cost/cost.h"
#include "report/page/page.h"

// These use the ranks' devices.
ExitStatus command_run(RankContext *ctx, CommonOptions options, const RunOptions *run);
ExitStatus command_plan(RankContext *ctx, CommonOptions options, const char *machine_path);
ExitStatus command_tune(RankContext *ctx, CommonOptions options, const TuneOptions *tuning);
ExitStatus command_faults(RankContext *ctx, CommonOptions options, const FaultOptions *faults);
ExitStatus command_selftest(RankContext *ctx, CommonOptions options);

// Rank 0 does these alone, and only it may use the paths of the records.
ExitStatus command_model(Job *job, CommonOptions options, const char *machine_path,
                         const GivenAssumptions *given);
ExitStatus command_report(Job *job, PageOptions options, const char *page_path);
ExitStatus command_compare(Job *job, const char *const record_paths[2]);

typedef struct {
    const char *record_path, *json_path;
    const Market *market;
    double save_interval; // or AUTOMATIC
} CostOptions;

ExitStatus command_cost(Job *job, CostOptions options);
