// One trial. The guard only watches, so that one solve tells both what it saw and what would have
// happened without it.
#include "faults.h"

#include <xxhash.h>

enum { MOST_DRAWS = 200 };

static int64_t draw(uint64_t *state, int64_t count) {
    *state = XXH3_64bits(state, sizeof *state);
    return (int64_t)(*state % (uint64_t)larger(count, 1));
}

// Those that the format has: TF32's last 13 are only padding.
static Range bits_in(Format format, Bits bits) {
    const int top = format_bits(format) - 1, exponent = format == FP64   ? 11
                                                        : format == FP16 ? 5
                                                                         : 8;
    return bits == BITS_SIGN       ? range_from(top, 1)
           : bits == BITS_EXPONENT ? (Range){top - exponent, top}
                                   : (Range){format == TF32 ? 13 : 0, top - exponent};
}

static Count fate_of(const TestResult *result, const TestResult *clean, bool is_wrong) {
    const Refinement *refinement = &result->refinement;
    if (is_wrong && result->status == TEST_PASSED)
        return FATE_SILENT;
    if (result->guard.faults > 0)
        return FATE_GUARD;
    if (result->status != TEST_PASSED)
        return FATE_RESIDUAL;
    return refinement->iterations > clean->refinement.iterations ||
                   refinement->residuals[0] > 2 * clean->refinement.residuals[0]
               ? FATE_ABSORBED
               : FATE_HARMLESS;
}

static void count_trial(const TestRun *run, const TestResult *clean, int faulty_rank,
                        int64_t *counts) {
    const TestResult *result = &run->result;
    const bool is_wrong = !(referee_residual(run->answer, result->test.n,
                                             is_mixed(result->test.precision)) < MIXED_THRESHOLD);
    const RecordedFaults faults = result->lists.faults;
    const Integers suspects = faults.count > 0 ? faults.items[0].ranks : (Integers){0};
    counts[fate_of(result, clean, is_wrong)]++;
    counts[COUNT_WRONG] += is_wrong;
    counts[COUNT_WRONG_CAUGHT] += is_wrong && result->guard.faults > 0;
    FOR_EACH(suspect, suspects)
        if (*suspect == faulty_rank) {
            counts[COUNT_NAMED]++;
            counts[COUNT_NAMED_ALONE] += suspects.count == 1;
        }
}

// Sites take turns. Half of the bits are the mantissa's, a third the exponent's, and the rest the
// sign.
bool campaign_try(RankContext *ctx, const TestResult *clean, int64_t seed, int64_t number,
                  Campaign *campaign, Error *why) {
    static const Bits turns[] = {BITS_MANTISSA, BITS_EXPONENT, BITS_MANTISSA,
                                 BITS_SIGN,     BITS_MANTISSA, BITS_EXPONENT};
    const TestCase *test = &clean->test;
    const Site site = (Site)(number % SITE_COUNT);
    const Bits bits = turns[number / SITE_COUNT % COUNT_OF(turns)];
    const Range choices = bits_in(site_format(site, test->precision), bits);
    uint64_t state =
        XXH3_64bits_withSeed(&number, sizeof number, seed * PRECISION_COUNT + test->precision);
    Injection injection = {.site = site};
    TestRun run;
    test_run_plan(ctx, *test, &run);
    bool planted = false;
    for (int draws = 0; !planted && run.result.status == TEST_PLANNED && draws < MOST_DRAWS;
         draws++) {
        injection.step = draw(&state, divide_up(test->n, effective_nb(test->n, test->nb)));
        injection.rank = (int)draw(&state, ctx->job->all.size);
        injection.bit = (int)(choices.first + draw(&state, range_size(choices)));
        injection.entry = draw(&state, INT32_MAX);
        planted = test_run_inject(ctx, &run, &injection, 1, &run.result.reason);
    }
    run.only_detects = true;
    run.answer = new_array(test->n, sizeof(double));
    if (planted)
        test_run_execute(ctx, &run);
    const bool ran = planted && run.result.status != TEST_SKIPPED;
    group_reduce(ctx->job->all, REDUCE_SUM, run.answer, test->n);
    if (!ran)
        fail(why, "no fault could be planted: %s", run.result.reason.text);
    else if (ctx->job->all.rank == 0)
        count_trial(&run, clean, injection.rank, campaign->counts[test->precision][site][bits]);
    free(run.answer);
    test_run_discard(&run);
    return ran;
}
