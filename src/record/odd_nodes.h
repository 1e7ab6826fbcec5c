// Nodes that are unlike the rest of their job, as one that has lost a GPU or half its cores is.
#pragma once

#include "results.h"

// The ranks of one host, added up. It starts as zeros.
typedef struct {
    const RankProfile *first, *first_with_gpu; // the second may be NULL
    int ranks;
    int threads; // that compute or feed a GPU; 0 until a test has shown them
    double gpus;
    bool has_unlike_gpus;
} Node;

void node_add_rank(Node *node, const RankProfile *profile);
// For each node, how it differs; or "" if it has peers, or is the only one. The caller frees them.
String *find_odd_nodes(const Node *nodes, int count);
