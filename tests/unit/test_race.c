// How tune picks among noisy scores.
#include "bench/tune/race.h"

#include <math.h>
#include <setjmp.h>
#include <stddef.h>

#include <cmocka.h>

enum { RACES = 500, CANDIDATES = 5 };

static double noise(unsigned *seed, double size) {
    return exp(size * (2.0 * rand_r(seed) / RAND_MAX - 1));
}

// The whole machine drifts by 30% from round to round, and each run by `scatter`.
static int run_race(const double *speeds, double scatter, unsigned seed, int *runs) {
    Race *race = new_array(1, sizeof *race);
    race->count = CANDIDATES;
    while (race->rounds < MAX_ROUNDS && race_candidates_left(race) > 1) {
        const double drift = noise(&seed, 0.3);
        for (int i = 0; i < CANDIDATES; i++)
            if (!race->candidates[i].dropped) {
                race->candidates[i].scores[race->candidates[i].runs++] =
                    speeds[i] * drift * noise(&seed, scatter);
                runs[i]++;
            }
        race_end_round(race);
    }
    const int winner = race_winner(race);
    free(race);
    return winner;
}

static int wins_of(int candidate, const double *speeds, double scatter) {
    int wins = 0, runs[CANDIDATES] = {0};
    for (unsigned seed = 1; seed <= RACES; seed++)
        wins += run_race(speeds, scatter, seed, runs) == candidate;
    return wins;
}

static void a_clear_lead_wins_through_the_drift(void **state) {
    (void)state;
    assert_true(wins_of(3, (double[]){100, 98, 101, 108, 95}, 0.05) >= RACES * 98 / 100);
}

static void noise_alone_seldom_beats_the_incumbent(void **state) {
    (void)state;
    assert_true(wins_of(0, (double[]){100, 100, 100, 100, 100}, 0.1) >= RACES * 80 / 100);
    assert_int_equal(wins_of(0, (double[]){100, 100.5, 100, 100, 100}, 0), RACES);
}

static void a_hopeless_value_runs_once_even_if_it_is_the_incumbent(void **state) {
    (void)state;
    int runs[CANDIDATES] = {0};
    assert_int_equal(run_race((double[]){10, 90, 20, 100, 80}, 0.01, 1, runs), 3);
    assert_int_equal(runs[0], 1);
    assert_int_equal(runs[2], 1);
}

static void one_stalled_run_does_not_put_the_best_out(void **state) {
    (void)state;
    static Race race = {.count = 4};
    const double speeds[] = {42, 56, 133, 100};
    while (race.rounds < MAX_ROUNDS && race_candidates_left(&race) > 1) {
        for (int i = 0; i < race.count; i++)
            if (!race.candidates[i].dropped)
                race.candidates[i].scores[race.candidates[i].runs++] =
                    speeds[i] / (i == 2 && race.rounds == 0 ? 2 : 1);
        race_end_round(&race);
    }
    assert_int_equal(race_winner(&race), 2);
}

static void a_ratio_counts_only_shared_rounds(void **state) {
    (void)state;
    static const Race race = {
        .count = 2,
        .candidates = {{.runs = 3, .scores = {100, 200, 10}}, {.runs = 2, .scores = {90, 180}}}};
    assert_float_equal(race_ratio(&race, 1, 0), 0.9, 1e-6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_clear_lead_wins_through_the_drift),
        cmocka_unit_test(noise_alone_seldom_beats_the_incumbent),
        cmocka_unit_test(a_hopeless_value_runs_once_even_if_it_is_the_incumbent),
        cmocka_unit_test(one_stalled_run_does_not_put_the_best_out),
        cmocka_unit_test(a_ratio_counts_only_shared_rounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
