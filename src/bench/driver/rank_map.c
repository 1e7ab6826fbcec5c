// Gathers what each rank can do, and has rank 0 place them all.
#include "test_run.h"

#include <math.h>

// A calibration is short and its rates scatter; a whole test's do much less.
static const double LEARNED_NOISE = 0.06;

double rank_rate_at_split(const RankContext *ctx, double split) {
    const Rates rates = rank_rates(ctx);
    const double cpu = rates.multiply[HOST], gpu = rates.multiply[GPU];
    return split == AUTOMATIC || !ctx->gpu ? cpu + gpu : fmin(gpu / split, cpu / (1 - split));
}

// A node's ranks divide its memory as they divide its work. One beyond the grid has a rate of 0.
static double room_for(const RankContext *ctx, const TestCase *test, double rate,
                       double node_bytes) {
    const double node_rate = group_reduce_one(ctx->job->node, REDUCE_SUM, rate);
    const double part = rate > 0 ? rate / node_rate : 0;
    const double bytes = fmin(node_bytes * part, rank_process_bytes(ctx)) +
                         (rank_gpu_is_integrated(ctx) ? 0 : (double)ctx->profile.gpu_budget);
    return bytes / ((double)matrix_element_bytes(test->precision) * (double)larger(test->n, 1) *
                    (double)(test->n + 1));
}

static RankCapacity capacity_of(const RankContext *ctx, const TestCase *test, bool eligible,
                                double node_bytes, double thrift) {
    const Balance *balance = &ctx->options->balance;
    RankCapacity capacity = {.room = INFINITY, .host = ctx->node_index};
    if (balance->kind == BALANCE_GIVEN) {
        // Scaled, because a grid is chosen by weighing rates against the time of messages.
        double sum = 0;
        for (int rank = 0; rank < balance->count; rank++)
            sum += balance->weights[rank];
        capacity.rate = balance->weights[ctx->job->all.rank] / sum *
                        (ctx->known->capacity.cpu_rate + ctx->known->capacity.gpu_rate);
    } else {
        capacity.rate = rank_rate_at_split(ctx, test->split);
        capacity.room = thrift * room_for(ctx, test, eligible ? capacity.rate : 0, node_bytes);
    }
    return capacity;
}

// One rank decides, so that no difference in rounding between nodes can split the job.
static void announce(Group all, Placement *placement) {
    Placement decided = *placement;
    group_broadcast(all, &decided, sizeof decided, 0);
    if (all.rank > 0) {
        *placement = placement_plain(decided.p, decided.q, false);
        placement->weighted = decided.weighted;
        placement->overfull = decided.overfull;
    }
    group_broadcast(all, placement->rank_at, (int64_t)sizeof(int) * decided.p * decided.q, 0);
    group_broadcast(all, placement->weights, (int64_t)sizeof(double) * (decided.p + decided.q), 0);
}

RankMap map_ranks(const RankContext *ctx, const TestCase *test, bool choose_grid, double node_bytes,
                  double thrift) {
    const Group all = ctx->job->all;
    RankMap rank_map = {0};
    const bool too_fine = test->n / test->nb > MAX_WEIGHTED_BLOCKS;
    if (ctx->options->balance.kind == BALANCE_OFF || all.size == 1 || too_fine) {
        rank_map.placement = placement_plain(test->p, test->q, test->column_major);
    } else {
        const bool eligible = choose_grid || all.rank < test->p * test->q;
        const RankCapacity mine = capacity_of(ctx, test, eligible, node_bytes, thrift);
        RankCapacity *capacities = new_array(all.rank == 0 ? all.size : 0, sizeof *capacities);
        group_gather(all, &mine, capacities, sizeof mine);
        const bool given = ctx->options->balance.kind == BALANCE_GIVEN;
        const PlacementTask task = {.capacities = capacities,
                                    .ranks = all.size,
                                    .n = test->n,
                                    .nb = test->nb,
                                    .p = choose_grid ? 0 : test->p,
                                    .q = choose_grid ? 0 : test->q,
                                    .column_major = test->column_major,
                                    .noise = given                             ? 0
                                             : ctx->known->learned_seconds > 0 ? LEARNED_NOISE
                                                                               : CALIBRATION_NOISE};
        if (all.rank == 0)
            rank_map.placement = placement_choose(&task);
        announce(all, &rank_map.placement);
        free(capacities);
    }
    rank_map.takes_part = placement_find(&rank_map.placement, all.rank, &rank_map.position);
    return rank_map;
}
