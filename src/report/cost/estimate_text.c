// The estimate as people read it.
#include "estimate.h"

#include "base/say.h"
#include "base/text.h"

#include <math.h>

enum { TEXT_COLUMNS = 96, MOST_DECIMALS = 9 };

// At least four significant digits, and an exponent only at the extremes.
static Amount format_figure(double value, int least_decimals) {
    const int decimals = value > 0 ? (int)fmax(least_decimals, 3 - floor(log10(value))) : 0;
    Amount amount;
    if (decimals > MOST_DECIMALS || value >= 1e12)
        snprintf(amount.text, sizeof amount.text, "%.3e", value);
    else
        snprintf(amount.text, sizeof amount.text, "%.*f", decimals, value);
    return amount;
}

static Amount format_time(double seconds) {
    const bool in_hours = seconds >= HOUR;
    Amount amount;
    snprintf(amount.text, sizeof amount.text, "%.20s %s",
             format_figure(in_hours ? seconds / HOUR : seconds, 0).text, in_hours ? "h" : "s");
    return amount;
}

// The interval is spelled as --checkpoint-every takes it.
static String describe_schedule(Schedule schedule) {
    String phrase = {""};
    if (schedule.saves == 0)
        string_append(&phrase, "", "no saves");
    else
        string_append(&phrase, "", "a save every %.7gs (%.0f in all)", schedule.interval,
                      schedule.saves);
    return phrase;
}

static void print_durations(FILE *stream, const Workload *workload) {
    const struct {
        const char *name;
        Duration duration;
    } parts[] = {{"Save", workload->save},
                 {"on disk after", workload->write},
                 {"resume", workload->resume},
                 {"restart", workload->restart}};
    String line = {""};
    if (!can_save(workload))
        string_append(&line, "", "Save time unknown");
    for (int i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].duration.origin != UNKNOWN)
            string_append(&line, ", ", "%s %.4g s (%s)", parts[i].name, parts[i].duration.seconds,
                          origin_name(parts[i].duration.origin));
    say(stream, "%s.", line.text);
}

static void print_workload(FILE *stream, const Estimate *estimate) {
    const Workload *workload = &estimate->workload;
    say(stream, "%s, test %d, the best that passed: %s in %.32s, N = %.0f", estimate->record_path,
        workload->test_index + 1, is_fp64_test(workload->test) ? "HPL" : "HPL-MxP",
        saved_text(workload->test, "precision"), saved_number(workload->test, "n"));
    say(stream, "Run time %s (measured, without saves): %s TFLOPS on %d instance%s.",
        format_time(workload->run_seconds).text,
        format_figure(workload->flops / workload->run_seconds / 1e12, 0).text, workload->instances,
        plural(workload->instances));
    if (estimate->has_spot || estimate->has_history)
        print_durations(stream, workload);
}

static void print_outcome(FILE *stream, const Estimate *estimate, const Outcome *outcome) {
    if (!isfinite(outcome->seconds)) {
        say(stream, "  It practically never finishes: the expected time is over %d years.",
            NEVER_YEARS);
        return;
    }
    String line = {""};
    string_append(&line, "", "%s, $%s, %s TFLOPS per dollar", format_time(outcome->seconds).text,
                  format_figure(outcome->dollars, 2).text,
                  format_figure(tflops_per_dollar(&estimate->workload, outcome), 0).text);
    if (outcome != &estimate->on_demand) {
        string_append(&line, ", ", "%.3g interruptions", outcome->interruptions);
        if (estimate->has_on_demand)
            string_append(&line, ", ", "%.4g%% of the cost on demand",
                          100 * outcome->dollars / estimate->on_demand.dollars);
    }
    const double deadline = estimate->market->deadline_seconds;
    if (deadline != AUTOMATIC && outcome->seconds > deadline * (1 + 1e-9))
        string_append(&line, "; ", "past the deadline");
    say(stream, "  %s", line.text);
}

