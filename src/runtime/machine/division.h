// Divides a row of items, GPUs or cores, among ranks. In order of importance:
//   1. Each rank that may take an item gets one, and items are shared as little as can be.
//   2. With `take_all`, the other items are dealt out so that the ranks' counts are most even.
//   3. The penalties of the ranks' best items are least.
//   4. The penalties of their other items are least, and fall evenly on the ranks.
//   5. Each rank's items are neighbours, and the ranks follow each other in order of centre.
#pragma once

#include "hetlin/basics.h"

enum { FORBIDDEN = -1, NOBODY = -1 };

// What one rank may take, and what it would like.
typedef struct {
    int *penalties; // by item: 0 for the best, or FORBIDDEN
    double centre;
} Claim;

typedef struct {
    int ranks, items;
    bool take_all;
    Claim *claims;
} Claims;

// A place for one rank on an item. A shared item has several.
typedef struct {
    int item;
    int level; // how many slots the item had before this one
    int rank;  // or NOBODY
} Slot;

typedef struct {
    int count;
    Slot *slots;
} Assignment;

// Claims in which everything is still forbidden.
Claims claims_new(int ranks, int items, bool take_all);
void claims_free(Claims *claims);

// The caller frees the slots.
Assignment divide(const Claims *claims);
int ranks_assigned_to(const Assignment *assignment, int item);
