#include "expectation.h"

#include <math.h>

static const double NEVER_SECONDS = NEVER_YEARS * 365.25 * 24 * HOUR;

// The billed time to get through a stage whose first try takes `first` and each later one `retry`:
// (1 - e^(-rate first)) e^(rate retry) / rate.
static double stage_seconds(double rate, double first, double retry) {
    const bool negligible = rate * retry < 1e-15;
    return negligible ? first : -expm1(-rate * first) * exp(rate * retry) / rate;
}

// A stage ends when a save is on disk, by which time the run is the write's lag into the next.
static double billed_seconds(const Workload *workload, double rate, Schedule schedule) {
    if (schedule.saves == 0)
        return stage_seconds(rate, workload->run_seconds, workload->run_seconds);
    const double resume = workload->resume.seconds;
    const double until_on_disk = schedule.interval + workload->write.seconds;
    const double rest = workload->run_seconds - schedule.saves * schedule.interval;
    const double ends = stage_seconds(rate, until_on_disk, until_on_disk) +
                        stage_seconds(rate, rest - write_lag(workload), resume + rest);
    if (schedule.saves == 1)
        return ends;
    const double period = schedule.interval + workload->save.seconds;
    return ends + (schedule.saves - 1) * stage_seconds(rate, period, resume + until_on_disk);
}

Outcome expect(const Workload *workload, Terms terms, Schedule schedule) {
    const double rate = workload->instances * terms.interruptions / HOUR;
    const double billed = billed_seconds(workload, rate, schedule);
    const double seconds = billed + rate * billed * workload->restart.seconds;
    if (!(seconds <= NEVER_SECONDS))
        return (Outcome){schedule, INFINITY, INFINITY, INFINITY};
    return (Outcome){schedule, seconds, workload->instances * terms.price * billed / HOUR,
                     rate * billed};
}

static Outcome cheaper(Outcome kept, Outcome other) {
    return other.dollars < kept.dollars * (1 - 1e-12) ? other : kept;
}

// The cost jumps wherever the number of saves does, so a search that follows its slope may miss.
Outcome expect_at_best(const Workload *workload, Terms terms, Schedule also) {
    enum { LEAST_DIGITS = 100, MOST_DIGITS = 999, FINEST_POWER = -5 };
    Outcome best = expect(workload, terms, (Schedule){0});
    if (!can_save(workload))
        return best;
    for (int power = FINEST_POWER; LEAST_DIGITS * exp10(power) < workload->run_seconds; power++)
        for (int digits = LEAST_DIGITS; digits <= MOST_DIGITS; digits++) {
            const Schedule schedule = schedule_every(workload, digits * exp10(power));
            best = cheaper(best, expect(workload, terms, schedule));
        }
    return cheaper(best, expect(workload, terms, also));
}
