// How much memory a rank may count on. Calls are collective, unless they say otherwise.
#pragma once

#include "context.h"
#include "runtime/machine/memory.h"

// Once every rank that shares the GPU has its context there.
void rig_budget_memory(Rig *rig);
// Not collective. If so, what the GPU allocates comes out of the node's bytes.
bool rig_gpu_is_integrated(const Rig *rig);
// The bytes that the ranks of this rank's node can allocate, under all limits.
double rig_node_bytes(const Rig *rig);
// Not collective. The most that this rank's own limits let it allocate.
double rig_process_bytes(const Rig *rig);

// Not collective. What a rank takes besides a test's storage: stacks, and the buffers of its
// kernels, the BLAS and MPI.
double working_bytes(int threads);

typedef struct {
    double node;            // for its ranks' storage and working_bytes
    double addresses, data; // for this rank's storage, as in ProcessRoom
} Room;

// What a test may take. It stays the same while the ranks come to use their working_bytes.
Room rig_room(const Rig *rig);
// The share of that for which to choose an N, so that it still fits when its test begins.
Room rig_room_to_size_for(const Rig *rig, double share);
// False, with the reason, if some node cannot hold its ranks' teams, of which this rank's has so
// many threads.
bool rig_can_hold_team(const Rig *rig, int threads, Reason *why);
