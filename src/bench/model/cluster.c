// The event loop. It starts the tasks that are ready, shares each resource among those that are
// running, and moves the clock to the next event.
#include "cluster.h"

// The ranks that a message joins.
static int ranks_in_message(ModelRank *rank, const Operation *message, ModelRank **members) {
    const GridPosition at = rank->position;
    if (message->kind == OP_SEND || message->kind == OP_RECEIVE) {
        members[0] = rank;
        members[1] = rank_at(rank->cluster, at.row, message->peer);
        return 2;
    }
    const bool along_row = message->kind == OP_REDUCE;
    const int count = along_row ? at.q : at.p;
    for (int i = 0; i < count; i++)
        members[i] = rank_at(rank->cluster, along_row ? at.row : i, along_row ? i : at.column);
    return count;
}

// The task that another of those ranks has for this message, or NULL if it has not got that far.
static Task *matching_task(ModelRank *member, const ModelRank *rank, const Task *task) {
    const Operation *message = &task->operation;
    const bool received = message->kind == OP_SEND && member != rank;
    Task *match = first_task(&member->devices[ON_NETWORK], received ? QUEUE_RECEIVE : task->queue);
    if (!match || match->started)
        return NULL;
    const bool matches = received ? match->operation.peer == rank->position.column
                                  : match->operation.kind == message->kind;
    return matches ? match : NULL;
}

// Starts the message at the head of this queue, if every rank in it has got that far.
static void start_message(ModelRank *rank, Queue queue) {
    const Task *task = first_task(&rank->devices[ON_NETWORK], queue);
    if (task->operation.kind == OP_RECEIVE)
        return; // its sender starts both
    ModelRank *members[MAX_MODELLED_RANKS];
    Task *ends[MAX_MODELLED_RANKS];
    const int count = ranks_in_message(rank, &task->operation, members);
    for (int i = 0; i < count; i++) {
        ends[i] = matching_task(members[i], rank, task);
        if (!ends[i])
            return;
    }
    for (int i = 0; i < count; i++) {
        if (operation_bytes(&ends[i]->operation) != operation_bytes(&task->operation))
            rank->cluster->broken = !fail(&rank->cluster->why, "the ends of a %s differ in size",
                                          operation_name(task->operation.kind));
        ends[i]->started = true;
        ends[i]->timing.begin = rank->cluster->now;
        ends[i]->partner = ends[(i + 1) % count];
    }
}

// Integers, such as pivots, are really copied, since the solver's next operations depend on them.
static void deliver_integers(const Task *task) {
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
} RunningTasks;

void rank_sleep(ModelRank *rank, double until) {
    rank->awake = false;
    rank->wake_at = until;
    swapcontext(&rank->coroutine, &rank->cluster->event_loop);
}

double cluster_count_operation(Cluster *cluster, const Operation *operation) {
    const Assumptions *assumed = &cluster->setup->assumed;
    if ((double)++cluster->serial != assumed->stalled_operation || !cluster->timed)
        return 0;
    cluster->stalled = operation_name(operation->kind);
    return assumed->stall_seconds;
}

static bool is_working(const Task *task) {
    return task->left.delay <= NO_TIME && task->stall <= NO_TIME && task->left.seconds > NO_TIME;
}

// Stream priorities do not stop running thread blocks, so each of a task's kernels waits for some
// to end. A persistent multiply's blocks end only with it, and share_resources models that.
static double wait_for_blocks(ModelRank *rank, const Task *task) {
    const double wait =
        (double)task->left.kernels * rank->cluster->setup->assumed.gpu_wait_us / 1e6;
    double longest = 0;
    for (Queue queue = 0; queue < QUEUE_COUNT; queue++) {
        const Task *other = first_task(&rank->devices[ON_GPU], queue);
        if (other && other->started && other->operation.kind == OP_GEMM && !other->left.persistent)
            longest = fmax(longest, other->left.seconds);
    }
    return fmin(wait, longest);
}

static void start_ready_tasks(ModelRank *rank) {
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
                task->timing.begin = rank->cluster->now;
            }
        }
}

// Cores go to the queue of higher priority. A copy engine has no priorities, and finishes what it
// has begun.
static int compare_precedence(const void *a, const void *b) {
    const Task *x = *(Task *const *)a, *y = *(Task *const *)b;
    if (x->left.resource != y->left.resource)
        return x->left.resource < y->left.resource ? -1 : 1;
    if (x->left.resource <= GPU_CORES && queue_priority(x->queue) != queue_priority(y->queue))
        return queue_priority(x->queue) - queue_priority(y->queue);
    if (x->timing.begin != y->timing.begin)
        return x->timing.begin < y->timing.begin ? -1 : 1;
    return x->serial < y->serial ? -1 : 1;
}

static RunningTasks running_tasks(ModelRank *rank) {
    RunningTasks running = {0};
    for (DeviceIndex index = 0; index < DEVICE_COUNT; index++)
        for (Queue queue = 0; queue < QUEUE_COUNT; queue++) {
            Task *task = first_task(&rank->devices[index], queue);
            if (task && task->started)
                running.tasks[running.count++] = task;
        }
    qsort(running.tasks, running.count, sizeof(Task *), compare_precedence);
    return running;
}

