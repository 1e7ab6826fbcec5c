// The modelled machine's ranks, and their main threads.
#include "world.h"

enum { STACK_BYTES = 1 << 20 };

void world_open(World *world, const ModelSetup *setup, int p, int q) {
    *world = (World){
        .setup = setup, .rank_count = p * q, .ranks = new_array((int64_t)p * q, sizeof(Rank))};
    for (int index = 0; index < world->rank_count; index++) {
        Rank *rank = &world->ranks[index];
        rank->world = world;
        rank->position = grid_position(index, p, q, false);
        rank_init_devices(rank);
    }
}

void world_close(World *world) {
    for (int index = 0; index < world->rank_count; index++)
        families_clear(&world->ranks[index].loaded);
    free(world->ranks);
}

Devices rank_devices(Rank *rank) {
    return (Devices){&rank->devices[ON_CPU].cpu, &rank->devices[ON_GPU].gpu,
                     &rank->devices[ON_NETWORK].network};
}

// makecontext passes only `int`s.
static void run_main_thread(int high, int low) {
    const uintptr_t address = (uintptr_t)(unsigned)high << 32 | (unsigned)low;
    Rank *rank = (Rank *)address; // NOLINT(performance-no-int-to-ptr)
    rank->world->play(rank, rank->world->context);
    rank->done = true;
    rank->wake_at = INFINITY;
}

static void start_main_thread(Rank *rank, void *stack) {
    rank->awake = true;
    rank->done = false;
    getcontext(&rank->coroutine);
    rank->coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    rank->coroutine.uc_link = &rank->world->event_loop;
    makecontext(&rank->coroutine, (void (*)(void))run_main_thread, 2, (int)((uintptr_t)rank >> 32),
                (int)(uintptr_t)rank);
}

static bool run_to_the_end(World *world, Error *why) {
    for (;;) {
        int resumed = 0, done = 0;
        for (Rank *rank = world->ranks; rank < world->ranks + world->rank_count; rank++) {
            if (rank->awake && !rank->done) {
                swapcontext(&world->event_loop, &rank->coroutine);
                resumed++;
            }
            done += rank->done;
        }
        if (world->broken)
            return fail(why, "%s", world->why.text);
        if (done == world->rank_count)
            return true;
        if (resumed == 0 && !world_advance(world))
            return fail(why, "the ranks wait for each other at %g s", world->now);
    }
}

bool world_run(World *world, void (*play)(Rank *rank, void *context), void *context, Error *why) {
    char *stacks = new_array(world->rank_count, STACK_BYTES);
    world->play = play;
    world->context = context;
    for (int64_t index = 0; index < world->rank_count; index++)
        start_main_thread(&world->ranks[index], stacks + index * STACK_BYTES);
    const bool ended = run_to_the_end(world, why);
    free(stacks);
    return ended;
}

void world_start_timer(World *world) {
    world->timed = true;
    world->now = 0;
    world->serial = 0;
    world->first_uses = 0;
    world->gpu_seconds = (GpuBreakdown){0};
    for (int index = 0; index < world->rank_count; index++)
        world->ranks[index].random = (uint64_t)index + 1;
}
