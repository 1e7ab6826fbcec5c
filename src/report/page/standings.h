// The ranks of one test, each against those with like hardware.
#pragma once

#include "collection.h"
#include "record/peers.h"

typedef struct {
    const Test *test;
    int count;    // 0 if the record has dropped its ranks, or they were an earlier job's
    Peer *ranks;  // with rates in GF/s, or 0 if unknown or simulated
    bool telling; // the test was long enough to judge ranks by
} Standings;

// Like hardware comes together, the slowest first. The caller frees the ranks.
Standings standings_of(const Test *test);

static inline const json_t *part_of(const Standings *standings, const Peer *rank) {
    return json_array_get(json_object_get(standings->test->json, "ranks"), rank->rank);
}

static inline bool sits_out(const Standings *standings, const Peer *rank) {
    return *saved_text(part_of(standings, rank), "sits_out");
}

static inline bool lags(const Standings *standings, const Peer *rank) {
    return standings->telling && is_slow(rank);
}
