// The assignment problem: give each row its own column, at the least total cost.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Costs add tier by tier, and a later tier only breaks ties in the earlier ones.
enum { COST_TIERS = 4 };
typedef struct {
    int64_t tiers[COST_TIERS];
} Cost;

typedef struct {
    int rows, columns;
    // False if the row may not take the column.
    bool (*price)(const void *context, int row, int column, Cost *cost);
    const void *context;
} MatchingProblem;

// The row that takes each column, or -1. Every row must be able to have one. The caller frees it.
int *cheapest_matching(const MatchingProblem *problem);