static double speed_of(const Cluster *cluster, Resource resource) {
    const Assumptions *assumed = &cluster->setup->assumed;
    const double halves_at = resource == GPU_CORES   ? assumed->gpu_halves_at
                             : resource == CPU_CORES ? assumed->cpu_halves_at
                                                     : 0;
    return cluster->timed && halves_at > 0 && cluster->now >= halves_at ? 0.5 : 1;
}

// Gives each working task its part of a resource, in their order of precedence.
static void share_resources(const ModelRank *rank, const RunningTasks *running) {
    double unused[RESOURCE_COUNT] = {1, 1, 1, 1, 1};
    int senders = 0, receivers = 0;
    for (int i = 0; i < running->count; i++) {
        Task *task = running->tasks[i];
        task->held = task->left.persistent && is_working(task) ? task->held : 0;
        unused[task->left.resource] -= task->held;
        senders += is_working(task) && task->left.sends;
        receivers += is_working(task) && task->left.receives;
    }
    for (int i = 0; i < running->count; i++) {
        Task *task = running->tasks[i];
        const TaskCost *left = &task->left;
        if (is_working(task) && left->resource == PORT) {
            task->held = 1.0 / larger(left->sends ? senders : 1, left->receives ? receivers : 1);
        } else if (is_working(task)) {
            const bool yields_to_panel = left->resource == CPU_CORES &&
                                         queue_priority(task->queue) > queue_priority(QUEUE_SWAP);
            const double spare =
                unused[left->resource] - (yields_to_panel ? rank->thread_share : 0);
            const double granted = fmax(fmin(left->demand - task->held, spare), 0);
            unused[left->resource] -= granted;
            task->held += granted;
        }
    }
}

static bool is_stalling(const Task *task) {
    return task->left.delay <= NO_TIME && task->stall > NO_TIME;
}

// Returns the time until the first of the rank's tasks changes its state.
static double set_paces(const ModelRank *rank, const RunningTasks *running) {
    bool held_up[RESOURCE_COUNT] = {0};
    double soonest = INFINITY;
    share_resources(rank, running);
    for (int i = 0; i < running->count; i++)
        held_up[running->tasks[i]->left.resource] |= is_stalling(running->tasks[i]);
    for (int i = 0; i < running->count; i++) {
        Task *task = running->tasks[i];
        const TaskCost *left = &task->left;
        task->pace = held_up[left->resource]
                         ? 0
                         : task->held / left->demand * speed_of(rank->cluster, left->resource);
        if (left->delay > NO_TIME)
            soonest = fmin(soonest, left->delay);
        else if (is_stalling(task))
            soonest = fmin(soonest, task->stall);
        else if (task->pace > 0)
            soonest = fmin(soonest, left->seconds / task->pace);
    }
    return soonest;
}

static double *category_of(GpuBreakdown *seconds, const Task *task) {
    const Operation *operation = &task->operation;
    if (operation->in_update)
        return &seconds->multiply;
    if (operation_flops(operation) == 0)
        return &seconds->moving;
    // The panel is stored by columns. Without pivoting, L21 is solved for as its transpose.
    return operation->target.by_columns ? &seconds->panel : &seconds->solve;
}

static void pass_time(Cluster *cluster, const RunningTasks *running, double seconds) {
    bool update_counted = false;
    for (int i = 0; i < running->count; i++) {
        Task *task = running->tasks[i];
        const bool stalls = is_stalling(task), updates = task->operation.in_update;
        const double used = seconds * (stalls ? 1 : task->held);
        task->stall -= stalls ? seconds : 0;
        task->left.delay -= seconds;
        task->left.seconds -= seconds * task->pace;
        // `busy` is what the real devices report: see Timing.
        if (task->left.resource == CPU_CORES) {
            task->timing.busy += used;
        } else if (!updates || !update_counted) {
            task->timing.busy += seconds;
            update_counted |= updates;
        }
        if (task->left.resource == GPU_CORES && task->pace > 0)
            *category_of(&cluster->gpu_seconds, task) += used;
    }
}

static bool is_finished(const Task *task) {
    const Task *member = task;
    do {
        if (member->left.delay > NO_TIME || member->left.seconds > NO_TIME || is_stalling(member))
            return false;
        member = member->partner;
    } while (member && member != task);
    return true;
}

static bool finish_tasks(ModelRank *rank) {
    bool finished = false;
    for (DeviceIndex index = 0; index < DEVICE_COUNT; index++)
        for (Queue queue = 0; queue < QUEUE_COUNT; queue++) {
            Task *task = first_task(&rank->devices[index], queue);
            if (!task || !task->started || !is_finished(task))
                continue;
            task->timing.end = rank->cluster->now;
            if (task->operation.kind == OP_GETRF)
                invent_pivots(rank, &task->operation);
            deliver_integers(task);
            rank->devices[index].queues[queue].finished++;
            finished = rank->awake = true;
        }
    return finished;
}

