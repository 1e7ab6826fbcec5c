// hetlin selftest: the devices and their rates, each operation, then small solves.
#include "bench/selftest/selftest.h"
#include "commands.h"

static bool open_record(const RankContext *ctx, Recorder **recorder, Error *why) {
    if (ctx->job->all.rank > 0)
        return true;
    *recorder = recorder_open(ctx->run_settings, &ctx->job_profile, why);
    if (*recorder)
        recorder_head(*recorder)->checks.exists = true;
    return *recorder != NULL;
}

static ExitStatus close_record(RankContext *ctx, Recorder *recorder, ExitStatus status) {
    const bool saved = !recorder || recorder_close(recorder);
    return group_agree(ctx->job->all, saved, &(Error){0}) || status != EXIT_PASSED ? status
                                                                                   : EXIT_BAD_INPUT;
}

ExitStatus command_selftest(RankContext *ctx, CommonOptions options) {
    const double began = clock_seconds();
    const Sweep *sweep = options.sweep;
    const int host_cores = sweep->values[0].host_cores, listed = sweep->count[AXIS_PRECISION];
    Recorder *recorder = NULL;
    Error why;
    // The figures are to be those of the kernel that a run would use.
    if (*options.outputs->json_path)
        rank_choose_kernel(ctx, &(TestCase){.n = 4096, .nb = 256});
    if (!rank_assign_cores(ctx, host_cores, &why) ||
        !group_agree(ctx->job->all, open_record(ctx, &recorder, &why), &why))
        return reject(ctx->job, &why);
    if (reports(ctx)) {
        print_machine(stdout, &ctx->job_profile);
        fflush(stdout);
    }
    if (ctx->job->all.rank == 0)
        print_warnings(options, &ctx->job_profile);
    // First, while the GPU is cool and has loaded none of cuSOLVER's kernels.
    if (*options.outputs->json_path)
        measure_figures(ctx, reports(ctx) ? stdout : NULL, recorder);

    ExitStatus status = EXIT_PASSED;
    for (int i = 0; i < (listed > 0 ? listed : PRECISION_COUNT) && status == EXIT_PASSED; i++)
        status = check_precision(ctx, recorder, listed > 0 ? sweep->values[i].precision : (Format)i,
                                 host_cores);
    if (reports(ctx) && status == EXIT_PASSED)
        say(stdout, "The self-test passed in %.1f s.", clock_seconds() - began);
    return close_record(ctx, recorder, status);
}
