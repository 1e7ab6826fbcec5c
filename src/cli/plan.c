// hetlin plan: what run would do.
#include "bench/sizing/plan.h"
#include "commands.h"

static ExitStatus prepare(Plan *plan, Request *request, Error *why) {
    RankContext *ctx = plan->ctx;
    const Group all = ctx->job->all;
    if (plan->described && request->precision.count > 1) {
        fail(why, "--machine plans one --precision at a time");
        return EXIT_BAD_INPUT;
    }
    if (!group_agree(
            all, all.rank > 0 || !plan->described || sketch_read(request, &plan->sketch, why), why))
        return EXIT_BAD_INPUT;
    const ExitStatus sized = find_orders(ctx, plan->described ? &plan->sketch : NULL, request, why);
    if (sized != EXIT_PASSED)
        return sized;
    plan->record =
        all.rank == 0 ? record_open(run_settings(request), &ctx->job_profile, why) : NULL;
    return group_agree(all, all.rank > 0 || plan->record, why) ? EXIT_PASSED : EXIT_BAD_INPUT;
}

ExitStatus command_plan(RankContext *ctx, Request *request) {
    const Job *job = ctx->job;
    Plan plan = {.ctx = ctx,
                 .prints = job->all.rank == 0 && strcmp(request->json_path, "-") != 0,
                 .described = plans_other_nodes(request)};
    Error why = {0};
    plan.status = prepare(&plan, request, &why);
    if (plan.status == EXIT_PASSED)
        plan_sweep(&plan);
    else
        reject(job, &why);
    sketch_destroy(&plan.sketch);
    const bool saved = group_agree(job->all, !plan.record || record_close(plan.record), &why);
    return saved || plan.status != EXIT_PASSED ? plan.status : EXIT_BAD_INPUT;
}
