// What the files of hetlin run share.
#pragma once

#include "outputs.h"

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
bool can_inject(const SweepRun *self, Error *why);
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
