// The figures of a TOP500 submission, from runs that meet its rules.
#include "base/say.h"
#include "base/text.h"
#include "inventory.h"
#include "meter.h"
#include "sweeps.h"

#include <errno.h>

static const double OFFICIAL_THRESHOLD = 16;

static bool check_run(const Test *test, Error *why) {
    const json_t *residual = json_object_get(test->json, "residual");
    if (test->basis == MODELLED)
        return fail(why, "was modelled, not run");
    if (has_status(test, "planned"))
        return fail(why, "was only planned, not run");
    if (test->basis == SIMULATED)
        return fail(why, "ran on a simulated GPU");
    if (has_any(test, "injected"))
        return fail(why, "had a fault injected");
    if (has_any(test, "faults"))
        return fail(why, "had faults detected while it ran");
    // Such a test claims nothing, so it spoils nothing.
    if (has_no_result(test))
        return true;
    if (has_status(test, "failed"))
        return fail(why, "failed the residual check");
    if (!is_fp64(test))
        return fail(why, "ran in %s, and TOP500 needs fp64", saved_text(test->json, "precision"));
    if (has_status(test, "unchecked") || !json_is_number(residual))
        return fail(why, "was unchecked; run it with a threshold of %g", OFFICIAL_THRESHOLD);
    if (!has_status(test, "passed"))
        return fail(why, "has the status %s", status_of(test));
    return json_number_value(residual) < OFFICIAL_THRESHOLD ||
           fail(why, "passed only a threshold of %g; its residual, %g, is not below %g",
                saved_number(test->record->root, "threshold"), json_number_value(residual),
                OFFICIAL_THRESHOLD);
}

// Rmax and the power must be of one run on the machine that is listed.
static bool check_origin(const Test *test, Error *why) {
    if (saved_is_from_earlier_job(test->json))
        return fail(why, "was run by an earlier job, whose machine the record does not describe; "
                         "use that job's record, or run it again");
    return !saved_is_resumed(test->json) ||
           fail(why, "was resumed from a checkpoint at step %.0f; run it again in one job",
                saved_number(test->json, "resumed_from_step"));
}

static bool check_runs(const Collection *collection, Error *why) {
    Error flaw;
    for (const Test *test = collection->tests; test < collection->tests + collection->test_count;
         test++) {
        const bool is_submitted = test == collection->best || test == collection->metered;
        if (!check_run(test, &flaw) || (is_submitted && !check_origin(test, &flaw)))
            return fail(why, "no TOP500 figures: %.330s (N = %lld) %.200s", test_name(test).text,
                        order_of(test), flaw.text);
    }
    const SavedRecord *other = find_other_machine(collection, collection->records);
    if (other)
        return fail(why,
                    "no TOP500 figures: %.240s and %.240s are of different machines; their "
                    "hosts, cores or GPUs differ",
                    collection->records->path, other->path);
    for (const SavedRecord *record = collection->records;
         record < collection->records + collection->record_count; record++)
        if (json_object_get(record->root, "tuning"))
            return fail(
                why,
                "no TOP500 figures: %.300s holds a search's trials; run the input that tune wrote",
                record->path);
    return collection->best || fail(why, "no TOP500 figures: no test in %.300s%s ran to a score",
                                    collection->records->path,
                                    collection->record_count > 1 ? " or the other records" : "");
}

static void print_fact(FILE *stream, const char *name, const char *text) {
    say(stream, "%-11s%s", phrase("%s%s", name, *name ? ":" : "").text, text);
}

static Phrase gflops(double value) {
    return phrase(value < 100 ? "%.4g GF/s" : "%.1f GF/s", value);
}

static void print_peak(FILE *stream, const Collection *collection) {
    const Test *best = collection->best;
    const json_t *recorded = json_object_get(best->json, "rpeak");
    const double rpeak = rpeak_gflops(collection, best);
    const bool overridden = collection->options.rpeak > 0;
    if (rpeak <= 0) {
        print_fact(stream, "Rpeak", "unknown; give it with --rpeak GFLOPS");
        return;
    }
    print_fact(stream, "Rpeak",
               phrase("%s, %s; Rmax is %s of it", gflops(rpeak).text,
                      overridden ? "given" : saved_text(recorded, "source"),
                      percent(best->gflops / rpeak).text)
                   .text);
    const json_t *derivation = overridden ? NULL : json_object_get(recorded, "derivation");
    for (size_t i = 0; i < json_array_size(derivation); i++)
        print_fact(stream, "", json_string_value(json_array_get(derivation, i)));
    if (best->gflops > rpeak)
        print_fact(stream, "",
                   "No run can pass the peak, so this Rpeak is too low; correct it with --rpeak");
}

