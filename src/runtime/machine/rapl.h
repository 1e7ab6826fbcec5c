// The energy counters of the CPUs and memory: RAPL's, which Linux's powercap shows for Intel and
// AMD alike.
#pragma once

#include "energy.h"

// One counter of RAPL, in microjoules. It wraps at `range`.
typedef struct {
    int file;
    int64_t range, last, counted;
} RaplZone;

typedef struct {
    int zone_count;
    RaplZone *zones;
} Rapl;

// Opens every zone of the packages, or of the memory. Close it even if this fails.
bool rapl_open(Rapl *rapl, const char *powercap_folder, EnergySource source, Error *why);
void rapl_close(Rapl *rapl);
// Counters wrap within minutes under load, and must be read at least once between wraps.
bool rapl_read(Rapl *rapl, Error *why);
// What the zones have `counted`; 0 if any has not advanced.
double rapl_joules(const Rapl *rapl);
