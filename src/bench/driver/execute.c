// A planned test: allocated, timed and checked.
#include "control.h"
#include "record/results.h"

#include <string.h>

// Of the ranks that take part, the first on a node reads its counters, and the first on a GPU that.
static void assign_meters(RankContext *ctx, bool takes_part) {
    const Group node = ctx->job->node;
    struct {
        bool takes_part;
        GpuIdentity gpu;
    } mine = {takes_part, ctx->profile.gpu}, *all = new_array(node.size, sizeof mine);
    group_gather_to_all(node, &mine, all, sizeof mine);
    bool reads_node = true, reads_gpu = ctx->gpu && !ctx->profile.simulated;
    for (int rank = 0; rank < node.rank; rank++) {
        reads_node &= !all[rank].takes_part;
        reads_gpu &= !all[rank].takes_part || strcmp(all[rank].gpu.uuid, mine.gpu.uuid) != 0;
    }
    free(all);
    if (ctx->meter)
        meter_close(ctx->meter);
    ctx->meter =
        takes_part ? meter_open(reads_node, reads_gpu ? mine.gpu.pci_address : NULL) : NULL;
}

static void use_grid(RankContext *ctx, const RankMap *rank_map) {
    Grid *grid = &ctx->grid;
    const GridPosition old = grid->position, new = rank_map->position;
    const bool moved =
        old.p != new.p || old.q != new.q || old.row != new.row || old.column != new.column;
    if (group_reduce_one(ctx->job->all, REDUCE_MAX, moved) == 0)
        return;
    if (grid->all.communicator)
        grid_close(grid);
    *grid = grid_open(ctx->job, rank_map->takes_part, new);
    assign_meters(ctx, rank_map->takes_part);
}

static Strategy strategy_for(const RankContext *ctx, const TestRun *run) {
    return (Strategy){.split = run->local.split,
                      .panel =
                          ctx->known->capacity.gpu_rate > 0 ? run->result.test.panel : PANEL_ON_CPU,
                      .rates = rank_rates(ctx),
                      .reserved = rank_reserve(ctx),
                      .keeps_rates = ctx->options->reproducible};
}

static void rehearse(RankContext *ctx, const TestRun *run, Problem problem) {
    const Strategy strategy = strategy_for(ctx, run);
    problem.first_column = run->checkpoint ? checkpoint_bookmark(run->checkpoint).column : 0;
    generate_tables(&problem);
    lu_rehearse(&problem, &strategy, &ctx->loaded);
}

static void time_solve(RunControl *control) {
    const RankContext *ctx = control->ctx;
    const Problem *problem = control->problem;
    TestRun *run = control->run;
    TestResult *result = &run->result;
    const Strategy strategy = strategy_for(ctx, run);
    // Ranks may have fallen asleep in the first barrier; they leave the second together.
    group_barrier(ctx->grid.all);
    group_barrier(ctx->grid.all);
    watch_begin(&control->watch, ctx, run, problem);
    do
        run->mine.panels = lu_solve(problem, &strategy);
    while (control_repair(control));
    watch_factored(&control->watch, ctx);
    if (is_mixed(ctx->precision) && control->state == RUN_GOING)
        result->refinement = refine_solution(
            problem, &ctx->grid, threshold_for(ctx->options->threshold, ctx->precision));
    watch_end(&control->watch, ctx);
    if (control->state != RUN_GOING) {
        result->gflops = 0;
        result->verdict.residual = NAN;
    }
}

static void judge_refinement(const RankContext *ctx, const Problem *problem, TestResult *result) {
    if (result->status == TEST_FAILED && result->refinement.iterations == MAX_ITERATIONS)
        fail(&result->reason, "GMRES did not converge in %d iterations", MAX_ITERATIONS);
    if (!check_factors(problem, &ctx->grid, &result->refinement, &result->reason))
        result->status = TEST_FAILED;
}

static void judge(const RankContext *ctx, const Problem *problem, TestResult *result,
                  double *answer) {
    const Axis *columns = &problem->layout->columns;
    for (int64_t j = 0;
         answer && problem->layout->rows.me == 0 && j < axis_local(columns, result->test.n); j++)
        answer[axis_global(columns, j)] = storage_solution(problem->storage)[j];
    const double threshold = threshold_for(ctx->options->threshold, ctx->precision);
    result->fingerprint = fingerprint_solution(problem, &ctx->grid);
    result->status = TEST_UNCHECKED;
    if (threshold > 0) {
        result->verdict = verify_solution(problem, &ctx->grid);
        result->status = result->verdict.residual < threshold ? TEST_PASSED : TEST_FAILED;
    }
    if (is_mixed(ctx->precision))
        judge_refinement(ctx, problem, result);
}

