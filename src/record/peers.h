// Each rank against those with like hardware: one rule for the report, the page and the burn-in.
#pragma once

#include "results.h"

// Under this share of its peers' median, a rank is slow.
#define WELL_UNDER 0.8

typedef struct {
    int rank;
    const char *gpu_model, *cpu_model;
    int gpu_sharers, threads;
    double rate;      // in any one unit; 0 if unknown
    double of_median; // from compare_with_peers; 0 if the rate is
} Peer;

Peer peer_of(const JobProfile *job, int rank, int threads, double rate);
// Also puts like hardware together, the slowest first.
void compare_with_peers(Peer *peers, int count);
// How many in a row have the first one's hardware.
int count_alike(const Peer *peers, int count);
// Of those that have a rate, in order; or NULL, or 0.
const Peer *median_peer(const Peer *alike, int count);
double median_rate(const Peer *alike, int count);

static inline bool is_slow(const Peer *peer) {
    return peer->rate > 0 && peer->of_median < WELL_UNDER;
}

// For qsort: slow ones first, the slowest of them at the head, and otherwise by rank.
int slow_peers_first(const void *a, const void *b);
