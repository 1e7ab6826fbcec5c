// The search behind hetlin tune. It is collective over the job.
#pragma once

#include "bench/sizing/sizing.h"
#include "report/text/report.h"

typedef struct {
    double deadline; // on clock_seconds()'s scale
    FILE *stream;    // for an account of the search, or NULL
    Record *record;  // on rank 0
} TuningSetup;

// Leaves the chosen settings in the request, which is the one that the rig points to. The grid
// that they led to is in `chosen`, even if it stays automatic.
ExitStatus tune(RankContext *ctx, Request *request, const TuningSetup *setup, TestCase *chosen,
                Error *why);
