// hetlin run: the sweep, as often as asked.
#include "bench/run/sweep_run.h"
#include "commands.h"

static bool has_injected_ranks(const Request *request, int ranks, Error *why) {
    for (int i = 0; i < request->injection_count; i++)
        if (request->injections[i].rank >= ranks)
            return fail(why, "--inject: there is no rank %d; the job has %d, counted from 0",
                        request->injections[i].rank, ranks);
    return true;
}

ExitStatus command_run(RankContext *ctx, Request *request) {
    Job *job = ctx->job;
    SweepRun sweep = {.ctx = ctx};
    Error why = {0};
    if (!has_enough_ranks(request, job->all.size, &why) ||
        !has_injected_ranks(request, job->all.size, &why))
        return reject(job, &why);
    ExitStatus settled = settle_problem(&sweep, request, &why);
    if (settled == EXIT_PASSED &&
        !(can_inject(ctx, &why) && outputs_open(&sweep.outputs, ctx, &why)))
        settled = EXIT_BAD_INPUT;
    if (settled != EXIT_PASSED) {
        leave_checkpoint(&sweep, false);
        return reject_with(settled, job, &why);
    }
    recall_results(&sweep);
    const bool finished = run_sweeps(&sweep);
    if (!finished)
        stop_sweep(&sweep);
    const bool written = outputs_close(&sweep.outputs, finished);
    // Results that could not be written out are then still in the checkpoint.
    if (finished && !written)
        flush_results(&sweep);
    leave_checkpoint(&sweep, finished && written);
    return job->status;
}
