#include "race.h"

// As logarithms of a ratio of scores. A candidate is hopeless if it is so far behind the best:
// after several rounds, or at once after the first.
static const double HOPELESS = 0.3, HOPELESS_AT_ONCE = 1, LEAST_LEAD = 0.01, USUAL_NOISE = 0.05;
static const double STANDARD_ERRORS = 1.5;

int race_candidates_left(const Race *race) {
    int left = 0;
    for (int candidate = 0; candidate < race->count; candidate++)
        left += !race->candidates[candidate].dropped;
    return left;
}

double race_score(const Race *race, int candidate) {
    const int runs = race->candidates[candidate].runs;
    double sum = 0;
    for (int round = 0; round < runs; round++)
        sum += log(race->candidates[candidate].scores[round]);
    return runs > 0 ? exp(sum / runs) : 0;
}

double race_ratio(const Race *race, int candidate, int other) {
    const int rounds = (int)smaller(race->candidates[candidate].runs, race->candidates[other].runs);
    double sum = 0;
    for (int round = 0; round < rounds; round++)
        sum +=
            log(race->candidates[candidate].scores[round] / race->candidates[other].scores[round]);
    return rounds > 0 ? exp(sum / rounds) : 0;
}

// A stall can halve any one run's score, so a candidate is judged by its fastest run.
static bool is_hopeless(const Race *race, int candidate, double best) {
    double fastest = 0;
    for (int round = 0; round < race->candidates[candidate].runs; round++)
        fastest = fmax(fastest, race->candidates[candidate].scores[round]);
    return fastest < best * exp(race->rounds > 1 ? -HOPELESS : -HOPELESS_AT_ONCE);
}

void race_end_round(Race *race) {
    int worst = -1;
    double best = 0;
    race->rounds++;
    for (int candidate = 0; candidate < race->count; candidate++) {
        if (race->candidates[candidate].dropped)
            continue;
        best = fmax(best, race_score(race, candidate));
        if (candidate > 0 && (worst < 0 || race_score(race, candidate) < race_score(race, worst)))
            worst = candidate;
    }
    if (race->rounds > 1 && race_candidates_left(race) > 2)
        race->candidates[worst].dropped = true;
    for (int candidate = 0; candidate < race->count; candidate++)
        if (is_hopeless(race, candidate, best))
            race->candidates[candidate].dropped = true;
}

// The challenger's mean lead over the incumbent, less what noise could explain.
static double sure_lead(const Race *race, int candidate) {
    const int rounds = (int)smaller(race->candidates[candidate].runs, race->candidates[0].runs);
    double sum = 0, squares = 0;
    for (int round = 0; round < rounds; round++) {
        const double lead =
            log(race->candidates[candidate].scores[round] / race->candidates[0].scores[round]);
        sum += lead;
        squares += lead * lead;
    }
    // A few rounds say little about the noise, so USUAL_NOISE counts as one more sample.
    const double variance = (squares - sum * sum / rounds + USUAL_NOISE * USUAL_NOISE) / rounds;
    return sum / rounds - fmax(STANDARD_ERRORS * sqrt(variance / rounds), LEAST_LEAD);
}

int race_winner(const Race *race) {
    const bool incumbent_stands = !race->candidates[0].dropped && race->candidates[0].runs > 0;
    int winner = 0;
    double most = 0;
    for (int candidate = 1; candidate < race->count; candidate++) {
        if (race->candidates[candidate].dropped || race->candidates[candidate].runs == 0)
            continue;
        const double merit =
            incumbent_stands ? sure_lead(race, candidate) : race_score(race, candidate);
        if (merit > most) {
            most = merit;
            winner = candidate;
        }
    }
    return winner;
}
