// hetlin run: the tests of a sweep in turn, and where their results go.
#pragma once

#include "bench/rank/context.h"
#include "bench/sizing/sizing.h"
#include "record/recorder.h"

typedef struct {
    RankContext *ctx;
    CommonOptions options;
    bool writes, shows_progress;
    Report report;
    Recorder *recorder;
    BurnIn *burn_in; // or NULL
    TraceFile *trace_file;
    uint64_t printed_map;        // a hash of the core map that was printed last
    const TestResult *under_way; // or NULL; it is recorded as broken if the job fails
    FailureHandler print_failure;
} Outputs;

// Collective. Prints the report's head.
bool outputs_open(Outputs *self, RankContext *ctx, CommonOptions options, bool burns_in,
                  Error *why);
// Before a planned test runs.
void outputs_announce(Outputs *self, const TestResult *result);
// `index` counts from the sweep's first pass.
void outputs_add(Outputs *self, int64_t index, const TestResult *result);
// On rank 0 alone, for a test that an earlier job finished.
void outputs_add_earlier(Outputs *self, int64_t index, const RecordedTest *test);
// Collective. False if something could not be written. It may worsen the job's status.
bool outputs_close(Outputs *self, bool finished);

typedef struct {
    RankContext *ctx;
    CommonOptions options;
    const RunOptions *run_options;
    Checkpoint *checkpoint; // or NULL
    int64_t finished_tests, skipped_in_a_row;
    double began; // when the sweep would have, if it had never stopped
    Outputs outputs;
} SweepRun;

// These are collective.
// Tests that lack a fault's step or rank are skipped, but some test must have them.
bool some_test_can_inject(const SweepRun *self, Error *why);
// False if it ended early.
bool run_sweeps(SweepRun *self);

// resume.c
// Finds the Ns, from the checkpoint if there is one, and takes its folder.
ExitStatus settle_problem(SweepRun *self, Error *why);
// Reports the tests that earlier parts of the run have finished.
void recall_results(SweepRun *self);
// The result is rank 0's.
void save_result(SweepRun *self, const TestResult *result);
void flush_results(SweepRun *self);
// For a sweep that ends early: saves what is unsaved, and says how to go on.
void stop_sweep(SweepRun *self);
void leave_checkpoint(SweepRun *self, bool finished);
