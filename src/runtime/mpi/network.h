// The device that carries messages. Its operations start in queue order, but may overlap.
#pragma once

#include "hetlin/cpu.h"

// Panels travel along the process row on these queues.
#define QUEUE_RECEIVE QUEUE_FETCH
#define QUEUE_SEND QUEUE_RETURN

// One rank's candidate for a pivot. All doubles, so that it travels as one array.
typedef struct {
    double magnitude;   // never NaN
    double row;         // global
    double process_row; // of the rank that offers it, to break ties
    double values[];    // the row's entries
} PivotCandidate;

enum { CANDIDATE_HEADER = sizeof(PivotCandidate) / sizeof(double) };

// The largest magnitude wins; ties go to the first row, as in LAPACK.
static inline bool candidate_beats(const PivotCandidate *a, const PivotCandidate *b) {
    if (a->magnitude != b->magnitude)
        return a->magnitude > b->magnitude;
    return a->row != b->row ? a->row < b->row : a->process_row < b->process_row;
}

typedef struct Network Network;
struct Network {
    Device device;
    // Collective down the process column: replaces the candidate with the best of all ranks'.
    void (*pivot_allreduce)(Network *network, PivotCandidate *candidate, int64_t value_count,
                            ProgressHook progress_hook);
    // Called when the main thread has found nothing to do this many times in a row.
    void (*idle)(Network *network, int64_t times);
};
