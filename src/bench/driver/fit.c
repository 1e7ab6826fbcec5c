// Places the ranks on the grid so that a test fits in memory, before anything is allocated.
#include "base/units.h"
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

// cuSOLVER's need may not grow with the panel, so take the most over the sizes that it passes.
static int64_t getrf_workspace_bytes(GpuDevice *gpu, const TestCase *test,
                                     const StorageShape *shape) {
    const bool wanted = test->panel == AUTOMATIC || test->panel == PANEL_ON_GPU;
    if (!gpu || !shape->method.pivots || test->p > 1 || !wanted ||
        shape->rows * shape->nb * matrix_element_bytes(FP64) > shape->gpu_budget)
        return 0;
    int64_t bytes = 0;
    for (int64_t rows = shape->rows; rows >= shape->nb; rows /= 2)
        bytes = larger(bytes, gpu->getrf_workspace_bytes(gpu, rows, shape->nb));
    return bytes;
}

StorageShape storage_shape(Devices devices, int64_t gpu_budget, const Rates *rates,
                           const TestCase *test, GridPosition position) {
    const int64_t nb = effective_nb(test->n, test->nb);
    const LocalSize size = layout_size(test->n, nb, position);
    StorageShape shape = {
        .rows = size.rows,
        .columns = size.columns + size.has_b + (test->guard ? ABFT_COLUMNS : 0),
        .has_checksums = test->guard != 0,
        .method = method_for(test->precision),
        .nb = nb,
        .precision = test->precision,
        .scales = operand_scales(test->precision, test->n),
        .p = position.p,
        .threads = devices.cpu->threads,
        .gpu_budget = gpu_budget,
        .host_part = test->split == AUTOMATIC ? host_part(rates, nb, test->precision) : 0,
    };
    shape.getrf_workspace_bytes = getrf_workspace_bytes(devices.gpu, test, &shape);
    return shape;
}

StorageShape rank_storage_shape(const RankContext *ctx, const TestCase *test,
                                GridPosition position) {
    const Rates rates = rank_rates(ctx);
    return storage_shape((Devices){.cpu = ctx->cpu, .gpu = ctx->gpu}, ctx->profile.gpu_budget,
                         &rates, test, position);
}

double host_need(const Storage *storage, int threads) {
    return (double)storage->bytes[HOST] * (1 + 1.0 / 512) + working_bytes(threads);
}

// What this rank takes of its node's memory. One that sits out has its team too.
static double node_need(const RankContext *ctx, const Storage *storage) {
    enum { SMALLEST_RING = 16 << 20 }; // through which a checkpoint is written
    const int64_t all = storage->bytes[HOST] + storage->bytes[GPU];
    const int64_t ring = ctx->has_checkpoint ? smaller(2 * all, SMALLEST_RING) : 0;
    return host_need(storage, ctx->cpu->threads) +
           (double)(ring + (rank_gpu_is_integrated(ctx) ? storage->bytes[GPU] : 0));
}

static bool fits_under(const RankContext *ctx, const char *limit, int64_t need, double room,
                       Error *why) {
    return (double)need <= fmax(room, 0) ||
           fail(why, "rank %d on %s needs %s of address space, and %s leaves it %s",
                ctx->job->all.rank, ctx->job->host, format_bytes((double)need).text, limit,
                format_bytes(fmax(room, 0)).text);
}

// Collective over the node.
static bool fits_on_host(const RankContext *ctx, const Storage *storage, Room room, Error *why) {
    const double need = group_reduce_one(ctx->job->node, REDUCE_SUM, node_need(ctx, storage));
    if (need > room.node)
        return fail(why, "%s needs %.0f bytes (%s) of memory and has %.0f (%s)", ctx->job->host,
                    need, format_bytes(need).text, room.node, format_bytes(room.node).text);
    return fits_under(ctx, "ulimit -v", storage->bytes[HOST] + storage->bytes[GPU], room.addresses,
                      why) &&
           fits_under(ctx, "ulimit -d", storage->bytes[HOST], room.data, why);
}

static bool fits_as_mapped(const RankContext *ctx, TestRun *run, Room room, Error *why) {
    const Job *job = ctx->job;
    const bool takes_part = run->rank_map.takes_part;
    Storage *storage = &run->storage;
    StorageShape shape = {0};
    if (takes_part)
        shape = rank_storage_shape(ctx, &run->local, run->rank_map.position);
    *storage = (Storage){0};
    bool ok = false;
    // If the host cannot hold it all, even a slow GPU stores what it can.
    for (int attempt = 0; attempt < 2 && !ok; attempt++) {
        if (takes_part)
            storage_plan(storage, &shape);
        ok = group_agree(job->node, fits_on_host(ctx, storage, room, why), why);
        shape.host_part = 0;
    }
    if (ok && storage->bytes[GPU] > shape.gpu_budget)
        ok = fail(why, "rank %d on %s needs %lld bytes of its GPU at this NB and may use %lld",
                  job->all.rank, job->host, (long long)storage->bytes[GPU],
                  (long long)shape.gpu_budget);
    return group_agree(job->all, ok, why);
}

// The weights know each rank's memory, but not its buffers or where whole blocks fall. So if the
// test does not fit, ranks count on a little less, until the roomier ones have taken the excess.
static bool fits(const RankContext *ctx, bool choose_grid, TestRun *run, Room room, Error *why) {
    enum { ATTEMPTS = 16 };
    const bool heeds_memory = ctx->options->balance.kind == BALANCE_AUTO && ctx->job->all.size > 1;
    double thrift = 1;
    for (int attempt = 0; attempt < (heeds_memory ? ATTEMPTS : 1); attempt++) {
        placement_destroy(&run->rank_map.placement);
        run->rank_map = map_ranks(ctx, &run->local, choose_grid, room.node, thrift);
        run->local.p = run->rank_map.placement.p;
        run->local.q = run->rank_map.placement.q;
        if (fits_as_mapped(ctx, run, room, why))
            return true;
        if (run->rank_map.placement.overfull)
            break;
        thrift *= 0.96;
    }
    return false;
}

int64_t largest_order(const RankContext *ctx, TestCase test, double share) {
    const Room room = rank_room_to_size_for(ctx, share);
    int64_t low = 0, high = test.n;
    while (low < high) {
        TestRun run = {.local = test};
        run.local.n = (low + high + 1) / 2;
        choose_defaults(&ctx->known->capacity, &run.local);
        if (fits(ctx, false, &run, room, &(Error){0}))
            low = run.local.n;
        else
            high = run.local.n - 1;
        placement_destroy(&run.rank_map.placement);
    }
    return low;
}

bool fit_in_memory(const RankContext *ctx, bool choose_grid, TestRun *run, Error *why) {
    const TestCase asked = run->local; // a free grid is still that of all the ranks
    Error shortage;
    const Room room = rank_room(ctx);
    if (fits(ctx, choose_grid, run, room, &shortage))
        return true;
    // The fastest grid may need more than this one, for which largest_order finds its N.
    run->local = asked;
    if (choose_grid && fits(ctx, false, run, room, &shortage))
        return true;
    // Free memory drifts, so the advice keeps 1% in hand.
    return fail(why, "N = %lld does not fit: %s; the largest N that fits is %lld",
                (long long)run->local.n, shortage.text, (long long)largest_order(ctx, asked, 0.99));
}
