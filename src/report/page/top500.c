// The figures of a TOP500 submission, from runs that meet its rules.
#include "base/phrases.h"
#include "base/say.h"
#include "inventory.h"
#include "meter.h"
#include "sweeps.h"

#include <errno.h>

static const double OFFICIAL_THRESHOLD = 16;

static bool check_run(const Test *test, Reason *why) {
    const json_t *residual = json_object_get(test->json, "residual");
    if (test->basis == MODELLED)
        return refuse(why, "was modelled, not run");
    if (has_status(test, "planned"))
        return refuse(why, "was only planned, not run");
    if (test->basis == SIMULATED)
        return refuse(why, "ran on a simulated GPU");
    if (has_any(test, "injected"))
        return refuse(why, "had a fault injected");
    if (has_any(test, "faults"))
        return refuse(why, "had faults detected while it ran");
    // Such a test claims nothing, so it spoils nothing.
    if (has_no_result(test))
        return true;
    if (has_status(test, "failed"))
        return refuse(why, "failed the residual check");
    if (!is_fp64(test))
        return refuse(why, "ran in %s, and TOP500 needs fp64", saved_text(test->json, "precision"));
    if (has_status(test, "unchecked") || !json_is_number(residual))
        return refuse(why, "was unchecked; run it with a threshold of %g", OFFICIAL_THRESHOLD);
    if (!has_status(test, "passed"))
        return refuse(why, "has the status %s", status_of(test));
    return json_number_value(residual) < OFFICIAL_THRESHOLD ||
           refuse(why, "passed only a threshold of %g; its residual, %g, is not below %g",
                  saved_number(test->record->root, "threshold"), json_number_value(residual),
                  OFFICIAL_THRESHOLD);
}

// Rmax and the power must be of one run on the machine that is listed.
static bool check_origin(const Test *test, Reason *why) {
    if (saved_is_from_earlier_job(test->json))
        return refuse(why, "was run by an earlier job, whose machine the record does not describe; "
                           "use that job's record, or run it again");
    return !saved_is_resumed(test->json) ||
           refuse(why, "was resumed from a checkpoint at step %.0f; run it again in one job",
                  saved_number(test->json, "resumed_from_step"));
}

static bool check_runs(const Survey *survey, Reason *why) {
    Reason flaw;
    for (const Test *test = survey->tests; test < survey->tests + survey->test_count; test++) {
        const bool is_submitted = test == survey->best || test == survey->metered;
        if (!check_run(test, &flaw) || (is_submitted && !check_origin(test, &flaw)))
            return refuse(why, "no TOP500 figures: %.330s (N = %lld) %.200s", test_name(test).text,
                          order_of(test), flaw.text);
    }
    const SavedRecord *other = find_other_machine(survey, survey->records);
    if (other)
        return refuse(why,
                      "no TOP500 figures: %.240s and %.240s are of different machines; their "
                      "hosts, cores or GPUs differ",
                      survey->records->path, other->path);
    for (const SavedRecord *record = survey->records;
         record < survey->records + survey->record_count; record++)
        if (json_object_get(record->root, "tuning"))
            return refuse(
                why,
                "no TOP500 figures: %.300s holds a search's trials; run the input that tune wrote",
                record->path);
    return survey->best ||
           refuse(why, "no TOP500 figures: no test in %.300s%s ran to a score",
                  survey->records->path, survey->record_count > 1 ? " or the other records" : "");
}

static void print_fact(FILE *stream, const char *name, const char *text) {
    say(stream, "%-11s%s", phrase("%s%s", name, *name ? ":" : "").text, text);
}

static Phrase gflops(double value) {
    return phrase(value < 100 ? "%.4g GF/s" : "%.1f GF/s", value);
}

static void print_peak(FILE *stream, const Survey *survey) {
    const Test *best = survey->best;
    const json_t *recorded = json_object_get(best->json, "rpeak");
    const double rpeak = rpeak_gflops(survey, best);
    const bool overridden = survey->request->rpeak > 0;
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
static Phrase half_order(const Survey *survey) {
    const double half = survey->best->gflops / 2;
    Survey own = *survey; // without the tests that other jobs had a part in
    own.tests = new_array(survey->test_count, sizeof *own.tests);
    own.test_count = 0;
    for (int i = 0; i < survey->test_count; i++)
        if (saved_ran_here(survey->tests[i].json))
            own.tests[own.test_count++] = survey->tests[i];
    const Sweep sweep = sweep_along(DIMENSION_N, &own);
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

static void print_meter(FILE *stream, const Survey *survey) {
    const Test *metered = survey->metered;
    const double watts = survey->request->power_watts;
    if (!metered) {
        print_fact(stream, "Power", ask_for_metered_run(survey).text);
        return;
    }
    print_fact(stream, "Power",
               phrase("%s W, as given%s", rounded(watts).text,
                      metered == survey->best ? "" : ", for another run than Rmax's")
                   .text);
    if (survey->test_count > 1) {
        Reason run = test_name(metered);
        add_phrase(&run, ", ", "N = %lld, %s", order_of(metered), gflops(metered->gflops).text);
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

static void print_run(FILE *stream, const Survey *survey) {
    const Test *best = survey->best;
    int unfinished = 0, elsewhere = 0;
    for (const Test *test = survey->tests; test < survey->tests + survey->test_count; test++) {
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
    Reason idle = idle_ranks(survey, best);
    if (*idle.text) {
        add_phrase(&idle, "; ", "the hardware below and a derived Rpeak count every rank");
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

bool top500_print(const Survey *survey, FILE *stream, Reason *why) {
    if (!check_runs(survey, why))
        return false;
    const Test *best = survey->best;
    print_fact(stream, "Rmax", gflops(best->gflops).text);
    print_fact(stream, "Nmax", dimension_value(DIMENSION_N, best).text);
    print_peak(stream, survey);
    print_fact(stream, "N1/2", half_order(survey).text);
    if (survey->request->power_watts > 0)
        print_meter(stream, survey);
    else
        print_counters(stream, best);
    print_run(stream, survey);
    list_hardware(best->record, print_fact, stream);
    list_software(best->record, print_fact, stream);
    return (fflush(stream) == 0 && !ferror(stream)) ||
           refuse(why, "cannot write the figures: %s", strerror(errno));
}
