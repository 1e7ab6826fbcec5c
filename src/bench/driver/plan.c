// Everything about a test that is settled before it allocates.
#include "bench/rank/context.h"
#include "control.h"
#include "test_run.h"

// As square as the count allows, and wider than tall: pivoting ties a process column together.
static void choose_grid(int ranks, TestCase *test) {
    test->p = 1;
    for (int p = 2; p * p <= ranks; p++)
        if (ranks % p == 0)
            test->p = p;
    test->q = ranks / test->p;
}

static int64_t nb_for_cpus(int64_t local_order) {
    return local_order < 800     ? 64
           : local_order < 2500  ? 96
           : local_order < 4500  ? 144
           : local_order < 14000 ? 192
                                 : 240;
}

// cuBLAS reaches its rate from NB = 1024, but a rank also needs some 16 blocks each way to keep
// the panel in the shade. A GPU that borrows a share f of its tiles hides their transfers from
// NB = f × 4 × rate / link, which is about 4096 f for an H100. But the host solves for U under its
// own columns, and past NB = 2048 the model has the GPU wait for that.
// In a narrow format, reading and writing the result takes an H100 nearly as long as a multiply of
// depth 1024 does. 2048 halves that, and its longer solves cost 1% or 2% from 40 blocks each way.
static int64_t nb_for_gpus(const Capacity *job, const TestCase *test, int64_t local_order) {
    const double borrowed = 1 - job->gpu_bytes / matrix_bytes(test);
    const bool needs_depth = is_narrow(test->precision) && local_order >= 40L * 2048;
    int64_t nb = borrowed > 0.2 || needs_depth ? 2048 : 1024;
    while (nb > 64 && local_order < 16 * nb)
        nb /= 2;
    return nb;
}

static int64_t choose_nb(const Capacity *job, const TestCase *test) {
    const int64_t local_order = test->n / larger(test->p, test->q);
    int64_t nb = job->gpu_rate > 2 * job->cpu_rate ? nb_for_gpus(job, test, local_order)
                                                   : nb_for_cpus(local_order);
    // Two panels, U and the exchanged rows should leave half of a small GPU to the matrix.
    const double buffer_bytes_per_nb = 8.0 * (double)test->n * (2.0 * test->q + 3.0 * test->p);
    while (job->gpu_bytes > 0 && nb > 16 && buffer_bytes_per_nb * (double)nb > job->gpu_bytes / 2)
        nb /= 2;
    return nb;
}

void choose_defaults(const Capacity *capacity, TestCase *test) {
    if (test->p == AUTOMATIC)
        choose_grid(capacity->ranks, test);
    if (test->nb == AUTOMATIC)
        test->nb = choose_nb(capacity, test);
}

RankResult describe_share(const TestCase *test, GridPosition position, const Storage *storage) {
    const LocalSize size = layout_size(test->n, test->nb, position);
    const double rows = (double)size.rows, columns = (double)size.columns;
    const Range on_gpu = storage->stored[GPU];
    return (RankResult){
        .takes_part = true,
        .row = position.row,
        .column = position.column,
        .matrix_share = test->n > 0 ? rows * columns / ((double)test->n * (double)test->n) : 0,
        .stored_on_gpu = (double)range_size(on_gpu) / (double)larger(on_gpu.end, 1),
        .memory_bytes = {storage->bytes[HOST], storage->bytes[GPU]},
    };
}

static void describe_part(const RankContext *ctx, bool chose_grid, TestRun *run) {
    const Balance *balance = &ctx->options->balance;
    const RankMap *rank_map = &run->rank_map;
    const Group all = ctx->job->all;
    RankResult *mine = &run->mine;
    if (rank_map->takes_part)
        *mine = describe_share(&run->local, rank_map->position, &run->storage);
    const double rate = rank_rate_at_split(ctx, run->local.split);
    mine->planned_rate = ctx->known->calibrated && !ctx->allotment.is_coreless ? rate : 0;
    mine->planned_rates = rank_rates(ctx);
    mine->split_is_fixed = ctx->gpu && run->local.split != AUTOMATIC;

    const bool eligible = rank_map->takes_part || chose_grid;
    const double claim = !eligible                        ? 0
                         : balance->kind == BALANCE_OFF   ? 1
                         : balance->kind == BALANCE_GIVEN ? balance->weights[all.rank]
                                                          : rate;
    mine->share_wanted = claim / group_reduce_one(all, REDUCE_SUM, claim);
    // In a grid that is kept, a rank too slow to be dealt a block only passes messages on.
    const bool slow = mine->share_wanted * all.size < 0.5;
    if (!rank_map->takes_part)
        mine->sits_out = eligible && slow ? SITS_TOO_SLOW : SITS_BEYOND_GRID;
    else if (rank_map->placement.weighted && slow && mine->matrix_share == 0)
        mine->sits_out = SITS_TOO_SLOW;

    mine->reserved = rank_reserve(ctx);
    mine->threads = ctx->roles.compute.count;
    snprintf(mine->multiply_kernel, sizeof mine->multiply_kernel, "%s",
             cpu_kernel_name(ctx->kernel));
    mine->host_cores = ctx->roles.host.count;
    mine->cores = usable_cores(&ctx->allotment);
    mine->core_time = core_time(&ctx->allotment);
    mine->cpu_quota = ctx->allotment.quota.cgroup_cpus;
    mine->shares_cores = ctx->allotment.shares_cores;
    const CoreSpan computing = ctx->roles.compute_span;
    mine->compute_cpus = cpu_set_of(ctx->allotment.cores.cpus + computing.first,
                                    mine->cores > 0 ? computing.count : 0);
    mine->host_cpus = cpu_set_of(ctx->roles.host.cpus, ctx->roles.host.count);
}

