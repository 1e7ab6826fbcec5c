// Runs the real solver on every rank of the modelled machine.
#include "bench/driver/test_run.h"
#include "cluster.h"

// What one rank's main thread works with.
typedef struct {
    ModelRank *rank;
    Layout layout;
    Storage storage;
    Problem problem;
    Strategy strategy;
    Trace *trace;
    PanelCounts panels;
} RankSolve;

static RankSolve *solve_of(const ModelRank *rank, void *solves) {
    return (RankSolve *)solves + (rank - rank->cluster->ranks);
}

static void choose_reserve(ModelRank *rank, void *solves) {
    RankSolve *solve = solve_of(rank, solves);
    const ModelSetup *setup = rank->cluster->setup;
    const Format precision = solve->storage.precision;
    solve->strategy.reserved =
        is_narrow(precision) && setup->forced_reserve != AUTOMATIC
            ? setup->forced_reserve
            : calibrate_reserve(modelled_devices(rank), precision, setup->gpu_budget);
}

static void rehearse(ModelRank *rank, void *solves) {
    const RankSolve *solve = solve_of(rank, solves);
    KernelFamilies rehearsed = {0};
    if (rank->cluster->setup->assumed.rehearses > 0)
        lu_rehearse(&solve->problem, &solve->strategy, &rehearsed);
    families_clear(&rehearsed);
}

static void factor(ModelRank *rank, void *solves) {
    RankSolve *solve = solve_of(rank, solves);
    solve->panels = lu_solve(&solve->problem, &solve->strategy);
}

static void plan_rank(RankSolve *solve, ModelRank *rank, const TestCase *test) {
    const ModelSetup *setup = rank->cluster->setup;
    const Assumptions *assumed = &setup->assumed;
    const Rates rates = {
        .multiply = {[HOST] = assumed_multiply_rate(assumed, HOST, test->precision) * 1e9,
                     [GPU] = assumed_multiply_rate(assumed, GPU, test->precision) * 1e9 *
                             (1 + assumed->calibration_error)},
        .link = assumed->link_gbs * 1e9};
    const StorageShape shape =
        storage_shape(modelled_devices(rank), setup->gpu_budget, &rates, test, rank->position);
    solve->rank = rank;
    storage_plan(&solve->storage, &shape);
    solve->strategy = (Strategy){.split = test->split, .panel = test->panel, .rates = rates};
}

// A rough count. Every rank has its part in each step, and in each pivot search if P > 1. A GPU
// that does not store the whole matrix borrows a third of the rest in a mean step, tile by tile.
static double expected_operations(const TestCase *test, const Storage *first_rank) {
    enum { PER_STEP = 40, PER_TILE = 3 };
    const double steps = (double)divide_up(test->n, test->nb);
    const double searches =
        test->p > 1 && method_for(test->precision).pivots ? (double)test->n / test->q : 0;
    const View on_host = first_rank->matrix.at[HOST];
    const double tiles = (double)on_host.rows * (double)on_host.columns / 3 /
                         (double)larger(first_rank->update.stages[0].at[GPU].columns, 1);
    return test->p * test->q * (steps * (PER_STEP + PER_TILE * tiles) + searches);
}

static bool is_feasible(const TestCase *test, const RankSolve *solves, Error *why) {
    for (int i = 0; i < test->p * test->q; i++) {
        const int64_t need = solves[i].storage.bytes[GPU],
                      budget = solves[i].rank->cluster->setup->gpu_budget;
        if (need > budget)
            return fail(why, "a rank needs %lld bytes of its GPU at this NB and may use %lld",
                        (long long)need, (long long)budget);
    }
    const double operations = expected_operations(test, &solves[0].storage);
    return operations <= MAX_MODELLED_OPERATIONS ||
           fail(why,
                "it has some %.1e operations, and the model takes up to %.0e; try a smaller N or "
                "a larger NB",
                operations, (double)MAX_MODELLED_OPERATIONS);
}

