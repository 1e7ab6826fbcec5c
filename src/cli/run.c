// hetlin run: the sweep, as often as asked.
#include "bench/run/run.h"
#include "commands.h"

static bool has_injected_ranks(const Injections *injections, int ranks, Error *why) {
    for (int i = 0; i < injections->count; i++)
        if (injections->of[i].rank >= ranks)
            return fail(why, "--inject: there is no rank %d; the job has %d, counted from 0",
                        injections->of[i].rank, ranks);
    return true;
}

ExitStatus command_run(RankContext *ctx, CommonOptions options, const RunOptions *run) {
    Job *job = ctx->job;
    SweepRun sweep = {.ctx = ctx, .options = options, .run_options = run};
    Error why = {0};
    if (!sweep_fits_job(options.sweep, options.input->path, job->all.size, &why) ||
        !has_injected_ranks(&run->injections, job->all.size, &why))
        return reject(job, &why);
    ExitStatus opened = open_problem(&sweep, &why);
    if (opened == EXIT_PASSED &&
        !(some_test_can_inject(&sweep, &why) &&
          outputs_open(&sweep.outputs, ctx, options, is_burn_in(options.sweep, run), &why)))
        opened = EXIT_BAD_INPUT;
    if (opened != EXIT_PASSED) {
        checkpoint_close(sweep.checkpoint, false);
        return reject_with(opened, job, &why);
    }
    report_earlier_tests(&sweep);
    const bool finished = run_sweeps(&sweep);
    if (!finished)
        stop_sweep(&sweep);
    const bool written = outputs_close(&sweep.outputs, finished);
    // Results that could not be written out are then still in the checkpoint.
    if (finished && !written)
        flush_results(&sweep);
    checkpoint_close(sweep.checkpoint, finished && written);
    return job->status;
}
