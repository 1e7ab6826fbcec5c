// The device that carries messages. Its operations start in queue order, but may overlap.
#pragma once

#include "hetlin/cpu.h"

// Panels travel along the process row on these queues.
#define QUEUE_RECEIVE QUEUE_FETCH
#define QUEUE_SEND QUEUE_RETURN

// One rank's candidate for a pivot. All doubles, so that it travels as one array.
typedef struct {
    double magnitude; // never NaN
    double row;       // global
    double voter;     // the process row
    double values[];  // the row's entries
} Ballot;

enum { BALLOT_HEADER = sizeof(Ballot) / sizeof(double) };

// The largest magnitude wins; ties go to the first row, as in LAPACK.
static inline bool ballot_beats(const Ballot *a, const Ballot *b) {
    if (a->magnitude != b->magnitude)
        return a->magnitude > b->magnitude;
    return a->row != b->row ? a->row < b->row : a->voter < b->voter;
}

typedef struct Network Network;
struct Network {
    Device device;
    // Collective down the process column: replaces the ballot with the winning one.
    void (*elect)(Network *network, Ballot *ballot, int64_t value_count, Chore chore);
    // The main thread has found nothing to do this many times in a row.
    void (*idle)(Network *network, int64_t times);
};
