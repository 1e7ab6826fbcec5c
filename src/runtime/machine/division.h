// Divides a list of items, GPUs or cores, among ranks. In order of importance:
//   1. Each rank that may take an item gets one, and items are shared as little as can be.
//   2. With `take_all`, the other items are dealt out so that the ranks' counts are most even.
//   3. The penalties of the ranks' best items are least.
//   4. The penalties of their other items are least, and fall evenly on the ranks.
//   5. Each rank's items are neighbours, and the ranks follow each other in order of centre.
#pragma once

#include "hetlin/basics.h"

enum { FORBIDDEN = -1, NOBODY = -1 };

// Which items one rank may take, and which it prefers.
typedef struct {
    int *penalties; // by item: 0 for the best, more for worse ones, or FORBIDDEN
    double centre;  // the rank's position in the machine, as a mean index of cores
    int count;      // of the items that divide() has given it
} Preferences;

// One rank's use of an item. A shared item has several slots.
typedef struct {
    int item;
    int level; // how many slots the item had before this one
    int rank;  // or NOBODY
} ItemSlot;

typedef struct {
    int ranks, items;
    bool take_all;
    Preferences *of;             // by rank
    ItemSlot *slots, *slots_end; // the answer
} Division;

// Every item starts as FORBIDDEN to every rank. The caller fills in `of`, and then calls divide().
Division division_new(int ranks, int items, bool take_all);
void division_free(Division *division);
void divide(Division *division);
int ranks_assigned_to(const Division *division, int item);
