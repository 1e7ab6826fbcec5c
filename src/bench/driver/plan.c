// Everything about a test that is settled before it allocates.
#include "test_run.h"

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
