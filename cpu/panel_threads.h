// The threads that stand by for the main thread while it leads a panel. A panel is thousands of
// short passes over the same rows, so each member keeps its own slice of them in its cache.
#pragma once

#include "kernels.h"

#include <stdatomic.h>

typedef struct {
    void (*run)(void *context, Workbench *bench, int slice, int slices);
    void *context;
} Pass;

// One cache line or two each, so that members do not disturb one another.
typedef struct {
    _Alignas(128) atomic_int state;
} Slice;

typedef struct {
    atomic_int members; // threads 0, ..., members - 1
    bool leader_is_member;
    Workbench *leader_bench;
    Chore chore;
    Pass pass;
    int pass_slices;
    Slice *slices;
} Crew;

void crew_init(Crew *crew, int threads, bool leader_is_member, Workbench *leader_bench);
void crew_destroy(Crew *crew);
// For the leader: runs a pass in at most as many slices as there are members, to its end.
void crew_run(Crew *crew, Pass pass, int slices);
// For a member: runs a slice, if it is on offer.
bool crew_serve(Crew *crew, int slice, Workbench *bench);

// Slice `slice` of `slices` nearly equal ones, cut at multiples of 8.
Range slice_of(Range whole, int slice, int slices);
