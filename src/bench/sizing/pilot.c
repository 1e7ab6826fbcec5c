#include "record/explain.h"
#include "sizing.h"

#include <math.h>

// In N, so that a wrong guess costs little.
static const double FASTEST_GROWTH = 2.5;

static ExitStatus fly(Rig *rig, TestCase test, Forecast *basis, Reason *why) {
    Trial trial;
    trial_plan(rig, test, &trial);
    if (trial.result.status == TEST_PLANNED)
        trial_run(rig, &trial);
    const ExitStatus status = status_after(&trial.result);
    if (status == EXIT_BAD_INPUT)
        refuse(why, "a pilot run could not start: %s", trial.result.reason.text);
    else if (status == EXIT_WRONG_ANSWER)
        refuse(why, "a pilot run at N = %lld gave a wrong answer; try hetlin selftest",
               (long long)test.n);
    else
        *basis = forecast_from(&trial.result);
    group_broadcast(rig->job->all, basis, sizeof *basis, 0);
    trial_discard(&trial);
    return status;
}

ExitStatus run_pilot(Rig *rig, TestCase target, double seconds, Forecast *basis, Reason *why) {
    const bool only_plans = rig->only_plans;
    rig->only_plans = false;
    rig_use_precision(rig, target.precision);
    TestCase test = target;
    choose_defaults(&rig->pace->capacity, &test);
    rig_choose_kernel(rig, &test);

    test = target;
    test.n = smaller(SMALLEST_PILOT_ORDER, target.n);
    ExitStatus status;
    while ((status = fly(rig, test, basis, why)) == EXIT_PASSED && test.n < target.n &&
           basis->seconds < seconds / 2)
        test.n = smaller(
            (int64_t)((double)test.n * fmin(cbrt(seconds / basis->seconds), FASTEST_GROWTH)),
            target.n);
    rig->only_plans = only_plans;
    // A larger pilot that does not fit leaves the last one as the basis.
    return status == EXIT_BAD_INPUT && test.n > SMALLEST_PILOT_ORDER ? EXIT_PASSED : status;
}
