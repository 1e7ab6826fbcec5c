// How far a solve has come, on standard error: a bar at a terminal, and plain lines elsewhere.
#pragma once

#include "hetlin/basics.h"

// All zeros shows nothing.
typedef struct {
    int64_t n;
    double flops;
    bool at_terminal, simulated;
    double shown_flops, shown_seconds; // of the last showing
} Progress;

Progress progress_begin(int64_t n, double flops, bool simulated);
// It may be called at every step, and shows only now and then.
void progress_show(Progress *progress, double flops_done, double seconds);
void progress_end(const Progress *progress);
