// Chooses among the values of one option by racing, as in F-race: all candidates run once in each
// round, and poor ones are dropped early. The machine's speed drifts, so scores are compared only
// within a round.
#pragma once

#include "bench/options/options.h"

enum { MAX_ROUNDS = 12 };

// Candidate 0 is the incumbent, and the others are challengers.
typedef struct {
    int count, rounds; // the rounds that are complete
    struct {
        bool dropped;
        int runs;
        double scores[MAX_ROUNDS];
    } candidates[MAX_LIST];
} Race;

int race_candidates_left(const Race *race);
// Drops the worst challenger, and any that is hopeless.
void race_end_round(Race *race);
// The geometric mean of its scores, or 0 if it has none.
double race_score(const Race *race, int candidate);
// Its score over the other's, in the rounds that both ran.
double race_ratio(const Race *race, int candidate, int other);
// A challenger wins only by more than the noise, and by 1% at least.
int race_winner(const Race *race);
