// Which cores are faster than others.
#pragma once

#include <hwloc.h>

// 0 for the fastest kind of core, and 1 more for each kind that is clearly slower than the one
// before. It is 0 for every core where hwloc cannot rank the kinds.
int core_slowness(hwloc_topology_t topology, hwloc_const_cpuset_t core);

// What hwloc notes under this name about a kind of core, or NULL.
const char *fact_about_kind(hwloc_topology_t topology, int kind, const char *name);
