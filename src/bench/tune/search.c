// Turns one knob at a time. Each value is judged by what a short run predicts for the large one.
#include "race.h"
#include "record/results.h"
#include "tunables.h"

#include <math.h>

// The budget is for at least so many runs, and so many for each value.
enum { FEWEST_RUNS = 40, RUNS_PER_VALUE = 4 };
// A run is started only if it could take this many times as long as the longest so far.
static const double CAUTION = 1.5;

// A stall, or a start from guessed rates, skews a run's split. So of like runs, the fastest counts.
typedef struct {
    TestRun run;
    int64_t index; // in the record
    double score;
} Lap;

typedef struct {
    RankContext *ctx;
    const TuningSetup *setup;
    Knobs knobs;
    int64_t target, probe;        // orders
    double longest_run, last_run; // with their untimed parts
    int64_t runs;
    int untried;  // values for which the time ran out
    Lap champion; // of the settings chosen so far
    ExitStatus status;
    Error *why;
} Search;

static void swap_laps(Lap *a, Lap *b) {
    const Lap former = *a;
    *a = *b;
    *b = former;
}

// Collective, so that all ranks decide alike.
static bool has_time(const Search *self, double seconds, double deadline) {
    bool has = clock_seconds() + seconds < deadline;
    group_broadcast(self->ctx->job->all, &has, sizeof has, 0);
    return has && self->status == EXIT_PASSED;
}

static TestCase test_at(const Search *self, int64_t n) {
    knobs_apply(&self->knobs, self->ctx, self->setup->sweep, &self->setup->job->rules);
    TestCase test = sweep_test(self->setup->sweep, 0);
    test.n = n;
    test.sizing.kind = SIZE_GIVEN;
    return test;
}

// An N that follows from the memory is found again for the winner.
static bool fits_at_target(const Search *self, Error *why) {
    const int kind = self->setup->sweep->values[0].sizing.kind;
    if (kind != SIZE_GIVEN && kind != SIZE_SECONDS)
        return true;
    TestRun run;
    test_run_plan(self->ctx, test_at(self, self->target), &run);
    *why = run.result.reason;
    test_run_discard(&run);
    return run.result.status == TEST_PLANNED;
}

// The GF/s that the knobs as they stand promise at the target, or 0.
static double try_knobs(Search *self, TestRun *run) {
    const double began = clock_seconds();
    const TestResult *result = &run->result;
    test_run_plan_and_execute(self->ctx, test_at(self, self->probe), run);
    if (self->setup->recorder)
        recorder_add_result(self->setup->recorder, result);
    self->runs++;
    self->last_run = clock_seconds() - began;
    self->longest_run = fmax(self->longest_run, self->last_run);
    if (status_after(result) == EXIT_WRONG_ANSWER) {
        self->status = EXIT_WRONG_ANSWER;
        fail(self->why, "a run at N = %lld, NB = %lld gave a wrong answer; try hetlin selftest",
             (long long)result->test.n, (long long)result->test.nb);
    }
    if (result->status != TEST_PASSED && result->status != TEST_UNCHECKED)
        return 0;
    const Forecast basis = forecast_from(result);
    double score =
        linpack_flops(self->target) / forecast_seconds(&basis, self->target, basis.ranks) / 1e9;
    group_broadcast(self->ctx->job->all, &score, sizeof score, 0);
    return score;
}

// Runs the knobs as they stand, and keeps the run in `fastest` if it is that.
static double run_lap(Search *self, Lap *fastest) {
    Lap lap = {.index = self->runs};
    const double score = lap.score = try_knobs(self, &lap.run);
    if (score >= fastest->score)
        swap_laps(&lap, fastest);
    test_run_discard(&lap.run);
    return score;
}

static void run_round(Search *self, Knob *knob, Race *race, Lap *laps) {
    for (int turn = 0; turn < race->count; turn++) {
        const int runner = race->rounds % 2 ? race->count - 1 - turn : turn;
        if (race->runners[runner].dropped ||
            !has_time(self, CAUTION * self->longest_run, self->setup->deadline))
            continue;
        knob->chosen = knob->values.values[runner];
        const bool fits = race->rounds > 0 || fits_at_target(self, &(Error){0});
        const double score = fits ? run_lap(self, &laps[runner]) : 0;
        if (score > 0)
            race->runners[runner].scores[race->runners[runner].runs++] = score;
        else
            race->runners[runner].dropped = true;
    }
    race_end_round(race);
}

static void print_race(const Search *self, const Knob *knob, const Race *race, int winner) {
    FILE *stream = self->setup->stream;
    say(stream, "%s%s%s:", knob_option(knob), *knob->gpu_model ? " for " : "", knob->gpu_model);
    for (int runner = 0; runner < race->count; runner++) {
        const int runs = race->runners[runner].runs;
        const double ratio = race_ratio(race, runner, winner);
        char score[96] = "not run", rate[32] = "";
        if (!job_is_simulated(&self->ctx->job_profile))
            snprintf(rate, sizeof rate, " %10.1f GF/s predicted", ratio * race_score(race, winner));
        if (runs > 0)
            snprintf(score, sizeof score, "%5.1f%%%s from %d run%s", 100 * ratio, rate, runs,
                     plural(runs));
        say(stream, "  %c %-8s %s", runner == winner ? '*' : ' ',
            knob_format(knob, knob->values.values[runner]).text, score);
    }
    fflush(stream);
}

