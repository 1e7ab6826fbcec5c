// The search behind hetlin tune. It is collective over the job.
#pragma once

#include "bench/sizing/sizing.h"
#include "record/recorder.h"
#include "report/text/report.h"

typedef struct {
    Sweep *sweep;
    JobOptions *job; // the one that the context points to
    double budget_seconds;
    double deadline;    // on clock_seconds()'s scale
    FILE *stream;       // for an account of the search, or NULL
    Recorder *recorder; // on rank 0
} TuningSetup;

// Leaves the chosen settings in the setup's sweep and rules. `chosen` gets them as a test, with the
// grid that they led to even if the sweep's stays automatic.
ExitStatus tune(RankContext *ctx, const TuningSetup *setup, TestCase *chosen, Error *why);
