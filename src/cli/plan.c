// hetlin plan: what run would do.
#include "bench/sizing/plan.h"
#include "commands.h"

static ExitStatus prepare(Plan *plan, Error *why) {
    RankContext *ctx = plan->ctx;
    const CommonOptions options = plan->options;
    const Group all = ctx->job->all;
    if (plan->described && options.sweep->count[AXIS_PRECISION] > 1) {
        fail(why, "--machine plans one --precision at a time");
        return EXIT_BAD_INPUT;
    }
    if (!group_agree(
            all,
            all.rank > 0 || !plan->described ||
                sketch_read(plan->machine_path, options.job, options.sweep, &plan->sketch, why),
            why))
        return EXIT_BAD_INPUT;
    const ExitStatus sized = find_orders(ctx, plan->described ? &plan->sketch : NULL, options.sweep,
                                         SIZING_BUDGET_SECONDS, why);
    if (sized != EXIT_PASSED)
        return sized;
    plan->recorder =
        all.rank == 0 ? recorder_open(run_settings(options.request), &ctx->job_profile, why) : NULL;
    return group_agree(all, all.rank > 0 || plan->recorder, why) ? EXIT_PASSED : EXIT_BAD_INPUT;
}

ExitStatus command_plan(RankContext *ctx, CommonOptions options, const char *machine_path) {
    const Job *job = ctx->job;
    Plan plan = {.ctx = ctx,
                 .options = options,
                 .machine_path = machine_path,
                 .prints = job->all.rank == 0 && !record_replaces_report(options.outputs),
                 .described = ctx->plans_other_nodes};
    Error why = {0};
    plan.status = prepare(&plan, &why);
    if (plan.status == EXIT_PASSED)
        plan_sweep(&plan);
    else
        reject(job, &why);
    sketch_destroy(&plan.sketch);
    const bool saved = group_agree(job->all, !plan.recorder || recorder_close(plan.recorder), &why);
    return saved || plan.status != EXIT_PASSED ? plan.status : EXIT_BAD_INPUT;
}
