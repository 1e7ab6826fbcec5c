// The CPUs' own energy counters, which Linux's powercap shows for Intel and AMD alike.
#pragma once

#include "energy.h"

typedef struct Rapl Rapl;

// Every zone of the packages, or of the memory. NULL, with the reason, unless all can be read.
Rapl *rapl_open(const char *powercap_folder, EnergySource source, Error *why);
// NULL is allowed.
void rapl_close(Rapl *rapl);

// Counters wrap within minutes under load, and must be read at least once in each turn.
bool rapl_read(Rapl *rapl, Error *why);
// Counts from the last reading on.
void rapl_reset(Rapl *rapl);
// Up to the last reading; 0 if any zone has stood still.
double rapl_joules(const Rapl *rapl);
