// hetlin selftest: the devices and their rates, each operation, then small solves.
#include "bench/selftest/findings.h"
#include "commands.h"

static bool open_findings(const RankContext *ctx, Findings *findings, Error *why) {
    if (ctx->job->all.rank > 0)
        return true;
    findings->record = record_open(ctx->run_settings, &ctx->job_profile, why);
    if (!findings->record)
        return false;
    findings->checks = json_array();
    record_set(findings->record, "checks", json_incref(findings->checks));
    return true;
}

static ExitStatus close_findings(RankContext *ctx, const Findings *findings, ExitStatus status) {
    json_decref(findings->checks);
    const bool saved = !findings->record || record_close(findings->record);
    return group_agree(ctx->job->all, saved, &(Error){0}) || status != EXIT_PASSED ? status
                                                                                   : EXIT_BAD_INPUT;
}

ExitStatus command_selftest(RankContext *ctx, CommonOptions options) {
    const double began = clock_seconds();
    const Sweep *sweep = options.sweep;
    const int host_cores = sweep->values[0].host_cores, listed = sweep->count[AXIS_PRECISION];
    Findings findings = {0};
    Error why;
    // The figures are to be those of the kernel that a run would use.
    if (*options.outputs->json_path)
        rank_choose_kernel(ctx, &(TestCase){.n = 4096, .nb = 256});
    if (!rank_assign_cores(ctx, host_cores, &why) ||
        !group_agree(ctx->job->all, open_findings(ctx, &findings, &why), &why))
        return reject(ctx->job, &why);
    if (reports(ctx)) {
        print_machine(stdout, &ctx->job_profile);
        fflush(stdout);
    }
    if (ctx->job->all.rank == 0)
        print_warnings(options, &ctx->job_profile);
    // First, while the GPU is cool and has loaded none of cuSOLVER's kernels.
    if (*options.outputs->json_path)
        measure_figures(ctx, reports(ctx) ? stdout : NULL, findings.record);

    ExitStatus status = EXIT_PASSED;
    for (int i = 0; i < (listed > 0 ? listed : PRECISION_COUNT) && status == EXIT_PASSED; i++)
        status = check_precision(ctx, &findings,
                                 listed > 0 ? sweep->values[i].precision : (Format)i, host_cores);
    if (reports(ctx) && status == EXIT_PASSED)
        say(stdout, "The self-test passed in %.1f s.", clock_seconds() - began);
    return close_findings(ctx, &findings, status);
}
