// A race between the values of one setting. Noise drifts, so they run in rounds and are compared
// within each. Pure functions.
#pragma once

#include "bench/options/options.h"

enum { MAX_ROUNDS = 12 };

// Runner 0 holds the title.
typedef struct {
    int count, rounds; // the rounds that are complete
    struct {
        bool dropped;
        int runs;
        double scores[MAX_ROUNDS];
    } runners[MAX_LIST];
} Race;

int race_runners_left(const Race *race);
// Drops the worst challenger, and any that is hopeless.
void race_end_round(Race *race);
// The geometric mean of its scores, or 0 if it has none.
double race_score(const Race *race, int runner);
// Its score over the other's, in the rounds that both ran.
double race_ratio(const Race *race, int runner, int other);
// A challenger wins only by more than the noise, and by 1% at least.
int race_winner(const Race *race);
