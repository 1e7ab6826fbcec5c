// Where the results of hetlin run go: the report, the record, the burn-in's verdict and the trace.
// Every rank makes these calls, and only rank 0 writes.
#pragma once

#include "bench/rank/warnings.h"
#include "bench/sizing/sizing.h"
#include "record/recorder.h"

typedef struct {
    RankContext *ctx;
    CommonOptions options;
    bool writes;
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
