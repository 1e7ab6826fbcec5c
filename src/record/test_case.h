// What one test was asked to do.
#pragma once

#include "solver/lu/lu.h"

enum { MAX_ORDER = 100000000 };

// How an N is found: 20000, 80%, 30s, max or best.
typedef struct {
    enum { SIZE_GIVEN, SIZE_MEMORY_SHARE, SIZE_SECONDS, SIZE_LARGEST, SIZE_BEST } kind;
    double amount; // the share, or the seconds
} Sizing;

// One test of the sweep.
typedef struct {
    int64_t n, nb;
    Sizing sizing;
    Format precision;
    int p, q;
    bool column_major;
    char variant[48]; // the T/V token
    double split;
    int64_t panel;
    int host_cores;
    int64_t guard;
} TestCase;

// A free grid takes all that are `available`.
static inline int test_ranks(const TestCase *test, int available) {
    return test->p == AUTOMATIC ? available : test->p * test->q;
}