static void print_spot(FILE *stream, const Estimate *estimate) {
    say(stream, "Spot at $%.10g an hour, with %g interruptions per instance and hour, expected:",
        estimate->market->spot_price, estimate->market->interruption_rate);
    say(stream, " %s, %s:", can_save(&estimate->workload) ? "Best" : "For lack of a save time",
        describe_schedule(estimate->spot.schedule).text);
    print_outcome(stream, estimate, &estimate->spot);
    if (estimate->has_given_interval) {
        say(stream, " As given, %s:", describe_schedule(estimate->spot_as_given.schedule).text);
        print_outcome(stream, estimate, &estimate->spot_as_given);
    }
}

static void print_offer(FILE *stream, const Estimate *estimate, const char *label,
                        const Offer *offer) {
    if (!meets_deadline(offer)) {
        say(stream, " %s: no bid meets the deadline.", label);
        return;
    }
    say(stream, " %s: bid $%.10g%s%s, with %s; %s at the longest:", label, offer->bid,
        *offer->zone->name ? " in " : "", offer->zone->name,
        describe_schedule(offer->result.mean.schedule).text,
        format_time(offer->result.longest_seconds).text);
    print_outcome(stream, estimate, &offer->result.mean);
}

static void print_replay(FILE *stream, const Estimate *estimate) {
    const History *history = &estimate->history;
    const Bids *bids = &estimate->bids;
    String contents = {""};
    string_append(&contents, "", "%d price%s", history->count, plural(history->count));
    if (*history->instance_type)
        string_append(&contents, " ", "of %s", history->instance_type);
    if (*history->product)
        string_append(&contents, " ", "(%s)", history->product);
    if (history->zone_count > 1)
        string_append(&contents, " ", "in %d zones", history->zone_count);
    say(stream, "Spot by the history of %s, with a deadline of %s,", contents.text,
        format_time(bids->period.deadline).text);
    say(stream, "replayed from %d start%s between %s and %s:", bids->period.starts,
        plural(bids->period.starts), format_instant(bids->period.from).text,
        format_instant(bids->period.until).text);
    print_offer(stream, estimate, "Recommended", &bids->best);
    if (!meets_deadline(&bids->best))
        return;
    if (estimate->has_given_interval)
        print_offer(stream, estimate, "As given", &bids->as_given);
    for (int i = 0; i < history->zone_count; i++)
        if (bids->of_zone[i].zone != bids->best.zone)
            print_offer(stream, estimate, "Another zone", &bids->of_zone[i]);
}

static void print_wrapped(FILE *stream, const char *sentence) {
    for (const char *bullet = "-"; *sentence; bullet = " ") {
        const char *blank =
            strlen(sentence) > TEXT_COLUMNS ? memrchr(sentence, ' ', TEXT_COLUMNS) : NULL;
        const int length = blank ? (int)(blank - sentence) : (int)strlen(sentence);
        say(stream, " %s %.*s", bullet, length, sentence);
        sentence += length + (blank != NULL);
    }
}

static void print_assumptions(FILE *stream, const Estimate *estimate) {
    say(stream, "TFLOPS per dollar is the rate over the whole time, divided by the mean cost of an "
                "hour.");
    say(stream, "Assumptions:");
    json_t *list = list_assumptions(estimate), *sentence;
    size_t index;
    json_array_foreach(list, index, sentence) {
        print_wrapped(stream, json_string_value(sentence));
    }
    json_decref(list);
}

void estimate_print(FILE *stream, const Estimate *estimate) {
    print_workload(stream, estimate);
    if (estimate->has_on_demand) {
        fputc('\n', stream);
        say(stream, "On demand at $%.10g an hour:", estimate->market->on_demand_price);
        print_outcome(stream, estimate, &estimate->on_demand);
    }
    if (estimate->has_spot) {
        fputc('\n', stream);
        print_spot(stream, estimate);
    }
    if (estimate->has_history) {
        fputc('\n', stream);
        print_replay(stream, estimate);
    }
    fputc('\n', stream);
    print_assumptions(stream, estimate);
}