static void open_rank(RankSolve *solve, const TestCase *test) {
    ModelRank *rank = solve->rank;
    const ModelSetup *setup = rank->cluster->setup;
    const Devices devices = modelled_devices(rank);
    solve->layout = layout_create(test->n, test->nb, rank->position, method_for(test->precision));
    solve->trace = setup->trace ? trace_create(0) : NULL;
    Scheduler *scheduler = scheduler_open(devices, solve->trace ? trace_observer(solve->trace)
                                                                : (SchedulerObserver){0});
    if (!setup->overlap)
        scheduler_forbid_overlap(scheduler);
    solve->problem = (Problem){devices, scheduler, &solve->layout, .storage = &solve->storage};
}

static void close_rank(RankSolve *solve, int index, TestResult *result) {
    ModelRank *rank = solve->rank;
    RankResult *part = &result->ranks[index];
    *part = describe_share(&result->test, rank->position, &solve->storage);
    part->share_wanted = 1.0 / result->rank_count;
    snprintf(part->multiply_kernel, sizeof part->multiply_kernel, "modelled");
    part->threads = solve->problem.devices.cpu->threads;
    part->tally = *scheduler_tally(solve->problem.scheduler);
    part->panels = solve->panels;
    part->reserved = solve->strategy.reserved;
    result->memory_bytes += solve->storage.bytes[HOST] + solve->storage.bytes[GPU];
    if (solve->trace) {
        trace_file_add(rank->cluster->setup->trace, index, "a modelled node", solve->trace);
        trace_destroy(solve->trace);
    }
    storage_release(&solve->storage, solve->problem.devices);
    scheduler_close(solve->problem.scheduler);
    layout_destroy(&solve->layout);
}

static GpuBreakdown break_down(const Cluster *cluster) {
    const GpuBreakdown seconds = cluster->gpu_seconds;
    const double all = fmax(cluster->now, 1e-9) * cluster->rank_count;
    GpuBreakdown shares = {.multiply = seconds.multiply / all,
                           .solve = seconds.solve / all,
                           .panel = seconds.panel / all,
                           .moving = seconds.moving / all};
    shares.idle = 1 - shares.multiply - shares.solve - shares.panel - shares.moving;
    return shares;
}

bool model_run(const ModelSetup *setup, TestResult *result, ModelFindings *findings, Error *why) {
    const TestCase *test = &result->test;
    const int count = test->p * test->q;
    Cluster cluster;
    cluster_open(&cluster, setup, test->p, test->q);
    RankSolve *solves = new_array(count, sizeof *solves);
    for (int i = 0; i < count; i++)
        plan_rank(&solves[i], &cluster.ranks[i], test);
    if (!is_feasible(test, solves, why)) {
        result->status = TEST_SKIPPED;
        free(solves);
        cluster_close(&cluster);
        return false;
    }
    for (int i = 0; i < count; i++)
        open_rank(&solves[i], test);
    bool ok = cluster_run(&cluster, choose_reserve, solves, why);
    for (int i = 0; i < count; i++)
        ok = ok && storage_allocate(&solves[i].storage, solves[i].problem.devices, why);
    ok = ok && cluster_run(&cluster, rehearse, solves, why);
    cluster_start_timer(&cluster);
    ok = ok && cluster_run(&cluster, factor, solves, why);

    result->status = ok ? TEST_MODELLED : TEST_SKIPPED;
    result->seconds = cluster.now;
    result->gflops = cluster.now > 0 ? linpack_flops(test->n) / cluster.now / 1e9 : 0;
    result->rank_count = count;
    result->ranks = new_array(count, sizeof *result->ranks);
    *findings = (ModelFindings){break_down(&cluster), (int64_t)cluster.serial, cluster.first_uses,
                                cluster.stalled};
    for (int i = 0; i < count; i++)
        close_rank(&solves[i], i, result);
    free(solves);
    cluster_close(&cluster);
    return ok;
}
