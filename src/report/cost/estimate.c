// Prices a record in each way that the options allow.
#include "estimate.h"

#include <math.h>

static const double SHORTEST_RUN = 1e-9, LONGEST_TIME = 1e9, SHORTEST_INTERVAL = 1e-3;
static const double NEVER_SECONDS = NEVER_YEARS * 365.25 * 24 * SECONDS_PER_HOUR;

Schedule schedule_every(const Workload *workload, double interval) {
    interval = fmax(interval, fmax(write_lag(workload), SHORTEST_INTERVAL));
    // A save is left out if no more work remains than it takes to write.
    const double saves = ceil((workload->run_seconds - workload->write.seconds) / interval) - 1;
    return saves > 0 ? (Schedule){interval, saves} : (Schedule){0};
}

static bool check_times(const Workload *workload, Error *why) {
    const RecordedTest *test = workload->test;
    const char *path = test->record->path;
    const RecordedSaves *saves = &test->checkpoint;
    const NamedNumber times[] = {{"lost_seconds", saves->lost_seconds},
                                 {"save_seconds", saves->save_seconds},
                                 {"write_seconds", saves->write_seconds},
                                 {"resume_seconds", saves->resume_seconds}};
    for (int i = 0; i < COUNT_OF(times); i++)
        if (times[i].value < 0 || times[i].value > LONGEST_TIME)
            return fail(why, "%.400s is damaged: tests[%d].checkpoint.%s is %g", path,
                        test->number - 1, times[i].name, times[i].value);
    const double seconds = workload->run_seconds;
    return (test->n > 0 && seconds >= SHORTEST_RUN && seconds <= LONGEST_TIME) ||
           fail(why, "%.400s cannot be priced: tests[%d] has N = %lld and a run time of %g s", path,
                test->number - 1, (long long)test->n, seconds);
}

static int count_hosts(const Record *record) {
    json_t *hosts = json_object();
    FOR_EACH(rank, record->machine.ranks)
        json_object_set_new(hosts, rank->host, json_null());
    const int count = (int)json_object_size(hosts);
    json_decref(hosts);
    return count;
}

// `given` may be AUTOMATIC, and `measured` NaN.
static Duration first_known(double given, double measured, Duration otherwise) {
    if (given != AUTOMATIC)
        return (Duration){given, ORIGIN_GIVEN};
    return isnan(measured) ? otherwise : (Duration){measured, ORIGIN_MEASURED};
}

static void settle_durations(const RecordedSaves *saves, const Market *market, Workload *workload) {
    workload->restart = first_known(market->restart_seconds, NAN, (Duration){0, ORIGIN_ASSUMED});
    workload->save =
        first_known(market->save_seconds, saves->save_seconds, (Duration){0, ORIGIN_UNKNOWN});
    if (!can_save(workload))
        return;
    const Duration like_save = {workload->save.seconds, ORIGIN_ASSUMED};
    const Duration write = first_known(AUTOMATIC, saves->write_seconds, like_save);
    workload->write = write.seconds >= like_save.seconds ? write : like_save;
    workload->resume = first_known(market->resume_seconds, saves->resume_seconds,
                                   (Duration){workload->write.seconds, ORIGIN_ASSUMED});
}

static bool workload_read(const Record *record, const Market *market, Workload *workload,
                          Error *why) {
    if (record->survey.exists)
        return fail(why,
                    "%.400s is a survey, and cost prices a run; hetlin --json FILE records one",
                    record->path);
    const char *kind = unmeasured_kind(record);
    if (kind)
        return fail(why, "%.400s is of a %s run, so it has no measured time to price", record->path,
                    kind);
    const RecordedTest *best = NULL;
    FOR_EACH(test, record->tests)
        if (has_status(test, TEST_PASSED) && (!best || is_better_test(test, best)))
            best = test;
    if (!best)
        return fail(why, "%.400s holds no test that passed", record->path);
    *workload = (Workload){.test = best,
                           .hosts = count_hosts(record),
                           .flops = linpack_flops(best->n),
                           .run_seconds = best->seconds - best->checkpoint.lost_seconds};
    workload->instances = market->instances == AUTOMATIC ? workload->hosts : market->instances;
    settle_durations(&best->checkpoint, market, workload);
    return check_times(workload, why);
}

// For one instance and hour.
typedef struct {
    double price, interruptions;
} SpotTerms;

// Interruptions are a Poisson process. The billed time to get through a stage whose first try takes
// `first` and each later one `retry`: (1 - e^(-rate first)) e^(rate retry) / rate.
static double stage_seconds(double rate, double first, double retry) {
    const bool negligible = rate * retry < 1e-15;
    return negligible ? first : -expm1(-rate * first) * exp(rate * retry) / rate;
}

// A stage ends when a save is on disk. By then the run has computed write_lag() of the next stage.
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

