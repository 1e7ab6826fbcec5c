// The event loop. It starts the tasks that are ready, shares each resource among those that are
// running, and moves the clock to the next event.
#include "cluster.h"

#include <math.h>
#include <string.h>

// The ranks that a message joins.
static int parties_to(Rank *rank, const Operation *message, Rank **parties) {
    const GridPosition at = rank->position;
    if (message->kind == OP_SEND || message->kind == OP_RECEIVE) {
        parties[0] = rank;
        parties[1] = rank_at(rank->world, at.row, message->peer);
        return 2;
    }
    const bool along_row = message->kind == OP_REDUCE;
    const int count = along_row ? at.q : at.p;
    for (int i = 0; i < count; i++)
        parties[i] = rank_at(rank->world, along_row ? at.row : i, along_row ? i : at.column);
    return count;
}

// The task with which another party would answer the message, if it has come to it.
static Task *answer_of(Rank *party, const Rank *rank, const Task *task) {
    const Operation *message = &task->operation;
    const bool received = message->kind == OP_SEND && party != rank;
    Task *answer = first_task(&party->devices[ON_NETWORK], received ? QUEUE_RECEIVE : task->queue);
    if (!answer || answer->started)
        return NULL;
    const bool matches = received ? answer->operation.peer == rank->position.column
                                  : answer->operation.kind == message->kind;
    return matches ? answer : NULL;
}

void start_message(Rank *rank, Queue queue) {
    const Task *task = first_task(&rank->devices[ON_NETWORK], queue);
    if (task->operation.kind == OP_RECEIVE)
        return; // its sender starts both
    Rank *parties[MAX_MODELLED_RANKS];
    Task *ends[MAX_MODELLED_RANKS];
    const int count = parties_to(rank, &task->operation, parties);
    for (int i = 0; i < count; i++) {
        ends[i] = answer_of(parties[i], rank, task);
        if (!ends[i])
            return;
    }
    for (int i = 0; i < count; i++) {
        if (operation_bytes(&ends[i]->operation) != operation_bytes(&task->operation))
            rank->world->broken = !fail(&rank->world->why, "the ends of a %s differ in size",
                                        operation_name(task->operation.kind));
        ends[i]->started = true;
        ends[i]->timing.begin = rank->world->now;
        ends[i]->partner = ends[(i + 1) % count];
    }
}

void deliver_integers(const Task *task) {
    const Operation *operation = &task->operation;
    const View target = operation->target;
    if (target.format != INT64 || task->left.receives)
        return;
    if (operation->kind == OP_COPY)
        memcpy(target.data, operation->source.data, view_extent(target) * sizeof(int64_t));
    for (const Task *end = task->partner; end && end != task; end = end->partner)
        memcpy(end->operation.target.data, target.data, view_extent(target) * sizeof(int64_t));
}

enum { MAX_RUNNING = DEVICE_COUNT * QUEUE_COUNT };
static const double NO_TIME = 1e-12;

typedef struct {
    int count;
    Task *tasks[MAX_RUNNING];
} Running;

void rank_sleep(Rank *rank, double until) {
    rank->awake = false;
    rank->wake_at = until;
    swapcontext(&rank->coroutine, &rank->world->event_loop);
}

double world_count(World *world, const Operation *operation) {
    const Assumptions *assumed = &world->setup->assumed;
    if ((double)++world->serial != assumed->stalled_operation || !world->timed)
        return 0;
    world->stalled = operation_name(operation->kind);
    return assumed->stall_seconds;
}

static bool is_working(const Task *task) {
    return task->left.delay <= NO_TIME && task->stall <= NO_TIME && task->left.seconds > NO_TIME;
}

// Priorities do not stop running blocks, so each of a task's kernels waits for some to end. Those
// of a persistent multiply end only with it, which share_resources sees to.
static double wait_for_blocks(Rank *rank, const Task *task) {
    const double wait = (double)task->left.kernels * rank->world->setup->assumed.gpu_wait_us / 1e6;
    double longest = 0;
    for (Queue queue = 0; queue < QUEUE_COUNT; queue++) {
        const Task *other = first_task(&rank->devices[ON_GPU], queue);
        if (other && other->started && other->operation.kind == OP_GEMM && !other->left.persistent)
            longest = fmax(longest, other->left.seconds);
    }
    return fmin(wait, longest);
}

