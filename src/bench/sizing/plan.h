// Says of each test of a sweep whether it fits, and how long it would take.
#pragma once

#include "bench/rank/warnings.h"
#include "record/recorder.h"
#include "sizing.h"

// All but the context, the options, the status and the pilot are rank 0's alone.
typedef struct {
    RankContext *ctx;
    CommonOptions options;
    const char *machine_path;
    bool prints, described; // by --machine
    Sketch sketch;          // of those nodes, or else of these
    Forecast pilot;
    bool piloted;
    ExitStatus status;
    Recorder *recorder;
} Plan;

// Collective.
void plan_sweep(Plan *plan);