// Where the best score at each N first rises to half of Rmax.
static Phrase half_order(const Collection *collection) {
    const double half = collection->best->gflops / 2;
    Collection own = *collection; // without the tests that other jobs had a part in
    own.tests = new_array(collection->test_count, sizeof *own.tests);
    own.test_count = 0;
    for (int i = 0; i < collection->test_count; i++)
        if (saved_ran_here(collection->tests[i].json))
            own.tests[own.test_count++] = collection->tests[i];
    const ScoreSeries sweep = sweep_along(DIMENSION_N, &own);
    int above = 0;
    while (above < sweep.sample_count && sweep.samples[above].best->gflops < half)
        above++;
    Phrase result =
        phrase("not shown by these runs; add a smaller N that scores under half of Rmax");
    if (above > 0 && above < sweep.sample_count) {
        const Test *low = sweep.samples[above - 1].best, *high = sweep.samples[above].best;
        const double part = (half - low->gflops) / (high->gflops - low->gflops);
        result = phrase("%.0f, interpolated between N = %lld (%s) and N = %lld (%s)",
                        (1 - part) * order_of(low) + part * order_of(high), order_of(low),
                        gflops(low->gflops).text, order_of(high), gflops(high->gflops).text);
    }
    free(sweep.samples);
    free(own.tests);
    return result;
}

static void print_meter(FILE *stream, const Collection *collection) {
    const Test *metered = collection->metered;
    const double watts = collection->options.power_watts;
    if (!metered) {
        print_fact(stream, "Power", ask_for_metered_run(collection).text);
        return;
    }
    print_fact(stream, "Power",
               phrase("%s W, as given%s", rounded(watts).text,
                      metered == collection->best ? "" : ", for another run than Rmax's")
                   .text);
    if (collection->test_count > 1) {
        String run = test_name(metered);
        string_append(&run, ", ", "N = %lld, %s", order_of(metered), gflops(metered->gflops).text);
        print_fact(stream, "Power of", run.text);
    }
    print_fact(stream, "Per watt", gflops(metered->gflops / watts).text);
}

static void print_counters(FILE *stream, const Test *best) {
    const json_t *energy = json_object_get(best->json, "energy");
    const double watts = saved_number(energy, "watts");
    if (watts <= 0) {
        print_fact(stream, "Power",
                   "none was measured; give a meter's reading with --power-watts W");
        return;
    }
    print_fact(stream, "Power",
               phrase("%s W, from counters, not a meter", rounded(watts).text).text);
    print_fact(stream, "Covers", saved_text(energy, "covers"));
    print_fact(stream, "Per watt",
               saved_number(energy, "gflops_per_watt") > 0
                   ? gflops(best->gflops / watts).text
                   : "not given, as other devices did much of the work");
}

static void print_run(FILE *stream, const Collection *collection) {
    const Test *best = collection->best;
    int unfinished = 0, elsewhere = 0;
    for (const Test *test = collection->tests; test < collection->tests + collection->test_count;
         test++) {
        unfinished += has_no_result(test);
        elsewhere += test->scored && !saved_ran_here(test->json);
    }
    print_fact(stream, "Run",
               phrase("NB = %s, grid %.0fx%.0f, %s, residual %s, started %s",
                      dimension_value(DIMENSION_NB, best).text, saved_number(best->json, "p"),
                      saved_number(best->json, "q"), duration(best->seconds).text,
                      rounded(saved_number(best->json, "residual")).text,
                      saved_text(best->json, "start"))
                   .text);
    print_fact(stream, "Record", best->record->path);
    String idle = idle_ranks(collection, best);
    if (*idle.text) {
        string_append(&idle, "; ", "the hardware below and a derived Rpeak count every rank");
        print_fact(stream, "Note", idle.text);
    }
    if (elsewhere)
        print_fact(stream, "Note",
                   phrase("%s ran wholly or partly in an earlier job, and did not count",
                          counted(elsewhere, "test").text)
                       .text);
    if (unfinished)
        print_fact(
            stream, "Note",
            phrase("%s did not run to the end, and did not count", counted(unfinished, "test").text)
                .text);
}

bool top500_print(const Collection *collection, FILE *stream, Error *why) {
    if (!check_runs(collection, why))
        return false;
    const Test *best = collection->best;
    print_fact(stream, "Rmax", gflops(best->gflops).text);
    print_fact(stream, "Nmax", dimension_value(DIMENSION_N, best).text);
    print_peak(stream, collection);
    print_fact(stream, "N1/2", half_order(collection).text);
    if (collection->options.power_watts > 0)
        print_meter(stream, collection);
    else
        print_counters(stream, best);
    print_run(stream, collection);
    list_hardware(best->record, print_fact, stream);
    list_software(best->record, print_fact, stream);
    return (fflush(stream) == 0 && !ferror(stream)) ||
           fail(why, "cannot write the figures: %s", strerror(errno));
}