static void start_ready_tasks(Rank *rank) {
    for (DeviceIndex index = 0; index < DEVICE_COUNT; index++)
        for (Queue queue = 0; queue < QUEUE_COUNT; queue++) {
            ModelDevice *device = &rank->devices[index];
            Task *task = first_task(device, queue);
            bool ready = task && !task->started;
            for (Queue other = 0; ready && other < QUEUE_COUNT; other++)
                ready = device->queues[other].finished >= task->after[other];
            if (ready && index == ON_NETWORK) {
                start_message(rank, queue);
            } else if (ready) {
                task->left.delay += wait_for_blocks(rank, task);
                task->started = true;
                task->timing.begin = rank->world->now;
            }
        }
}

// Cores go by priority. A copy engine knows no priorities, and finishes what it has begun.
static int precedence(const void *a, const void *b) {
    const Task *x = *(Task *const *)a, *y = *(Task *const *)b;
    if (x->left.resource != y->left.resource)
        return x->left.resource < y->left.resource ? -1 : 1;
    if (x->left.resource <= GPU_CORES && queue_priority(x->queue) != queue_priority(y->queue))
        return queue_priority(x->queue) - queue_priority(y->queue);
    if (x->timing.begin != y->timing.begin)
        return x->timing.begin < y->timing.begin ? -1 : 1;
    return x->serial < y->serial ? -1 : 1;
}

static Running running_tasks(Rank *rank) {
    Running running = {0};
    for (DeviceIndex index = 0; index < DEVICE_COUNT; index++)
        for (Queue queue = 0; queue < QUEUE_COUNT; queue++) {
            Task *task = first_task(&rank->devices[index], queue);
            if (task && task->started)
                running.tasks[running.count++] = task;
        }
    qsort(running.tasks, running.count, sizeof(Task *), precedence);
    return running;
}

static double speed_of(const World *world, Resource resource) {
    const Assumptions *assumed = &world->setup->assumed;
    const double halves_at = resource == GPU_CORES   ? assumed->gpu_halves_at
                             : resource == CPU_CORES ? assumed->cpu_halves_at
                                                     : 0;
    return world->timed && halves_at > 0 && world->now >= halves_at ? 0.5 : 1;
}

// Gives each working task its part of a resource, in their order of precedence.
static void share_resources(const Rank *rank, const Running *running) {
    double room[RESOURCE_COUNT] = {1, 1, 1, 1, 1};
    int senders = 0, receivers = 0;
    for (int i = 0; i < running->count; i++) {
        Task *task = running->tasks[i];
        task->held = task->left.persistent && is_working(task) ? task->held : 0;
        room[task->left.resource] -= task->held;
        senders += is_working(task) && task->left.sends;
        receivers += is_working(task) && task->left.receives;
    }
    for (int i = 0; i < running->count; i++) {
        Task *task = running->tasks[i];
        const Cost *left = &task->left;
        if (is_working(task) && left->resource == PORT) {
            task->held = 1.0 / larger(left->sends ? senders : 1, left->receives ? receivers : 1);
        } else if (is_working(task)) {
            const bool yields_to_panel = left->resource == CPU_CORES &&
                                         queue_priority(task->queue) > queue_priority(QUEUE_SWAP);
            const double spare = room[left->resource] - (yields_to_panel ? rank->thread_share : 0);
            const double granted = fmax(fmin(left->demand - task->held, spare), 0);
            room[left->resource] -= granted;
            task->held += granted;
        }
    }
}

static bool is_stalling(const Task *task) {
    return task->left.delay <= NO_TIME && task->stall > NO_TIME;
}

