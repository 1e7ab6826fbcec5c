// Dealing blocks to owners of unequal speed.
#pragma once

#include "hetlin/basics.h"

typedef struct {
    double done_at; // with one more whole block
    int owner;
} Bid;

// From the last block to the first, each goes to the owner that would finish soonest with it. Every
// trailing matrix is then balanced, and not only the first.
typedef struct {
    const double *weights;
    int owners;
    int64_t nb;
    int64_t *loads; // indices that each owner has so far
    Bid *heap;      // the soonest first
} Dealer;

Dealer dealer_create(const double *weights, int owners, int64_t nb);
void dealer_destroy(Dealer *dealer);
// The owner of the next block, which has `size` indices. Only the first to be dealt may be short.
int dealer_next(Dealer *dealer, int64_t size);
