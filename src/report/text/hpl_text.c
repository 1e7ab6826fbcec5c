// The report in netlib HPL's format. Other tools parse these lines, so none may change.
#include "energy.h"
#include "mixed.h"
#include "parameters.h"
#include "report.h"
#include "safeguards.h"

#include <errno.h>
#include <string.h>

static void print_rule(FILE *stream, char mark) {
    for (int i = 0; i < 80; i++)
        fputc(mark, stream);
    fputc('\n', stream);
}

Report report_open(RunSettings settings, const JobProfile *job, FILE *stream) {
    return (Report){.settings = settings, .job = job, .stream = stream};
}

void report_begin(Report *report, const HplParameters *parameters, const TestCase *first) {
    FILE *stream = report->stream;
    if (!stream)
        return;
    report->table = sweep_table_create(report->settings);
    print_rule(stream, '=');
    fputs("HPLinpack 2.3 by hetlin " HETLIN_VERSION "  --  Linpack on CPUs and GPUs together\n",
          stream);
    print_rule(stream, '=');
    print_parameters(stream, parameters, first);
    fflush(stream);
}

static void print_time(FILE *stream, const char *label, time_t moment) {
    char text[32];
    fprintf(stream, "HPL_pdgesv() %s %s\n", label, ctime_r(&moment, text));
}

static void print_account(FILE *stream, const JobProfile *job, const TestResult *result) {
    print_devices(stream, job, result);
    if (result->rank_count > 1)
        print_ranks(stream, job, result);
    if (is_telling(result) && result->status != TEST_FAILED) {
        print_energy(stream, job, result);
        if (ran_in_one_go(result))
            print_losses(stream, job, result);
    }
}

static void print_score(Report *report, const TestResult *result) {
    FILE *stream = report->stream;
    const TestCase *test = &result->test;
    if (result->status != TEST_UNCHECKED || !report->header_printed) {
        print_rule(stream, '=');
        fputs("T/V                N    NB     P     Q               Time                 Gflops\n",
              stream);
        print_rule(stream, '-');
        report->header_printed = true;
    }
    fprintf(stream, "%s%12lld %5lld %5d %5d %18.2f    %19.4e\n", test->variant, (long long)test->n,
            (long long)test->nb, test->p, test->q, result->seconds, result->gflops);
    print_time(stream, "start time", result->start);
    print_time(stream, "end time  ", result->end);
}

static void print_mixed_test(Report *report, const TestResult *result) {
    print_rule(report->stream, '=');
    print_mixed_score(report->stream, result);
    print_refinement(report->stream, result);
    report->header_printed = false;
}

static void print_result(Report *report, const TestResult *result) {
    FILE *stream = report->stream;
    const Verdict *verdict = &result->verdict;
    if (is_mixed(result->test.precision))
        print_mixed_test(report, result);
    else
        print_score(report, result);
    if (result->status != TEST_UNCHECKED) {
        print_rule(stream, '-');
        fprintf(stream, "||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)= %16.8e ...... %s\n",
                verdict->residual, result->status == TEST_PASSED ? "PASSED" : "FAILED");
    }
    if (result->status == TEST_FAILED && *result->reason.text)
        say(stream, "The test failed: %s.", result->reason.text);
    else if (result->status == TEST_FAILED)
        say(stream, "Largest magnitudes: Ax-b %g, a row sum of A %g, x %g, b %g", verdict->norm_r,
            verdict->norm_a, verdict->norm_x, verdict->norm_b);
    print_faults(stream, result, report->settings.quiet);
    print_saves(stream, result, report->settings.quiet);
    if (result->is_recalled)
        say(stream, "An earlier job ran this test.");
    else if (!report->settings.quiet)
        print_account(stream, report->job, result);
    if (job_is_simulated(report->job))
        say(stream, "This test ran on a simulated GPU: its time is no speed figure.");
}

// A score that took hours is not lost to a full disk: the report goes on elsewhere.
static bool was_written(Report *report) {
    if (fflush(report->stream) == 0 && !ferror(report->stream))
        return true;
    report->lost_output = true;
    if (report->stream == stderr)
        return true;
    say(stderr, "hetlin: cannot write the report: %s; it goes on here", strerror(errno));
    if (report->stream != stdout)
        fclose(report->stream);
    report->stream = stderr;
    report->header_printed = false;
    return false;
}

void report_test(Report *report, const TestResult *result) {
    report->counts[result->status]++;
    if (result->status == TEST_STOPPED) {
        say(stderr, "hetlin: the test was %s", result->reason.text);
        return;
    }
    sweep_table_add(&report->table, result);
    if (result->status == TEST_SKIPPED) {
        say(stderr, "hetlin: test skipped: %s", result->reason.text);
        if (report->stream && report->stream != stdout && report->stream != stderr)
            say(report->stream, "Test skipped: %s", result->reason.text);
    } else if (report->stream) {
        do
            print_result(report, result);
        while (!was_written(report));
    }
}

static void print_count(FILE *stream, int64_t count, const char *text) {
    fprintf(stream, "         %6lld tests %s\n", (long long)count, text);
}

static void print_summary(const Report *report) {
    FILE *stream = report->stream;
    const int64_t *counts = report->counts;
    const long long finished =
        counts[TEST_PASSED] + counts[TEST_FAILED] + counts[TEST_UNCHECKED] + counts[TEST_SKIPPED];
    if (report->table.rows && !report->settings.quiet) {
        print_rule(stream, '=');
        print_sweep_table(stream, &report->table, job_is_simulated(report->job));
    }
    if (report->burn_in) {
        print_rule(stream, '=');
        print_burn_in(stream, report->burn_in);
    }
    print_rule(stream, '=');
    if (report->is_cut_short)
        say(stream, "The run ended before its last test did.");
    fprintf(stream, "\nFinished %6lld tests with the following results:\n", finished);
    const bool checks_all = report->settings.threshold > 0;
    if (checks_all || counts[TEST_PASSED] + counts[TEST_FAILED] > 0) {
        print_count(stream, counts[TEST_PASSED], "completed and passed residual checks,");
        print_count(stream, counts[TEST_FAILED], "completed and failed residual checks,");
    }
    if (!checks_all || counts[TEST_UNCHECKED] > 0)
        print_count(stream, counts[TEST_UNCHECKED], "completed without checking,");
    print_count(stream, counts[TEST_SKIPPED], "skipped because of illegal input values.");
    print_rule(stream, '-');
    fputs("\nEnd of Tests.\n", stream);
    print_rule(stream, '=');
}

bool report_end(Report *report) {
    if (!report->stream)
        return true;
    do
        print_summary(report);
    while (!was_written(report));
    if (report->stream != stdout && report->stream != stderr)
        fclose(report->stream);
    free(report->table.rows);
    return !report->lost_output;
}