// Returns the time until the first of the rank's tasks changes its state.
static double set_paces(const Rank *rank, const Running *running) {
    bool held_up[RESOURCE_COUNT] = {0};
    double soonest = INFINITY;
    share_resources(rank, running);
    for (int i = 0; i < running->count; i++)
        held_up[running->tasks[i]->left.resource] |= is_stalling(running->tasks[i]);
    for (int i = 0; i < running->count; i++) {
        Task *task = running->tasks[i];
        const Cost *left = &task->left;
        task->known = held_up[left->resource]
                          ? 0
                          : task->held / left->demand * speed_of(rank->world, left->resource);
        if (left->delay > NO_TIME)
            soonest = fmin(soonest, left->delay);
        else if (is_stalling(task))
            soonest = fmin(soonest, task->stall);
        else if (task->known > 0)
            soonest = fmin(soonest, left->seconds / task->known);
    }
    return soonest;
}

static double *account_of(GpuBreakdown *seconds, const Task *task) {
    const Operation *operation = &task->operation;
    if (operation->in_update)
        return &seconds->multiply;
    if (operation_flops(operation) == 0)
        return &seconds->moving;
    // The panel is stored by columns. Without pivoting, L21 is solved for as its transpose.
    return operation->target.by_columns ? &seconds->panel : &seconds->solve;
}

static void pass_time(World *world, const Running *running, double seconds) {
    bool update_counted = false;
    for (int i = 0; i < running->count; i++) {
        Task *task = running->tasks[i];
        const bool stalls = is_stalling(task), updates = task->operation.in_update;
        const double used = seconds * (stalls ? 1 : task->held);
        task->stall -= stalls ? seconds : 0;
        task->left.delay -= seconds;
        task->left.seconds -= seconds * task->known;
        // `busy` is what the real devices report: see Timing.
        if (task->left.resource == CPU_CORES) {
            task->timing.busy += used;
        } else if (!updates || !update_counted) {
            task->timing.busy += seconds;
            update_counted |= updates;
        }
        if (task->left.resource == GPU_CORES && task->known > 0)
            *account_of(&world->gpu_seconds, task) += used;
    }
}

static bool is_through(const Task *task) {
    const Task *member = task;
    do {
        if (member->left.delay > NO_TIME || member->left.seconds > NO_TIME || is_stalling(member))
            return false;
        member = member->partner;
    } while (member && member != task);
    return true;
}

static bool finish_tasks(Rank *rank) {
    bool finished = false;
    for (DeviceIndex index = 0; index < DEVICE_COUNT; index++)
        for (Queue queue = 0; queue < QUEUE_COUNT; queue++) {
            Task *task = first_task(&rank->devices[index], queue);
            if (!task || !task->started || !is_through(task))
                continue;
            task->timing.end = rank->world->now;
            if (task->operation.kind == OP_GETRF)
                invent_pivots(rank, &task->operation);
            deliver_integers(task);
            rank->devices[index].queues[queue].finished++;
            finished = rank->awake = true;
        }
    return finished;
}

bool world_advance(World *world) {
    Running running[MAX_MODELLED_RANKS];
    const Assumptions *assumed = &world->setup->assumed;
    const double changes[] = {assumed->gpu_halves_at, assumed->cpu_halves_at};
    bool finished = false;
    for (int i = 0; i < world->rank_count; i++)
        start_ready_tasks(&world->ranks[i]);
    for (int i = 0; i < world->rank_count; i++)
        finished |= finish_tasks(&world->ranks[i]);
    if (finished)
        return true;

    double seconds = INFINITY;
    for (int i = 0; i < world->rank_count; i++) {
        running[i] = running_tasks(&world->ranks[i]);
        seconds = fmin(seconds, set_paces(&world->ranks[i], &running[i]));
        seconds = fmin(seconds, fmax(world->ranks[i].wake_at - world->now, 0));
    }
    if (seconds == INFINITY)
        return false;
    for (int i = 0; i < COUNT_OF(changes); i++)
        if (changes[i] > world->now)
            seconds = fmin(seconds, changes[i] - world->now + NO_TIME);
    for (int i = 0; i < world->rank_count; i++) {
        pass_time(world, &running[i], seconds);
        world->ranks[i].awake = world->ranks[i].wake_at - world->now <= seconds;
    }
    world->now += seconds;
    return true;
}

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

Devices modelled_devices(Rank *rank) {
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
