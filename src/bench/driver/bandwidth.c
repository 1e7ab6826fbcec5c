// Measures the memory's bandwidth before a sweep, where the default NB could depend on it.
#include "test_run.h"

// A few threads do not fill the memory's channels. Another machine's topology cannot be measured.
static bool has_large_nodes(const RankContext *ctx) {
    enum { FEWEST_THREADS = 8 };
    const Job *job = ctx->job;
    const int mine = ctx->profile.shares_cores            ? 0
                     : ctx->settings.threads == AUTOMATIC ? ctx->profile.cores
                                                          : ctx->settings.threads;
    const double threads = group_reduce_one(job->node, REDUCE_SUM, mine);
    const bool are_real = group_reduce_one(job->all, REDUCE_MIN, machine_is_here(ctx->machine)) > 0;
    return are_real && group_reduce_one(job->all, REDUCE_MAX, threads) >= FEWEST_THREADS;
}

bool prepare_defaults(RankContext *ctx, const Sweep *sweep, Error *why) {
    if (ctx->options->reproducible || ctx->known->capacity.cpu_flops_per_byte > 0 ||
        !bandwidth_may_decide_nb(ctx, sweep) || !has_large_nodes(ctx))
        return true;
    if (!rank_assign_cores(ctx, test_on_rank(sweep_test(sweep, 0), &ctx->settings).host_cores, why))
        return false;
    rank_measure_memory(ctx);
    return true;
}
