#include "record/results.h"
#include "sizing.h"

#include <math.h>

// In N, so that a wrong guess costs little.
static const double FASTEST_GROWTH = 2.5;

static ExitStatus fly(RankContext *ctx, TestCase test, Forecast *basis, Error *why) {
    TestRun run;
    test_run_plan(ctx, test, &run);
    if (run.result.status == TEST_PLANNED)
        test_run_execute(ctx, &run);
    const ExitStatus status = status_after(&run.result);
    if (status == EXIT_BAD_INPUT)
        fail(why, "a pilot run could not start: %s", run.result.reason.text);
    else if (status == EXIT_WRONG_ANSWER)
        fail(why, "a pilot run at N = %lld gave a wrong answer; try hetlin selftest",
             (long long)test.n);
    else
        *basis = forecast_from(&run.result);
    group_broadcast(ctx->job->all, basis, sizeof *basis, 0);
    test_run_discard(&run);
    return status;
}

ExitStatus run_pilot(RankContext *ctx, TestCase target, double seconds, Forecast *basis,
                     Error *why) {
    const bool only_plans = ctx->only_plans;
    ctx->only_plans = false;
    rank_use_precision(ctx, target.precision);
    TestCase test = target;
    choose_defaults(&ctx->known->capacity, &test);
    rank_choose_kernel(ctx, &test);

    test = target;
    test.n = smaller(SMALLEST_PILOT_ORDER, target.n);
    ExitStatus status;
    while ((status = fly(ctx, test, basis, why)) == EXIT_PASSED && test.n < target.n &&
           basis->seconds < seconds / 2)
        test.n = smaller(
            (int64_t)((double)test.n * fmin(cbrt(seconds / basis->seconds), FASTEST_GROWTH)),
            target.n);
    ctx->only_plans = only_plans;
    // A larger pilot that does not fit leaves the last one as the basis.
    return status == EXIT_BAD_INPUT && test.n > SMALLEST_PILOT_ORDER ? EXIT_PASSED : status;
}