static void turn_knob(Search *self, Knob *knob, double deadline) {
    Race *race = new_array(1, sizeof *race);
    Lap *laps = new_array(race->count = knob->values.count, sizeof *laps);
    do
        run_round(self, knob, race, laps);
    while (race->rounds < MAX_ROUNDS && race_runners_left(race) > 1 &&
           has_time(self, race_runners_left(race) * self->last_run, deadline));
    const int winner = race_winner(race);
    knob->chosen = knob->values.values[winner];
    if (self->setup->stream)
        print_race(self, knob, race, winner);
    if (race->runners[winner].runs > 0)
        swap_laps(&self->champion, &laps[winner]);
    for (int runner = 0; runner < race->count; runner++) {
        self->untried += race->runners[runner].runs == 0 && !race->runners[runner].dropped;
        test_run_discard(&laps[runner].run);
    }
    free(laps);
    free(race);
}

static void surround_split(Search *self, Knob *split) {
    enum { SECOND_OPINIONS = 2 };
    for (int i = 0; i < SECOND_OPINIONS; i++)
        if (has_time(self, CAUTION * self->longest_run, self->setup->deadline))
            run_lap(self, &self->champion);
    double share =
        class_gpu_share(&self->ctx->job_profile, &self->champion.run.result, split->gpu_model);
    group_broadcast(self->ctx->job->all, &share, sizeof share, 0);
    if (self->setup->stream)
        say(self->setup->stream, "The balancer gives %s %.2f of the update.",
            *split->gpu_model ? split->gpu_model : "the GPU", share);
    knob_surround(split, share);
}

static int values_to_try(const Knob *knob) {
    enum { SPLITS_TO_COME = 4 };
    return knob->kind == KNOB_SPLIT && !knob->listed ? SPLITS_TO_COME
           : knob->values.count > 1                  ? knob->values.count
                                                     : 0;
}

static int values_from(const Search *self, const Knob *first) {
    int count = 0;
    for (const Knob *knob = first; knob < self->knobs.of + self->knobs.count; knob++)
        count += values_to_try(knob);
    return count;
}

// The short runs' order, and the first of them.
static bool begin(Search *self) {
    const double runs = fmax(FEWEST_RUNS, RUNS_PER_VALUE * values_from(self, self->knobs.of));
    const double seconds = self->setup->budget_seconds / runs;
    Forecast pilot;
    self->status =
        fits_at_target(self, self->why)
            ? run_pilot(self->ctx, test_at(self, self->target), seconds, &pilot, self->why)
            : EXIT_BAD_INPUT;
    if (self->status != EXIT_PASSED)
        return false;
    self->probe = smaller(
        larger(forecast_order(&pilot, seconds, pilot.ranks), SMALLEST_PILOT_ORDER), self->target);
    if (self->setup->stream)
        say(self->setup->stream,
            "Tuning for N = %lld, with runs at N = %lld. * marks each choice: the first value, "
            "unless another is clearly better.",
            (long long)self->target, (long long)self->probe);
    if (run_lap(self, &self->champion) == 0 && self->status == EXIT_PASSED) {
        *self->why = self->champion.run.result.reason;
        self->status = EXIT_BAD_INPUT;
    }
    return self->status == EXIT_PASSED;
}

static void turn_all_knobs(Search *self) {
    for (Knob *knob = self->knobs.of; knob < self->knobs.of + self->knobs.count; knob++) {
        if (values_to_try(knob) == 0 || self->status != EXIT_PASSED)
            continue;
        const double now = clock_seconds(),
                     share = (double)values_to_try(knob) / values_from(self, knob);
        if (knob->kind == KNOB_SPLIT && !knob->listed)
            surround_split(self, knob);
        turn_knob(self, knob, now + share * (self->setup->deadline - now));
    }
}

static void conclude(Search *self, TestCase *chosen) {
    const TuningSetup *setup = self->setup;
    knobs_apply(&self->knobs, self->ctx, setup->sweep, &setup->job->rules);
    if (setup->sweep->values[0].sizing.kind != SIZE_SECONDS)
        self->status = find_orders(self->ctx, NULL, setup->sweep, setup->budget_seconds, self->why);
    *chosen = self->champion.run.result.test;
    chosen->n = setup->sweep->values[0].n;
    add_rate_rules(&self->ctx->job_profile, &self->champion.run.result, &setup->job->rules);
    if (self->untried > 0 && self->ctx->job->all.rank == 0)
        say(stderr,
            "hetlin: warning: the budget is too short: %d of the values to try did not run; raise "
            "--budget",
            self->untried);
    if (self->setup->recorder)
        recorder_head(self->setup->recorder)->tuning =
            (RecordedTuning){true, chosen->n, self->champion.index};
}

static void keep_largest_order(Sweep *sweep) {
    TestCase *values = sweep->values;
    for (int i = 1; i < sweep->count[AXIS_N]; i++)
        if (values[i].n > values[0].n) {
            values[0].n = values[i].n;
            values[0].sizing = values[i].sizing;
        }
    sweep->count[AXIS_N] = 1;
}

ExitStatus tune(RankContext *ctx, const TuningSetup *setup, TestCase *chosen, Error *why) {
    Search *self = new_array(1, sizeof *self);
    *self = (Search){.ctx = ctx, .setup = setup, .why = why};
    self->status = find_orders(ctx, NULL, setup->sweep, setup->budget_seconds, why);
    keep_largest_order(setup->sweep);
    self->target = setup->sweep->values[0].n;
    if (self->status == EXIT_PASSED && self->target == 0) {
        fail(why, "there is nothing to tune at N = 0");
        self->status = EXIT_BAD_INPUT;
    }
    if (self->status == EXIT_PASSED)
        knobs_find(&self->knobs, ctx, setup->sweep);
    if (self->status == EXIT_PASSED && begin(self))
        turn_all_knobs(self);
    if (self->status == EXIT_PASSED)
        conclude(self, chosen);
    const ExitStatus status = self->status;
    test_run_discard(&self->champion.run);
    free(self);
    return status;
}
