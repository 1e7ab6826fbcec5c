#include "sizing.h"

// A node's ranks divide its memory as they divide its work.
Sketch sketch_of_job(const RankContext *ctx, int ranks) {
    const Job *job = ctx->job;
    const double rate = job->all.rank < ranks ? rank_rate_at_split(ctx, AUTOMATIC) : 0;
    const double node_rate = group_reduce_one(job->node, REDUCE_SUM, rate),
                 bytes = rank_node_bytes(ctx);
    const double gpu_bytes = (double)ctx->profile.gpu_budget;
    const Means mine = {.rates = rank_rates(ctx),
                        .threads = ctx->roles.compute.count,
                        .host_bytes = rate > 0 ? bytes * rate / node_rate : 0,
                        .gpu_bytes = gpu_bytes,
                        .shared_bytes = rank_gpu_is_integrated(ctx) ? gpu_bytes : 0};
    Sketch sketch = {.count = job->all.rank == 0 ? (int)smaller(ranks, job->all.size) : 0};
    sketch.ranks = new_array(job->all.rank == 0 ? job->all.size : 0, sizeof mine);
    group_gather(job->all, &mine, sketch.ranks, sizeof mine);
    return sketch;
}

void sketch_destroy(Sketch *sketch) {
    free(sketch->ranks);
}
