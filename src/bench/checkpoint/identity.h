// What makes a sweep the same problem: its precisions and orders, test by test. The grid, NB and
// the devices are free.
#pragma once

#include "manifest.h"

json_t *sweep_json(const Sweep *sweep);
// The same for every job on the problem. The Ns must be known.
uint32_t sweep_hash(const Sweep *sweep);
// Fills in each N that the sweep left to be found. False, with the reason, for another problem.
bool adopt_sweep(const Folder *folder, const Manifest *manifest, Sweep *sweep, Error *why);
