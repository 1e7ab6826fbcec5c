// hetlin selftest: the equipment and its rates, each operation, then small solves. Every line is
// flushed, so that the log of a hang shows how far it got.
#include "commands.h"

#include "bench/selftest/selftest.h"

static const char *const PLACE_NAMES[PLACE_COUNT] = {[HOST] = "CPU", [GPU] = "GPU"};

// Rank 0 alone has these.
typedef struct {
    Record *record;
    json_t *checks;
} Findings;

// Not where the record takes the report's place.
static bool reports(const Rig *rig) {
    return rig->job->all.rank == 0 && strcmp(rig->request->json_path, "-") != 0;
}

// What tells a heading or a message from FP64's.
static Amount in_precision(const Rig *rig) {
    Amount words = {""};
    if (is_mixed(rig->precision))
        snprintf(words.text, sizeof words.text, " in %s", format_name(rig->precision));
    return words;
}

static void print_rates(int rank, const RankProfile *profile, const char *routine, Rates rates,
                        int threads) {
    say(stdout, "  rank %d on %s: CPU %s %.1f GF/s, on %d thread%s", rank, profile->host, routine,
        rates.multiply[HOST] / 1e9, threads, plural(threads));
    if (profile->simulated)
        say(stdout, "    its GPU is simulated, and has no %s rate or link bandwidth", routine);
    else if (profile->has_gpu && rates.multiply[GPU] == 0)
        say(stdout, "    its GPU was not measured, for want of memory");
    else if (profile->has_gpu)
        say(stdout, "    GPU %s %.1f GF/s, link to the GPU %.1f GB/s%s", routine,
            rates.multiply[GPU] / 1e9, rates.link / 1e9,
            profile->gpu_sharers > 1 ? ", shared with other ranks" : "");
}

static void measure_rates(const Rig *rig) {
    // A real GPU needs a while to come down from its burst rate.
    const double seconds = rig->gpu && !rig->profile.simulated ? 2 : 0.2;
    const Group all = rig->job->all;
    const Rates mine =
        lu_calibrate((Devices){.cpu = rig->cpu, .gpu = rig->gpu}, rig->precision, (Rates){0},
                     rig->profile.host_bytes, rig->profile.gpu_budget, seconds);
    Rates *rates = new_array(all.size, sizeof *rates);
    group_gather(all, &mine, rates, sizeof mine);
    int *threads = new_array(all.size, sizeof *threads);
    group_gather(all, &rig->cpu->threads, threads, sizeof *threads);
    if (reports(rig)) {
        say(stdout, "Rates%s:", in_precision(rig).text);
        for (int rank = 0; rank < all.size; rank++)
            print_rates(rank, &rig->job_profile.profiles[rank],
                        is_mixed(rig->precision) ? "GEMM" : "DGEMM", rates[rank], threads[rank]);
        fflush(stdout);
    }
    free(threads);
    free(rates);
}

static ExitStatus wrong_answer(Rig *rig, const Reason *why) {
    if (rig->job->all.rank == 0)
        say(stderr, "hetlin: selftest: %s", why->text);
    return rig->job->status = EXIT_WRONG_ANSWER;
}

static void record_check(const Rig *rig, const Findings *findings, Place place, const char *name,
                         bool passed, int far_bits) {
    if (findings->checks)
        json_array_append_new(findings->checks,
                              json_pack("{ss ss ss sb sb}", "device", place == GPU ? "gpu" : "cpu",
                                        "precision", format_name(rig->precision), "operation", name,
                                        "passed", passed, "far_operands", passed && far_bits > 0));
}

static bool check_device(const Rig *rig, const Findings *findings, Place place, Reason *why) {
    const Group all = rig->job->all;
    const bool absent = place == GPU && !rig->gpu;
    if (reports(rig))
        say(stdout, "%s operations%s:", PLACE_NAMES[place], in_precision(rig).text);
    FarMemory far = selftest_far_open(rig, place);
    Reason left_out;
    bool all_right = true, all_far = true;
    for (int check = 0; check < selftest_check_count() && all_right; check++) {
        if (!selftest_check_applies(check, place, rig->precision))
            continue;
        Reason mistake;
        const char *name = selftest_check_name(check);
        const bool right = absent || (selftest_check(rig, check, place, &mistake) &&
                                      selftest_check_far(rig, check, place, &far, &mistake));
        if (!right)
            refuse(why, "%s operation \"%s\" is wrong%s: %s", PLACE_NAMES[place], name,
                   in_precision(rig).text, mistake.text);
        all_right = group_agree_signed(all, right, why);
        const int mine = absent ? INT32_MAX : selftest_far_bits(rig, check, &far, &left_out);
        const int bits = (int)group_reduce_one(all, REDUCE_MIN, mine);
        all_far &= mine > 0;
        record_check(rig, findings, place, name, all_right, bits);
        if (reports(rig) && all_right && bits > 0)
            say(stdout, "  ok    %s, also with offsets past 2^%d", name, bits);
        else if (reports(rig))
            say(stdout, "  %-6s%s", all_right ? "ok" : "wrong", name);
        fflush(stdout);
    }
    selftest_far_close(&far);
    if (all_right && !group_agree_signed(all, all_far, &left_out) && reports(rig))
        say(stdout, "  offsets past 2^31 were left out where no line names them: %s",
            left_out.text);
    return all_right;
}

