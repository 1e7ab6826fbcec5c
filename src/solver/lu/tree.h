// The tree by which a step's panel goes along a process row. No call here communicates.
#pragma once

#include "solver/layout.h"

// One process column's part in a broadcast. The owner has no source.
typedef struct {
    int source;
    int target_count, targets[2]; // the one that needs the panel sooner comes first
} TreeNode;

// The part of `columns->me` for a panel that is sent in so many chunks.
TreeNode broadcast_tree(const Axis *columns, const Step *step, int64_t chunks);
