// The estimate as programs read it. docs/cost.md lists the keys.
#include "estimate.h"

#include <math.h>

enum { FORMAT = 1 };

static json_t *real_if(bool known, double value) {
    return known && isfinite(value) ? json_real(value) : json_null();
}

static json_t *name_or_null(const char *name) {
    return *name ? json_string(name) : json_null();
}

static json_t *duration_json(Duration duration) {
    return json_pack("{s:o s:s}", "seconds", real_if(duration.origin != UNKNOWN, duration.seconds),
                     "source", origin_name(duration.origin));
}

static json_t *run_json(const Workload *workload) {
    const json_t *test = workload->test;
    return json_pack("{s:i s:s s:O s:O s:f s:f s:i s:o s:o s:o s:o}", "test", workload->test_index,
                     "benchmark", is_fp64_test(test) ? "HPL" : "HPL-MxP", "precision",
                     json_object_get(test, "precision"), "n", json_object_get(test, "n"), "seconds",
                     workload->run_seconds, "flops", workload->flops, "instances",
                     workload->instances, "save", duration_json(workload->save), "write",
                     duration_json(workload->write), "resume", duration_json(workload->resume),
                     "restart", duration_json(workload->restart));
}

static json_t *outcome_json(const Workload *workload, const Outcome *outcome) {
    const bool finishes = isfinite(outcome->seconds);
    const Schedule schedule = outcome->schedule;
    return json_pack("{s:o s:I s:o s:o s:o s:o}", "interval_seconds",
                     real_if(schedule.saves > 0, schedule.interval), "saves",
                     (json_int_t)schedule.saves, "seconds", real_if(finishes, outcome->seconds),
                     "dollars", real_if(finishes, outcome->dollars), "tflops_per_dollar",
                     real_if(finishes, tflops_per_dollar(workload, outcome)), "interruptions",
                     real_if(finishes, outcome->interruptions));
}

static json_t *on_demand_json(const Estimate *estimate) {
    json_t *json = outcome_json(&estimate->workload, &estimate->on_demand);
    json_object_set_new(json, "price", json_real(estimate->market->on_demand_price));
    return json;
}

static json_t *spot_json(const Estimate *estimate) {
    const Workload *workload = &estimate->workload;
    return json_pack("{s:f s:f s:o s:o?}", "price", estimate->market->spot_price,
                     "interruption_rate", estimate->market->interruption_rate, "best",
                     outcome_json(workload, &estimate->spot), "given",
                     estimate->has_given_interval ? outcome_json(workload, &estimate->spot_as_given)
                                                  : NULL);
}

static json_t *offer_json(const Workload *workload, const Offer *offer) {
    if (!meets_deadline(offer))
        return json_null();
    json_t *json = outcome_json(workload, &offer->result.mean);
    json_object_set_new(json, "zone", name_or_null(offer->zone->name));
    json_object_set_new(json, "bid", json_real(offer->bid));
    json_object_set_new(json, "longest_seconds", json_real(offer->result.longest_seconds));
    return json;
}

static json_t *history_json(const Estimate *estimate) {
    const Workload *workload = &estimate->workload;
    const History *history = &estimate->history;
    const Bids *bids = &estimate->bids;
    json_t *zones = json_array();
    for (int i = 0; i < history->zone_count; i++)
        if (meets_deadline(&bids->of_zone[i]))
            json_array_append_new(zones, offer_json(workload, &bids->of_zone[i]));
    return json_pack("{s:i s:o s:o s:s s:s s:f s:i s:o s:o s:o}", "prices", history->count,
                     "instance_type", name_or_null(history->instance_type), "product",
                     name_or_null(history->product), "from", format_instant(bids->period.from).text,
                     "until", format_instant(bids->period.until).text, "deadline_seconds",
                     bids->period.deadline, "starts", bids->period.starts, "best",
                     offer_json(workload, &bids->best), "given",
                     offer_json(workload, &bids->as_given), "zones", zones);
}

bool estimate_write_json(FILE *stream, const void *contents) {
    const Estimate *estimate = contents;
    json_t *root = or_exit(json_pack(
        "{s:i s:o s:o? s:o? s:o? s:o}", "format", FORMAT, "run", run_json(&estimate->workload),
        "on_demand", estimate->has_on_demand ? on_demand_json(estimate) : NULL, "spot",
        estimate->has_spot ? spot_json(estimate) : NULL, "history",
        estimate->has_history ? history_json(estimate) : NULL, "assumptions",
        list_assumptions(estimate)));
    const bool written = json_dumpf(root, stream, JSON_INDENT(1) | JSON_REAL_PRECISION(15)) == 0 &&
                         fputc('\n', stream) != EOF;
    json_decref(root);
    return written;
}