// Moves the clock to the next event and wakes the ranks that it concerns. False if there is none.
static bool cluster_advance(Cluster *cluster) {
    RunningTasks running[MAX_MODELLED_RANKS];
    const Assumptions *assumed = &cluster->setup->assumed;
    const double changes[] = {assumed->gpu_halves_at, assumed->cpu_halves_at};
    bool finished = false;
    for (int i = 0; i < cluster->rank_count; i++)
        start_ready_tasks(&cluster->ranks[i]);
    for (int i = 0; i < cluster->rank_count; i++)
        finished |= finish_tasks(&cluster->ranks[i]);
    if (finished)
        return true;

    double seconds = INFINITY;
    for (int i = 0; i < cluster->rank_count; i++) {
        running[i] = running_tasks(&cluster->ranks[i]);
        seconds = fmin(seconds, set_paces(&cluster->ranks[i], &running[i]));
        seconds = fmin(seconds, fmax(cluster->ranks[i].wake_at - cluster->now, 0));
    }
    if (seconds == INFINITY)
        return false;
    for (int i = 0; i < COUNT_OF(changes); i++)
        if (changes[i] > cluster->now)
            seconds = fmin(seconds, changes[i] - cluster->now + NO_TIME);
    for (int i = 0; i < cluster->rank_count; i++) {
        pass_time(cluster, &running[i], seconds);
        cluster->ranks[i].awake = cluster->ranks[i].wake_at - cluster->now <= seconds;
    }
    cluster->now += seconds;
    return true;
}

enum { STACK_BYTES = 1 << 20 };

void cluster_open(Cluster *cluster, const ModelSetup *setup, int p, int q) {
    *cluster = (Cluster){
        .setup = setup, .rank_count = p * q, .ranks = new_array((int64_t)p * q, sizeof(ModelRank))};
    for (int index = 0; index < cluster->rank_count; index++) {
        ModelRank *rank = &cluster->ranks[index];
        rank->cluster = cluster;
        rank->position = grid_position(index, p, q, false);
        rank_init_devices(rank);
    }
}

void cluster_close(Cluster *cluster) {
    for (int index = 0; index < cluster->rank_count; index++)
        families_clear(&cluster->ranks[index].loaded);
    free(cluster->ranks);
}

Devices modelled_devices(ModelRank *rank) {
    return (Devices){&rank->devices[ON_CPU].cpu, &rank->devices[ON_GPU].gpu,
                     &rank->devices[ON_NETWORK].network};
}

// makecontext passes only `int`s, so the rank's address comes in two halves.
static void run_main_thread(int high, int low) {
    const uintptr_t address = (uintptr_t)(unsigned)high << 32 | (unsigned)low;
    ModelRank *rank = (ModelRank *)address; // NOLINT(performance-no-int-to-ptr)
    rank->cluster->main_thread(rank, rank->cluster->context);
    rank->done = true;
    rank->wake_at = INFINITY;
}

static void start_main_thread(ModelRank *rank, void *stack) {
    rank->awake = true;
    rank->done = false;
    getcontext(&rank->coroutine);
    rank->coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    rank->coroutine.uc_link = &rank->cluster->event_loop;
    makecontext(&rank->coroutine, (void (*)(void))run_main_thread, 2, (int)((uintptr_t)rank >> 32),
                (int)(uintptr_t)rank);
}

static bool run_to_the_end(Cluster *cluster, Error *why) {
    for (;;) {
        int resumed = 0, done = 0;
        for (ModelRank *rank = cluster->ranks; rank < cluster->ranks + cluster->rank_count;
             rank++) {
            if (rank->awake && !rank->done) {
                swapcontext(&cluster->event_loop, &rank->coroutine);
                resumed++;
            }
            done += rank->done;
        }
        if (cluster->broken)
            return fail(why, "%s", cluster->why.text);
        if (done == cluster->rank_count)
            return true;
        if (resumed == 0 && !cluster_advance(cluster))
            return fail(why, "the ranks wait for each other at %g s", cluster->now);
    }
}

bool cluster_run(Cluster *cluster, void (*main_thread)(ModelRank *rank, void *context),
                 void *context, Error *why) {
    char *stacks = new_array(cluster->rank_count, STACK_BYTES);
    cluster->main_thread = main_thread;
    cluster->context = context;
    for (int64_t index = 0; index < cluster->rank_count; index++)
        start_main_thread(&cluster->ranks[index], stacks + index * STACK_BYTES);
    const bool ended = run_to_the_end(cluster, why);
    free(stacks);
    return ended;
}

void cluster_start_timer(Cluster *cluster) {
    cluster->timed = true;
    cluster->now = 0;
    cluster->serial = 0;
    cluster->first_uses = 0;
    cluster->gpu_seconds = (GpuBreakdown){0};
    for (int index = 0; index < cluster->rank_count; index++)
        cluster->ranks[index].random = (uint64_t)index + 1;
}
