// Which ranks try their routes together, round by round. Every rank works out the same answer.
#pragma once

#include "runtime/mpi/job.h"

enum { WITHOUT_A_GPU = -1 };

// A round robin, in which every two of `count` places meet once. The partner may be NO_PARTNER.
int round_robin_rounds(int count);
int round_robin_partner(int place, int count, int round);

// The rank's partner in each round, or NO_PARTNER. The caller frees the list.
typedef struct {
    int rounds;
    int *partners;
} Pairings;

// `nodes` has a number under `ranks` for the node of each rank, or WITHOUT_A_GPU.

// Every two ranks with GPUs meet once. `nodes` is that of one node's ranks.
Pairings pair_within_node(const int *nodes, int ranks, int me);
// Every rank with a GPU meets one of another node, if there is one. That takes one or two rounds,
// unless one node has most of those ranks.
Pairings pair_between_nodes(const int *nodes, int ranks, int me);
