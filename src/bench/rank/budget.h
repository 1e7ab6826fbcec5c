// How much memory a rank may count on. Calls are collective, unless they say otherwise.
#pragma once

#include "context.h"
#include "runtime/machine/memory.h"

// Once every rank that shares the GPU has its context there.
void rank_budget_memory(RankContext *ctx);
// Not collective. If so, what the GPU allocates comes out of the node's bytes.
bool rank_gpu_is_integrated(const RankContext *ctx);
// The bytes that the ranks of this rank's node can allocate, under all limits.
double rank_node_bytes(const RankContext *ctx);
// Not collective. The most that this rank's own limits let it allocate.
double rank_process_bytes(const RankContext *ctx);

// Not collective. What a rank takes besides a test's storage: stacks, and the buffers of its
// kernels, the BLAS and MPI.
double working_bytes(int threads);

typedef struct {
    double node;            // for its ranks' storage and working_bytes
    double addresses, data; // for this rank's storage, as in ProcessRoom
} Room;

// What a test may take. It stays the same while the ranks come to use their working_bytes.
Room rank_room(const RankContext *ctx);
// The share of that for which to choose an N, so that it still fits when its test begins.
Room rank_room_to_size_for(const RankContext *ctx, double share);
// False, with the reason, if some node cannot hold its ranks' teams, of which this rank's has so
// many threads.
bool rank_can_hold_team(const RankContext *ctx, int threads, Error *why);
