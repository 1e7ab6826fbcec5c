// The CPU's team: its cores and its kernel, which last until a test needs others.
#include "budget.h"
#include "cores.h"

#include <string.h>

void rank_stop_team(RankContext *ctx) {
    if (ctx->cpu)
        ctx->cpu->device.close(&ctx->cpu->device);
    ctx->cpu = NULL;
}

static void pin_thread(void *context, int thread) {
    const RankContext *ctx = context;
    pin_to(ctx, ctx->roles.compute_spans[thread]);
}

static void place_memory(void *context, void *memory, int64_t bytes) {
    const RankContext *ctx = context;
    machine_place_memory(ctx->machine, &ctx->allotment.cores, memory, bytes);
}

static void trace_work(void *context, int thread, const char *name, Timing timing) {
    trace_thread(((const RankContext *)context)->trace, thread, name, timing);
}

// The main thread then has more to do than compute.
static bool needs_brief_tiles(const RankContext *ctx) {
    return ctx->gpu || ctx->job->all.size > 1;
}

static bool start_team(RankContext *ctx, const CoreRoles *roles, Error *why) {
    if (ctx->cpu && memcmp(roles, &ctx->roles, sizeof *roles) == 0)
        return true;
    rank_stop_team(ctx);
    ctx->roles = *roles;
    if (roles->host.count > 0)
        pin_to(ctx, roles->host_span);
    else
        pin_thread(ctx, 0);
    const CpuSetup setup = {.threads = roles->compute.count,
                            .tiles = !ctx->options->reproducible ? TILES_AS_NEEDED
                                     : needs_brief_tiles(ctx)    ? TILES_ALL_BRIEF
                                                                 : TILES_ALL_LARGE,
                            .main_computes = roles->host.count == 0,
                            .blas = ctx->blas,
                            .kernel = ctx->kernel,
                            .context = ctx,
                            .on_thread_start = pin_thread,
                            .on_allocate = place_memory,
                            .on_work = ctx->trace ? trace_work : NULL};
    ctx->cpu = cpu_open(&setup, why);
    return ctx->cpu != NULL;
}

bool rank_assign_cores(RankContext *ctx, int host_cores, Error *why) {
    // A GPU slower than the cores is not worth one of them.
    const double cores_rate = core_time(&ctx->allotment) * ctx->known->rates.multiply[HOST];
    if (host_cores == AUTOMATIC)
        host_cores = ctx->known->rates.multiply[GPU] > cores_rate;
    CoreRoles roles = {0};
    const bool fills_cores = ctx->settings.threads == AUTOMATIC || ctx->allotment.is_coreless;
    assign_roles(&ctx->allotment, ctx->gpu ? host_cores : 0,
                 fills_cores ? 0 : ctx->settings.threads, &roles);
    return rank_can_hold_team(ctx, roles.compute.count, why) &&
           group_agree_signed(ctx->job->all, start_team(ctx, &roles, why), why);
}

void rank_choose_kernel(RankContext *ctx, const TestCase *test) {
    if (ctx->kernel_settled || ctx->allotment.is_coreless ||
        test->n < SMALLEST_ORDER_TO_PREPARE_FOR)
        return;
    ctx->kernel = ctx->options->reproducible
                      ? cpu_usual_kernel()
                      : cpu_fastest_kernel(ctx->blas, test->n, test->nb, needs_brief_tiles(ctx));
    ctx->kernel_settled = true;
    rank_stop_team(ctx);
}