static void print_solve(const Rig *rig, const SolveMode *mode, const TestResult *result) {
    char stored[48] = "";
    if (rig->gpu && mode->exceeds_gpu)
        snprintf(stored, sizeof stored, ", %.0f%% stored on the GPU",
                 100 * result->ranks[0].stored_on_gpu);
    say(stdout, "  %-6s%s: N %lld, NB %lld, %dx%d%s, residual %.2g",
        result->status == TEST_PASSED ? "ok" : "wrong", mode->name, (long long)mode->test.n,
        (long long)mode->test.nb, mode->test.p, mode->test.q, stored, result->verdict.residual);
    fflush(stdout);
}

static ExitStatus check_solve(Rig *rig, const Findings *findings, const SolveMode *mode) {
    Trial trial;
    Reason why;
    selftest_solve(rig, mode, &trial);
    const TestStatus status = trial.result.status;
    if (reports(rig) && status != TEST_SKIPPED)
        print_solve(rig, mode, &trial.result);
    // Among the record's tests, other commands would take it for a benchmark.
    if (findings->checks && status != TEST_SKIPPED)
        json_array_append_new(findings->checks,
                              json_pack("{ss ss si si sb}", "solve", mode->name, "precision",
                                        format_name(rig->precision), "p", mode->test.p, "q",
                                        mode->test.q, "passed", status == TEST_PASSED));
    refuse(&why, "the solve \"%s\"%s on the %dx%d grid %s%s", mode->name, in_precision(rig).text,
           mode->test.p, mode->test.q,
           status == TEST_SKIPPED ? "could not start: " : "gave a wrong answer",
           status == TEST_SKIPPED ? trial.result.reason.text : "");
    trial_discard(&trial);
    if (status == TEST_PASSED)
        return EXIT_PASSED;
    return status == TEST_SKIPPED ? reject(rig->job, &why) : wrong_answer(rig, &why);
}

static ExitStatus check_solves(Rig *rig, const Findings *findings) {
    SolveMode modes[MAX_SOLVE_MODES];
    const int count = selftest_solve_modes(rig, modes);
    if (reports(rig))
        say(stdout, "Solves%s:", in_precision(rig).text);
    ExitStatus status = EXIT_PASSED;
    for (int i = 0; i < count && status == EXIT_PASSED; i++)
        status = check_solve(rig, findings, &modes[i]);
    return status;
}

static ExitStatus check_precision(Rig *rig, const Findings *findings, Format precision) {
    Reason why;
    if (!group_agree_signed(rig->job->all, rig_has_precision(rig, precision, &why), &why)) {
        if (reports(rig))
            say(stdout, "%s is not tested: %s", format_name(precision), why.text);
        return EXIT_PASSED;
    }
    rig_use_precision(rig, precision);
    if (!rig_assign_cores(rig, (int)rig->request->host_cores.values[0], &why))
        return reject(rig->job, &why);
    measure_rates(rig);
    if ((rig->pace->capacity.gpu_rate > 0 && !check_device(rig, findings, GPU, &why)) ||
        !check_device(rig, findings, HOST, &why))
        return wrong_answer(rig, &why);
    return check_solves(rig, findings);
}

static bool open_findings(const Rig *rig, Findings *findings, Reason *why) {
    if (rig->job->all.rank > 0)
        return true;
    findings->record = record_open(rig->request, &rig->job_profile, why);
    if (!findings->record)
        return false;
    findings->checks = json_array();
    record_set(findings->record, "checks", json_incref(findings->checks));
    return true;
}

static ExitStatus close_findings(Rig *rig, const Findings *findings, ExitStatus status) {
    json_decref(findings->checks);
    const bool saved = !findings->record || record_close(findings->record);
    return group_agree(rig->job->all, saved, &(Reason){0}) || status != EXIT_PASSED
               ? status
               : EXIT_BAD_INPUT;
}

ExitStatus command_selftest(Rig *rig) {
    const double began = clock_seconds();
    const Request *request = rig->request;
    const IntegerList all = {PRECISION_COUNT, {FP64, FP32, TF32, BF16, FP16}};
    const IntegerList *precisions = request->precision.count > 0 ? &request->precision : &all;
    Findings findings = {0};
    Reason why;
    // The figures are to be those of the kernel that a run would use.
    if (*request->json_path)
        rig_choose_kernel(rig, &(TestCase){.n = 4096, .nb = 256});
    if (!rig_assign_cores(rig, (int)request->host_cores.values[0], &why) ||
        !group_agree(rig->job->all, open_findings(rig, &findings, &why), &why))
        return reject(rig->job, &why);
    if (reports(rig)) {
        print_machine(stdout, &rig->job_profile);
        fflush(stdout);
    }
    if (rig->job->all.rank == 0)
        print_warnings(request, &rig->job_profile);
    // First, while the GPU is cool and has loaded none of cuSOLVER's kernels.
    if (*request->json_path)
        measure_figures(rig, reports(rig) ? stdout : NULL, findings.record);

    ExitStatus status = EXIT_PASSED;
    for (int i = 0; i < precisions->count && status == EXIT_PASSED; i++)
        status = check_precision(rig, &findings, precisions->values[i]);
    if (reports(rig) && status == EXIT_PASSED)
        say(stdout, "The self-test passed in %.1f s.", clock_seconds() - began);
    return close_findings(rig, &findings, status);
}
