// Runs the real solver on every rank of the modelled machine.
#include "bench/driver/test_run.h"
#include "cluster.h"

#include <math.h>

// What one rank's main thread works with.
typedef struct {
    Rank *rank;
    Layout layout;
    Storage storage;
    Problem problem;
    Strategy strategy;
    Trace *trace;
    PanelCounts panels;
} Player;

static Player *player_of(const Rank *rank, void *players) {
    return (Player *)players + (rank - rank->world->ranks);
}

static void choose_reserve(Rank *rank, void *players) {
    Player *player = player_of(rank, players);
    const ModelSetup *setup = rank->world->setup;
    const Format precision = player->storage.precision;
    player->strategy.reserved =
        is_narrow(precision) && setup->forced_reserve != AUTOMATIC
            ? setup->forced_reserve
            : calibrate_reserve(modelled_devices(rank), precision, setup->gpu_budget);
}

static void rehearse(Rank *rank, void *players) {
    const Player *player = player_of(rank, players);
    KernelFamilies rehearsed = {0};
    if (rank->world->setup->assumed.rehearses > 0)
        lu_rehearse(&player->problem, &player->strategy, &rehearsed);
    families_clear(&rehearsed);
}

static void solve(Rank *rank, void *players) {
    Player *player = player_of(rank, players);
    player->panels = lu_solve(&player->problem, &player->strategy);
}

static void plan_rank(Player *player, Rank *rank, const TestCase *test) {
    const ModelSetup *setup = rank->world->setup;
    const Assumptions *assumed = &setup->assumed;
    const Rates rates = {
        .multiply = {[HOST] = assumed_multiply_rate(assumed, HOST, test->precision) * 1e9,
                     [GPU] = assumed_multiply_rate(assumed, GPU, test->precision) * 1e9 *
                             (1 + assumed->calibration_error)},
        .link = assumed->link_gbs * 1e9};
    const StorageShape shape =
        storage_shape(modelled_devices(rank), setup->gpu_budget, &rates, test, rank->position);
    player->rank = rank;
    storage_plan(&player->storage, &shape);
    player->strategy = (Strategy){.split = test->split, .panel = test->panel, .rates = rates};
}

// Roughly. Every rank has its part in each step, and in each pivot's pivot_search if P > 1. A GPU
// that does not store the whole matrix borrows a third of the rest in a mean step, tile by tile.
static double expected_operations(const TestCase *test, const Storage *first_rank) {
    enum { PER_STEP = 40, PER_TILE = 3 };
    const double steps = (double)divide_up(test->n, test->nb);
    const double pivot_searches =
        test->p > 1 && method_for(test->precision).pivots ? (double)test->n / test->q : 0;
    const View on_host = first_rank->matrix.at[HOST];
    const double tiles = (double)on_host.rows * (double)on_host.columns / 3 /
                         (double)larger(first_rank->update.stages[0].at[GPU].columns, 1);
    return test->p * test->q * (steps * (PER_STEP + PER_TILE * tiles) + pivot_searches);
}

static bool is_feasible(const TestCase *test, const Player *players, Error *why) {
    for (int i = 0; i < test->p * test->q; i++) {
        const int64_t need = players[i].storage.bytes[GPU],
                      budget = players[i].rank->world->setup->gpu_budget;
        if (need > budget)
            return fail(why, "a rank needs %lld bytes of its GPU at this NB and may use %lld",
                        (long long)need, (long long)budget);
    }
    const double operations = expected_operations(test, &players[0].storage);
    return operations <= MAX_MODELLED_OPERATIONS ||
           fail(why,
                "it has some %.1e operations, and the model takes up to %.0e; try a smaller N or "
                "a larger NB",
                operations, (double)MAX_MODELLED_OPERATIONS);
}

static void seat(Player *player, const TestCase *test) {
    Rank *rank = player->rank;
    const ModelSetup *setup = rank->world->setup;
    const Devices devices = modelled_devices(rank);
    player->layout = layout_create(test->n, test->nb, rank->position, method_for(test->precision));
    player->trace = setup->trace ? trace_create(0) : NULL;
    Scheduler *scheduler = scheduler_open(devices, player->trace ? trace_observer(player->trace)
                                                                 : (SchedulerObserver){0});
    if (!setup->overlap)
        scheduler_forbid_overlap(scheduler);
    player->problem = (Problem){devices, scheduler, &player->layout, .storage = &player->storage};
}

static void leave(Player *player, int index, TestResult *result) {
    Rank *rank = player->rank;
    RankResult *part = &result->ranks[index];
    *part = describe_share(&result->test, rank->position, &player->storage);
    part->share_wanted = 1.0 / result->rank_count;
    snprintf(part->multiply_kernel, sizeof part->multiply_kernel, "modelled");
    part->threads = player->problem.devices.cpu->threads;
    part->tally = *scheduler_tally(player->problem.scheduler);
    part->panels = player->panels;
    part->reserved = player->strategy.reserved;
    result->memory_bytes += player->storage.bytes[HOST] + player->storage.bytes[GPU];
    if (player->trace) {
        trace_file_add(rank->world->setup->trace, index, "a modelled node", player->trace);
        trace_destroy(player->trace);
    }
    storage_release(&player->storage, player->problem.devices);
    scheduler_close(player->problem.scheduler);
    layout_destroy(&player->layout);
}

static GpuBreakdown break_down(const World *world) {
    const GpuBreakdown seconds = world->gpu_seconds;
    const double all = fmax(world->now, 1e-9) * world->rank_count;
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
    World world;
    world_open(&world, setup, test->p, test->q);
    Player *players = new_array(count, sizeof *players);
    for (int i = 0; i < count; i++)
        plan_rank(&players[i], &world.ranks[i], test);
    if (!is_feasible(test, players, why)) {
        result->status = TEST_SKIPPED;
        free(players);
        world_close(&world);
        return false;
    }
    for (int i = 0; i < count; i++)
        seat(&players[i], test);
    bool ok = world_run(&world, choose_reserve, players, why);
    for (int i = 0; i < count; i++)
        ok = ok && storage_allocate(&players[i].storage, players[i].problem.devices, why);
    ok = ok && world_run(&world, rehearse, players, why);
    world_start_timer(&world);
    ok = ok && world_run(&world, solve, players, why);

    result->status = ok ? TEST_MODELLED : TEST_SKIPPED;
    result->seconds = world.now;
    result->gflops = world.now > 0 ? linpack_flops(test->n) / world.now / 1e9 : 0;
    result->rank_count = count;
    result->ranks = new_array(count, sizeof *result->ranks);
    *findings =
        (ModelFindings){break_down(&world), (int64_t)world.serial, world.first_uses, world.stalled};
    for (int i = 0; i < count; i++)
        leave(&players[i], i, result);
    free(players);
    world_close(&world);
    return ok;
}