// `problem` is NULL on a rank that sits out.
static void run_under_control(const RankContext *ctx, TestRun *run, Problem *problem) {
    TestResult *result = &run->result;
    RunControl control;
    bool ready = control_open(&control, ctx, run, problem, &result->reason);
    if (ready && problem)
        generate_matrix(problem, &ctx->grid);
    ready = ready && control_restore(&control, &result->reason);
    if (ready && problem)
        time_solve(&control);
    else if (ready)
        control_attend(&control);
    control_close(&control);
    if (ready && problem && control.state == RUN_GOING)
        judge(ctx, problem, result, run->answer);
}

// Collective over the grid, or with safe points over the job.
static void solve(RankContext *ctx, TestRun *run, SchedulerObserver observer) {
    TestResult *result = &run->result;
    const Devices devices = {ctx->cpu, ctx->gpu, ctx->grid.network};
    const bool allocated = storage_allocate(&run->storage, devices, &result->reason);
    result->status = TEST_SKIPPED;
    const bool ready = group_agree_signed(has_safe_points(run) ? ctx->job->all : ctx->grid.all,
                                          allocated, &result->reason);
    if (ready && ctx->grid.member) {
        Layout layout = layout_create(result->test.n, result->test.nb, run->rank_map.position,
                                      method_for(ctx->precision));
        Problem problem = {devices, scheduler_open(devices, observer), &layout,
                           .storage = &run->storage};
        if (ctx->gpu)
            rehearse(ctx, run, problem);
        run_under_control(ctx, run, &problem);
        scheduler_close(problem.scheduler);
        layout_destroy(&layout);
    } else if (ready) {
        run_under_control(ctx, run, NULL);
    }
    storage_release(&run->storage, devices);
}

// The BLAS loads each kernel when it is first used, and MPI connects ranks when they first talk. A
// small solve with the same NB has all that happen outside the timer.
static void warm_up(RankContext *ctx, const TestRun *run) {
    const TestCase *test = &run->local;
    if (test->n < SMALLEST_ORDER_TO_PREPARE_FOR || ctx->known->warm_nb == test->nb)
        return;
    ctx->known->warm_nb = test->nb;
    if (!ctx->grid.member)
        return;
    TestRun small = {.local = *test, .rank_map = run->rank_map, .is_warm_up = true};
    small.local.n = smaller(test->n / 4, 8 * test->nb * larger(test->p, test->q));
    small.local.guard = 0;
    small.result.test = small.local;
    const StorageShape shape = rank_storage_shape(ctx, &small.local, run->rank_map.position);
    storage_plan(&small.storage, &shape);
    solve(ctx, &small, (SchedulerObserver){0});
}

// Rank 0 reports, and may have sat out.
static void share_outcome(const RankContext *ctx, TestRun *run) {
    TestResult outcome = run->result;
    group_broadcast(ctx->job->all, &outcome, sizeof outcome, run->rank_map.placement.rank_at[0]);
    outcome.rank_count = run->result.rank_count;
    outcome.lists = run->result.lists;
    outcome.ranks = run->result.ranks;
    run->result = outcome;
}

// Only a comparison with deeper multiplies can tell what a small NB costs.
static void explain(RankContext *ctx, TestRun *run) {
    TestResult *result = &run->result;
    if (is_long_enough_to_judge(result) && ran_in_one_go(result) &&
        2 * result->test.nb < result->usual_nb)
        memcpy(run->mine.deep_rates, rank_deep_rates(ctx).multiply, sizeof run->mine.deep_rates);
    group_gather(ctx->job->all, &run->mine, result->ranks, sizeof run->mine);
    if (ctx->job->all.rank == 0)
        result->losses = explain_losses(ctx->run_settings, &ctx->job_profile, result);
}

void test_run_execute(RankContext *ctx, TestRun *run) {
    use_grid(ctx, &run->rank_map);
    warm_up(ctx, run);
    if (ctx->grid.member || has_safe_points(run))
        solve(ctx, run, ctx->trace ? trace_observer(ctx->trace) : (SchedulerObserver){0});
    share_outcome(ctx, run);
    report_flips(ctx, run);
    explain(ctx, run);
    rank_learn(ctx, run->histories, seconds_in_this_job(&run->result));
    ctx->known->was_dropped = run->mine.sits_out == SITS_TOO_SLOW;
}
