// How much memory a rank may count on, of its node and of its GPU.
#include "context.h"

#include <malloc.h>

// Free memory drifts, and a reproducible run's layout must not, so it keeps only 6 leading bits.
static double coarsened(const RankContext *ctx, double bytes) {
    const double unit = exp2(floor(log2(fmax(bytes, 1))) - 5);
    return ctx->options->reproducible ? floor(bytes / unit) * unit : bytes;
}

static int64_t part_of_gpu(const RankContext *ctx) {
    return ctx->profile.gpu.memory_bytes / ctx->team.allotment.gpu_sharers;
}

// An integrated GPU's margin comes out of the host's memory.
static double free_on_node(const RankContext *ctx) {
    const Group node = ctx->job->node;
    const int64_t available = host_memory_available("", ctx->profile.gpu.memory_kind);
    const int64_t margin = rank_gpu_is_integrated(ctx) ? gpu_margin(part_of_gpu(ctx)) : 0;
    const double least = group_reduce_one(node, REDUCE_MIN, (double)available);
    return fmax(least - group_reduce_one(node, REDUCE_SUM, (double)margin), 0);
}

double working_bytes(int threads) {
    enum { PER_RANK = 8 << 20, PER_THREAD = 16 << 20 };
    return PER_RANK + (double)threads * PER_THREAD;
}

// The address space that a rank may still map once its threads have started: the kernels' buffers,
// a checkpoint's ring and thread, and MPI's segment for each other rank of the node.
static double addresses_to_come(const RankContext *ctx) {
    enum { PER_RANK = 32 << 20, PER_THREAD = 8 << 20, PER_NEIGHBOUR = 8 << 20 };
    return PER_RANK + (double)(ctx->team.cpu ? ctx->team.cpu->threads : 0) * PER_THREAD +
           (double)(ctx->job->node.size - 1) * PER_NEIGHBOUR;
}

static double less_addresses_to_come(const RankContext *ctx, int64_t limit) {
    return limit == INT64_MAX ? INFINITY
                              : coarsened(ctx, fmax((double)limit - addresses_to_come(ctx), 0));
}

double rank_process_bytes(const RankContext *ctx) {
    const ProcessRoom own = process_room();
    return less_addresses_to_come(ctx, smaller(own.addresses, own.data));
}

static double within_limits(const RankContext *ctx, double free_bytes) {
    const Group node = ctx->job->node;
    const double by_process = group_reduce_one(node, REDUCE_MIN, rank_process_bytes(ctx));
    return fmin(coarsened(ctx, free_bytes), node.size * by_process);
}

double rank_node_bytes(const RankContext *ctx) {
    return within_limits(ctx, free_on_node(ctx));
}

// Free memory falls as the ranks touch their working bytes, but a test's need includes those. So
// that they do not count twice, they are added back, up to what was free as the job began.
static double limit_on_node(const RankContext *ctx, int threads) {
    const double grown =
        (double)larger(process_resident_bytes() - ctx->memory.first_resident_bytes, 0);
    const double in_use =
        group_reduce_one(ctx->job->node, REDUCE_SUM, fmin(grown, working_bytes(threads)));
    const double now = free_on_node(ctx);
    return coarsened(ctx, fmax(now, fmin(now + in_use, ctx->memory.first_free_bytes)));
}

MemoryLimits rank_memory_limits(const RankContext *ctx) {
    const ProcessRoom own = process_room();
    return (MemoryLimits){limit_on_node(ctx, ctx->team.cpu->threads),
                          less_addresses_to_come(ctx, own.addresses),
                          less_addresses_to_come(ctx, own.data)};
}

// rank_memory_limits will subtract addresses_to_come again when the test begins, even if they have
// been mapped by then. So they are subtracted twice here.
MemoryLimits rank_limits_for_sizing(const RankContext *ctx, double share) {
    const MemoryLimits limit = rank_memory_limits(ctx);
    const double taken = addresses_to_come(ctx);
    return (MemoryLimits){share * limit.node, share * (limit.addresses - taken),
                          share * (limit.data - taken)};
}

bool rank_can_hold_team(const RankContext *ctx, int threads, Error *why) {
    const Job *job = ctx->job;
    if (group_reduce_one(job->all, REDUCE_MAX,
                         !ctx->team.cpu || threads > ctx->team.cpu->threads) == 0)
        return true;
    const double copies = (double)blas_bytes_to_copy(ctx->blas, threads);
    double sums[] = {working_bytes(threads) + copies, threads, copies};
    group_reduce(job->node, REDUCE_SUM, sums, COUNT_OF(sums));
    const double need = sums[0], limit = limit_on_node(ctx, threads);
    return group_agree(
        job->all,
        need <= limit ||
            fail(why,
                 "%s needs %s of memory for %.0f thread%s%s, before any matrix, and has %s; "
                 "lower --threads, or start fewer ranks",
                 job->host, format_bytes(need).text, sums[1], plural((int64_t)sums[1]),
                 sums[2] > 0 ? " and their copies of the BLAS" : "", format_bytes(limit).text),
        why);
}

// CUDA's count of free memory leaves out page cache. On an integrated GPU that may be most of the
// memory, so the kernel's count, `part_of_node`, takes its place.
static double fair_gpu_bytes(const RankContext *ctx, double part_of_node) {
    if (rank_gpu_is_integrated(ctx))
        return fmin(part_of_node, (double)(part_of_gpu(ctx) - gpu_margin(part_of_gpu(ctx))));
    const int sharers = ctx->team.allotment.gpu_sharers;
    const int64_t cache = gpu_reclaimable_cache("", &ctx->profile.gpu) / sharers;
    return (double)(ctx->gpu->free_bytes(ctx->gpu, sharers) + cache);
}

void rank_budget_memory(RankContext *ctx) {
    const Group node = ctx->job->node;
    // glibc would reserve 64 MiB of addresses for each thread's own heap.
    if (process_room().addresses < INT64_MAX)
        mallopt(M_ARENA_MAX, 1);
    ctx->memory.first_resident_bytes = process_resident_bytes();
    ctx->memory.first_free_bytes = free_on_node(ctx);
    const double node_bytes = within_limits(ctx, ctx->memory.first_free_bytes);
    const double integrated = group_reduce_one(node, REDUCE_SUM, rank_gpu_is_integrated(ctx));
    ctx->profile.host_bytes = (int64_t)node_bytes / node.size;
    if (!ctx->gpu)
        return;
    const double fair = coarsened(ctx, fair_gpu_bytes(ctx, node_bytes / fmax(integrated, 1)));
    const int64_t asked = ctx->settings.gpu_memory;
    ctx->profile.gpu_budget =
        larger(smaller(asked == AUTOMATIC ? INT64_MAX : asked, (int64_t)fair), 1);
}
