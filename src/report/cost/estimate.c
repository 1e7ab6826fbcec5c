// Prices a record in each way that the options allow.
#include "estimate.h"

#include "base/say.h"

#include <math.h>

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

static bool check_saving(const Estimate *estimate, Error *why) {
    const char *option = estimate->has_given_interval                    ? "--checkpoint-every"
                         : estimate->market->resume_seconds != AUTOMATIC ? "--resume-time"
                                                                         : NULL;
    if (option && !estimate->has_spot && !estimate->has_history)
        return fail(why, "%s needs --spot-price or --price-history; a run on demand never saves",
                    option);
    return !option || can_save(&estimate->workload) ||
           fail(why,
                "%s needs a save time, which the best test of %.300s lacks; give --save-time, "
                "or record a run with --checkpoint DIR",
                option, estimate->record_path);
}

static void work_out(Estimate *estimate) {
    const Market *market = estimate->market;
    const Workload *workload = &estimate->workload;
    const Schedule never = {0}, given = estimate->has_given_interval
                                            ? schedule_every(workload, estimate->given_interval)
                                            : never;
    if (estimate->has_on_demand)
        estimate->on_demand = expect(workload, (Terms){market->on_demand_price, 0}, never);
    if (estimate->has_spot) {
        const Terms terms = {market->spot_price, market->interruption_rate};
        estimate->spot = expect_at_best(workload, terms, given);
        estimate->spot_as_given = expect(workload, terms, given);
    }
    if (estimate->has_history)
        find_bids(workload, &estimate->history, market->deadline_seconds,
                  estimate->has_given_interval ? &given : NULL, &estimate->bids);
}

Estimate *estimate_open(const SavedRecord *record, const Market *market, double save_interval,
                        Error *why) {
    Estimate *estimate = new_array(1, sizeof *estimate);
    *estimate = (Estimate){.record_path = record->path,
                           .market = market,
                           .given_interval = save_interval,
                           .has_on_demand = market->on_demand_price != AUTOMATIC,
                           .has_spot = market->spot_price != AUTOMATIC,
                           .has_history = *market->history_path != '\0',
                           .has_given_interval = save_interval != AUTOMATIC};
    if (!check_options(estimate, why) || !workload_read(record, market, &estimate->workload, why) ||
        !check_saving(estimate, why) ||
        (estimate->has_history && !history_read(market->history_path, &estimate->history, why))) {
        estimate_close(estimate);
        return NULL;
    }
    if (!saved_ran_here(estimate->workload.test) && market->instances == AUTOMATIC)
        say(stderr,
            "hetlin: warning: an earlier job ran some or all of that test, which is priced on the "
            "last job's %d host%s; give --instances if the two differed",
            estimate->workload.hosts, plural(estimate->workload.hosts));
    work_out(estimate);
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

Instant format_instant(double time) {
    const time_t whole = (time_t)floor(time);
    struct tm utc;
    Instant instant;
    strftime(instant.text, sizeof instant.text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&whole, &utc));
    return instant;
}