// With a diagonal of the other entries' magnitudes, that of order 1 is zero, and that of order 2
// has two equal rows but for their scale.
static bool has_solution(const TestCase *test, Error *why) {
    return !is_mixed(test->precision) || test->n == 0 || test->n > 2 ||
           fail(why, "the HPL-MxP matrix of order %lld is singular; take N of 3 or more",
                (long long)test->n);
}

static bool prepare_devices(RankContext *ctx, const TestCase *test, Error *why) {
    rank_divide_cores(ctx, test->p * test->q);
    ctx->job->sits_out = ctx->resources.sits_out;
    if (!ctx->only_plans) {
        rank_choose_kernel(ctx, test);
        if (!rank_assign_cores(ctx, test->host_cores, why))
            return false;
        rank_calibrate(ctx, test->n);
    }
    // The measured rates may have changed whether the GPU deserves a core.
    return rank_assign_cores(ctx, test->host_cores, why);
}

void test_run_plan(RankContext *ctx, TestCase test, TestRun *run) {
    const Group all = ctx->job->all;
    TestResult *result = &run->result;
    rank_use_precision(ctx, test.precision);
    // A short test takes the squarest grid of all the ranks.
    const bool choose_grid = test.p == AUTOMATIC && rank_is_long(ctx, test.n);
    choose_defaults(&ctx->known->capacity, &test);
    *run = (TestRun){.result = {.test = test, .status = TEST_SKIPPED},
                     .local = test_on_rank(test, &ctx->settings)};
    if (!has_solution(&test, &result->reason) ||
        !prepare_devices(ctx, &run->local, &result->reason)) {
        result->fit = FIT_NO;
        return;
    }
    result->fit = fit_in_memory(ctx, choose_grid, run, &result->reason) ? FIT_YES : FIT_NO;
    result->status = result->fit == FIT_YES ? TEST_PLANNED : TEST_SKIPPED;
    result->test.p = run->local.p;
    result->test.q = run->local.q;
    TestCase usual = result->test;
    usual.nb = AUTOMATIC;
    choose_defaults(&ctx->known->capacity, &usual);
    result->usual_nb = usual.nb;
    result->weighted = run->rank_map.placement.weighted;
    result->memory_bytes = (int64_t)group_reduce_one(
        all, REDUCE_SUM, (double)(run->storage.bytes[HOST] + run->storage.bytes[GPU]));
    describe_part(ctx, choose_grid, run);
    result->rank_count = all.rank == 0 ? all.size : 0;
    result->ranks = new_array(result->rank_count, sizeof *result->ranks);
    group_gather(ctx->job->all, &run->mine, run->result.ranks, sizeof run->mine);
    ctx->job->sits_out = !run->rank_map.takes_part;
}

void test_run_discard(TestRun *run) {
    placement_destroy(&run->rank_map.placement);
    free(run->result.ranks);
    arena_free(&run->result.lists.memory);
}

static bool is_possible_here(const RankContext *ctx, const TestRun *run, const Injection *injection,
                             Error *why) {
    const TestCase *test = &run->local;
    if (injection->rank != ctx->job->all.rank)
        return true;
    if (!run->rank_map.takes_part)
        return fail(why, "rank %d sits this test out", injection->rank);
    Layout layout =
        layout_create(test->n, test->nb, run->rank_map.position, method_for(test->precision));
    const bool possible = injection_is_possible(injection, &layout, test->precision, why);
    layout_destroy(&layout);
    return possible;
}

bool test_run_inject(const RankContext *ctx, TestRun *run, const Injection *injections, int count,
                     Error *why) {
    Error cause = {0};
    bool possible = true;
    for (int i = 0; i < count && possible; i++)
        possible = is_possible_here(ctx, run, &injections[i], &cause);
    if (count > 0 && !group_agree(ctx->job->all, possible, &cause))
        return fail(why, "--inject: %s", cause.text);
    run->injector =
        (FaultInjector){.rank = ctx->job->all.rank, .count = count, .injections = injections};
    for (int i = 0; i < count && ctx->job->all.rank == 0; i++)
        add_injection(&run->result, &injections[i], (Flip){0});
    return true;
}

void report_flips(const RankContext *ctx, TestRun *run) {
    FaultInjector *injector = &run->injector;
    for (int i = 0; i < injector->count; i++) {
        group_broadcast(ctx->job->all, &injector->flips[i], sizeof(Flip),
                        injector->injections[i].rank);
        if (ctx->job->all.rank == 0 && injector->flips[i].done)
            add_injection(&run->result, &injector->injections[i], injector->flips[i]);
    }
}