static Outcome expect(const Workload *workload, SpotTerms terms, Schedule schedule) {
    const double rate = workload->instances * terms.interruptions / SECONDS_PER_HOUR;
    const double billed = billed_seconds(workload, rate, schedule);
    const double seconds = billed + rate * billed * workload->restart.seconds;
    if (!(seconds <= NEVER_SECONDS))
        return (Outcome){schedule, INFINITY, INFINITY, INFINITY};
    return (Outcome){schedule, seconds,
                     workload->instances * terms.price * billed / SECONDS_PER_HOUR, rate * billed};
}

static Outcome cheaper(Outcome kept, Outcome other) {
    return other.dollars < kept.dollars * (1 - 1e-12) ? other : kept;
}

// The least of: no saves, every interval of three significant digits, and `also`.
// The cost jumps wherever the number of saves does, so a search that follows its slope may miss.
static Outcome expect_at_best(const Workload *workload, SpotTerms terms, Schedule also) {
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

static bool check_options(const Estimate *estimate, Error *why) {
    const Market *market = estimate->market;
    const bool has_rate = market->interruption_rate != AUTOMATIC;
    if (estimate->has_spot && !has_rate)
        return fail(why, "--spot-price needs --interruptions RATE, per instance and hour");
    if (has_rate && !estimate->has_spot)
        return fail(why, "--interruptions needs --spot-price PRICE");
    if (estimate->has_history && market->deadline_seconds == AUTOMATIC)
        return fail(why, "--price-history needs --deadline TIME, such as 24h");
    return estimate->has_on_demand || estimate->has_spot || estimate->has_history ||
           fail(why, "cost needs --price, or --spot-price with --interruptions, or "
                     "--price-history with --deadline");
}

static bool check_saving(const Estimate *estimate, const char *path, Error *why) {
    const char *option = estimate->has_interval                          ? "--checkpoint-every"
                         : estimate->market->resume_seconds != AUTOMATIC ? "--resume-time"
                                                                         : NULL;
    if (option && !estimate->has_spot && !estimate->has_history)
        return fail(why, "%s needs --spot-price or --price-history; a run on demand never saves",
                    option);
    return !option || can_save(&estimate->workload) ||
           fail(why,
                "%s needs a save time, which the best test of %.300s lacks; give --save-time, "
                "or record a run with --checkpoint DIR",
                option, path);
}

static void price_all_ways(Estimate *estimate) {
    const Market *market = estimate->market;
    const Workload *workload = &estimate->workload;
    const Schedule never = {0};
    const Schedule given =
        estimate->has_interval ? schedule_every(workload, estimate->given_interval) : never;
    if (estimate->has_on_demand)
        estimate->on_demand = expect(workload, (SpotTerms){market->on_demand_price, 0}, never);
    if (estimate->has_spot) {
        const SpotTerms terms = {market->spot_price, market->interruption_rate};
        estimate->spot = expect_at_best(workload, terms, given);
        estimate->spot_as_given = expect(workload, terms, given);
    }
    if (estimate->has_history)
        estimate->bids = find_bids(workload, &estimate->history, market->deadline_seconds,
                                   estimate->has_interval ? &given : NULL);
}

Estimate *estimate_open(const Record *record, const Market *market, double save_interval,
                        Error *why) {
    Estimate *estimate = new_array(1, sizeof *estimate);
    *estimate = (Estimate){.market = market,
                           .given_interval = save_interval,
                           .has_on_demand = market->on_demand_price != AUTOMATIC,
                           .has_spot = market->spot_price != AUTOMATIC,
                           .has_history = *market->history_path != '\0',
                           .has_interval = save_interval != AUTOMATIC};
    if (!check_options(estimate, why) || !workload_read(record, market, &estimate->workload, why) ||
        !check_saving(estimate, record->path, why) ||
        (estimate->has_history && !history_read(market->history_path, &estimate->history, why))) {
        estimate_close(estimate);
        return NULL;
    }
    if (!ran_in_this_job(estimate->workload.test) && market->instances == AUTOMATIC)
        say(stderr,
            "hetlin: warning: an earlier job ran some or all of that test, which is priced on the "
            "last job's %d host%s; give --instances if the two differed",
            estimate->workload.hosts, plural(estimate->workload.hosts));
    price_all_ways(estimate);
    return estimate;
}

void estimate_close(Estimate *estimate) {
    history_free(&estimate->history);
    free(estimate);
}

// The highest bid is never interrupted, so only the run's own length can be the cause.
bool estimate_check_deadline(const Estimate *estimate, Error *why) {
    return !estimate->has_history || meets_deadline(&estimate->bids.best) ||
           fail(why, "no bid meets the deadline of %.10g s: the run alone takes %.10g s",
                estimate->market->deadline_seconds, estimate->workload.run_seconds);
}
