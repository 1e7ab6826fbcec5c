// What a CPU core can do by its make: the basis of Rpeak.
#pragma once

#include "machine.h"

typedef struct {
    int flops_per_cycle; // in FP64; 0 for a CPU that hetlin does not know
    double hertz;        // 0 if the system does not say
    bool hertz_is_fixed; // a rating, and not the clock at this moment
    char basis[96];      // for the user: "Zen 4, two 256-bit FMA units; base clock"
} CorePeak;

// For the core that has this hardware thread.
CorePeak machine_core_peak(const Machine *machine, int cpu);
