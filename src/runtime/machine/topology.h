// What the files of this folder know about the node's shape.
#pragma once

#include "machine.h"

#include <hwloc.h>

// Every rank of a node holds the same topology, the parts that it may not use included.
struct Machine {
    hwloc_topology_t topology;
    hwloc_bitmap_t mask; // the process's, as the launcher left it
    int core_count;
    hwloc_obj_t *cores; // neighbours in this array are neighbours in the machine
};

// The hardware threads that a rank may use. The caller frees the set.
hwloc_bitmap_t offered_cpus(const Machine *machine, const RankOffer *offer);

// The GPU's PCI device. For an unknown GPU or NULL, the whole machine, which is near everything.
hwloc_obj_t locate_gpu(const Machine *machine, const GpuIdentity *gpu);

// 0 if one of `cpus` is local to `place`, and 1 more for each wider level needed to reach one.
int distance_from(hwloc_obj_t place, hwloc_const_cpuset_t cpus);

// The mean index of those cores of `cpus` that are nearest to `place`.
double centre_near(const Machine *machine, hwloc_obj_t place, hwloc_const_cpuset_t cpus);

// Which cores are faster than others.

// 0 for the fastest kind of core, and 1 more for each kind that is clearly slower than the one
// before. It is 0 for every core where hwloc cannot rank the kinds.
int core_slowness(hwloc_topology_t topology, hwloc_const_cpuset_t core);

// What hwloc notes under this name about a kind of core, or NULL.
const char *fact_about_kind(hwloc_topology_t topology, int kind, const char *name);

// Which rank drives which GPU.

typedef struct {
    int index;   // into the rank's own offer, or -1
    int sharers; // ranks that drive that GPU, this one included
} GpuChoice;

// One choice for each rank. The caller frees them.
GpuChoice *choose_gpus(const Machine *machine, const RankOffer *offers, int ranks);

// How the ranks of a node divide the CPU time that their cgroups allow.

// The share of rank `me`, if each rank could use `cores[rank]` of the `all_cores` that they have.
QuotaShare share_quotas(const RankOffer *offers, const int *cores, int ranks, int me,
                        int all_cores);
