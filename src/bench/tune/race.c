#include "race.h"

#include <math.h>

// As logarithms of a ratio of scores.
static const double HOPELESS = 0.3, HOPELESS_AT_ONCE = 1, LEAST_LEAD = 0.01, USUAL_NOISE = 0.05;
static const double STANDARD_ERRORS = 1.5;

int race_runners_left(const Race *race) {
    int left = 0;
    for (int runner = 0; runner < race->count; runner++)
        left += !race->runners[runner].dropped;
    return left;
}

double race_score(const Race *race, int runner) {
    const int runs = race->runners[runner].runs;
    double sum = 0;
    for (int round = 0; round < runs; round++)
        sum += log(race->runners[runner].scores[round]);
    return runs > 0 ? exp(sum / runs) : 0;
}

double race_ratio(const Race *race, int runner, int other) {
    const int rounds = (int)smaller(race->runners[runner].runs, race->runners[other].runs);
    double sum = 0;
    for (int round = 0; round < rounds; round++)
        sum += log(race->runners[runner].scores[round] / race->runners[other].scores[round]);
    return rounds > 0 ? exp(sum / rounds) : 0;
}

// A stall can halve any one run, so only a runner's fastest can show it hopeless.
static bool is_hopeless(const Race *race, int runner, double best) {
    double fastest = 0;
    for (int round = 0; round < race->runners[runner].runs; round++)
        fastest = fmax(fastest, race->runners[runner].scores[round]);
    return fastest < best * exp(race->rounds > 1 ? -HOPELESS : -HOPELESS_AT_ONCE);
}

void race_end_round(Race *race) {
    int worst = -1;
    double best = 0;
    race->rounds++;
    for (int runner = 0; runner < race->count; runner++) {
        if (race->runners[runner].dropped)
            continue;
        best = fmax(best, race_score(race, runner));
        if (runner > 0 && (worst < 0 || race_score(race, runner) < race_score(race, worst)))
            worst = runner;
    }
    if (race->rounds > 1 && race_runners_left(race) > 2)
        race->runners[worst].dropped = true;
    for (int runner = 0; runner < race->count; runner++)
        if (is_hopeless(race, runner, best))
            race->runners[runner].dropped = true;
}

// The challenger's mean lead over the holder, less what noise could explain.
static double sure_lead(const Race *race, int runner) {
    const int rounds = (int)smaller(race->runners[runner].runs, race->runners[0].runs);
    double sum = 0, squares = 0;
    for (int round = 0; round < rounds; round++) {
        const double lead =
            log(race->runners[runner].scores[round] / race->runners[0].scores[round]);
        sum += lead;
        squares += lead * lead;
    }
    // A few rounds say little of the noise, so the usual counts as one more.
    const double variance = (squares - sum * sum / rounds + USUAL_NOISE * USUAL_NOISE) / rounds;
    return sum / rounds - fmax(STANDARD_ERRORS * sqrt(variance / rounds), LEAST_LEAD);
}

int race_winner(const Race *race) {
    const bool holder_stands = !race->runners[0].dropped && race->runners[0].runs > 0;
    int winner = 0;
    double most = 0;
    for (int runner = 1; runner < race->count; runner++) {
        if (race->runners[runner].dropped || race->runners[runner].runs == 0)
            continue;
        const double merit = holder_stands ? sure_lead(race, runner) : race_score(race, runner);
        if (merit > most) {
            most = merit;
            winner = runner;
        }
    }
    return winner;
}
