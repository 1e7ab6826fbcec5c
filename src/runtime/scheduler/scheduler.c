#include "hetlin/relax.h"
#include "state.h"

const char *phase_name(Phase phase) {
    static const char *const names[PHASE_COUNT] = {"panel",      "broadcast", "swap",
                                                   "solve",      "multiply",  "borrow",
                                                   "back_solve", "refine",    "setup"};
    return names[phase];
}

Scheduler *scheduler_open(Devices devices, SchedulerObserver observer) {
    Scheduler *scheduler = new_array(1, sizeof *scheduler);
    scheduler->devices = devices;
    scheduler->device[ON_CPU] = &devices.cpu->device;
    scheduler->device[ON_GPU] = devices.gpu ? &devices.gpu->device : NULL;
    scheduler->device[ON_NETWORK] = devices.network ? &devices.network->device : NULL;
    scheduler->observer = observer;
    return scheduler;
}

void scheduler_close(Scheduler *scheduler) {
    free(scheduler);
}

void scheduler_forbid_overlap(Scheduler *scheduler) {
    scheduler->one_at_a_time = true;
}

const Tally *scheduler_tally(const Scheduler *scheduler) {
    return &scheduler->tally;
}

double scheduler_held_seconds(const Scheduler *scheduler) {
    return scheduler->held_seconds;
}

static void account(Scheduler *scheduler, DeviceIndex device, Queue queue,
                    const QueuedOperation *entry, Timing timing) {
    Effort *effort = &scheduler->tally.of[device][entry->phase];
    effort->seconds += timing.busy;
    effort->flops += operation_flops(&entry->operation);
    effort->bytes += (double)operation_bytes(&entry->operation);
    time_use_note_finished(scheduler, device, entry, timing);
    if (scheduler->observer.finished)
        scheduler->observer.finished(scheduler->observer.context, device, queue, entry->phase,
                                     &entry->operation, timing);
}

// Nothing can follow cuSOLVER's getrf on the GPU until it has finished, so it is the newest.
static bool getrf_is_in_flight(const QueueState *state) {
    return state->finished < state->started &&
           is_cusolver_getrf(&state->entries[(state->started - 1) % BACKLOG].operation);
}

// When a call to this device began, if it may have to wait for cuSOLVER; otherwise NaN.
static double begin_call(const Scheduler *scheduler, DeviceIndex index) {
    CpuDevice *cpu = scheduler->devices.cpu;
    const bool may_wait =
        index == ON_GPU && getrf_is_in_flight(&scheduler->queues[ON_GPU][QUEUE_PANEL]);
    return may_wait ? cpu->now(cpu) : NAN;
}

// A call that does not wait takes microseconds.
static void end_call(Scheduler *scheduler, double began) {
    const double shortest_wait = 100e-6;
    CpuDevice *cpu = scheduler->devices.cpu;
    const double seconds = isnan(began) ? 0 : cpu->now(cpu) - began;
    scheduler->held_seconds += seconds > shortest_wait ? seconds : 0;
}

static bool collect_finished(Scheduler *scheduler, DeviceIndex index, Queue queue) {
    Device *device = scheduler->device[index];
    QueueState *state = &scheduler->queues[index][queue];
    const uint32_t before = state->finished;
    const double began = before < state->started ? begin_call(scheduler, index) : NAN;
    Timing timing;
    while (state->finished < state->started && device->collect(device, queue, &timing))
        account(scheduler, index, queue, &state->entries[state->finished++ % BACKLOG], timing);
    end_call(scheduler, began);
    return state->finished != before;
}

// A device can itself wait for what has been started on it, but for such a getrf. Anything else
// must have finished.
static bool can_start(const Scheduler *scheduler, DeviceIndex index, const Event *after) {
    for (DeviceIndex other = 0; other < DEVICE_COUNT; other++) {
        const bool device_waits = other == index && scheduler->device[index]->order;
        for (Queue queue = 0; queue < QUEUE_COUNT; queue++) {
            const QueueState *state = &scheduler->queues[other][queue];
            const uint32_t awaitable =
                device_waits ? state->started - getrf_is_in_flight(state) : state->finished;
            if (after->counts[other][queue] > awaitable)
                return false;
        }
    }
    return true;
}

static void start(Scheduler *scheduler, DeviceIndex index, Queue queue,
                  const QueuedOperation *entry) {
    Device *device = scheduler->device[index];
    const double began = begin_call(scheduler, index);
    for (Queue other = 0; other < QUEUE_COUNT; other++) {
        const int64_t unfinished =
            (int64_t)entry->after.counts[index][other] - scheduler->queues[index][other].finished;
        if (other != queue && unfinished > 0)
            device->order(device, queue, other, (int)unfinished - 1);
    }
    device->submit(device, queue, &entry->operation);
    end_call(scheduler, began);
}

static bool start_ready(Scheduler *scheduler, DeviceIndex index, Queue queue) {
    QueueState *state = &scheduler->queues[index][queue];
    const uint32_t before = state->started;
    while (state->started < state->appended && state->started - state->finished < QUEUE_DEPTH) {
        const QueuedOperation *entry = &state->entries[state->started % BACKLOG];
        if (getrf_is_in_flight(state) || !can_start(scheduler, index, &entry->after))
            break;
        start(scheduler, index, queue, entry);
        state->started++;
    }
    return state->started != before;
}

// Neither the CPU nor the GPU is given work that waits for a message. But while the CPU's threads
// factor a panel, its other work may wait for them, and they for other ranks' pivots.
static Activity what_is_awaited(const Scheduler *scheduler) {
    Activity awaited = WAITS_FOR_RANKS;
    for (DeviceIndex index = scheduler->factoring ? ON_GPU : ON_CPU; index <= ON_GPU; index++)
        for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
            if (scheduler->queues[index][queue].finished < scheduler->queues[index][queue].started)
                awaited = index == ON_GPU ? WAITS_FOR_GPU : WAITS_FOR_CPU;
    return awaited;
}

// Returns whether anything moved.
static bool advance(Scheduler *scheduler) {
    bool moved = false;
    for (DeviceIndex index = 0; index < DEVICE_COUNT; index++)
        for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
            moved |= collect_finished(scheduler, index, queue);
    for (DeviceIndex index = 0; index < DEVICE_COUNT; index++)
        for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
            moved |= start_ready(scheduler, index, queue);
    if (moved)
        time_use_note_change(scheduler);
    if (moved || ++scheduler->idle_polls % POLLS_PER_NOTE == 0)
        watch_note(scheduler->devices.cpu->watch,
                   moved ? MADE_PROGRESS : what_is_awaited(scheduler));
    return moved;
}

static void advance_fully(void *scheduler) {
    while (advance(scheduler)) {
    }
}

ProgressHook scheduler_poll_hook(Scheduler *scheduler) {
    return (ProgressHook){.context = scheduler, .run = advance_fully};
}

static void work_briefly(void *context) {
    Scheduler *scheduler = context;
    if (!advance(scheduler))
        scheduler->devices.cpu->compute_tile(scheduler->devices.cpu, true);
}

ProgressHook scheduler_work_hook(Scheduler *scheduler) {
    return (ProgressHook){.context = scheduler, .run = work_briefly};
}

// Messages move, and the GPU gets work, only when the main thread polls. So while either has
// operations pending, that thread computes only short tiles.
static bool needs_attention(const Scheduler *scheduler) {
    for (DeviceIndex index = ON_GPU; index < DEVICE_COUNT; index++)
        for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
            if (scheduler->queues[index][queue].finished < scheduler->queues[index][queue].appended)
                return true;
    return false;
}

void scheduler_wait(Scheduler *scheduler, Event event) {
    CpuDevice *cpu = scheduler->devices.cpu;
    Network *network = scheduler->devices.network;
    int64_t idle_times = 0;
    while (!has_happened(scheduler, &event)) {
        if (advance(scheduler) || cpu->compute_tile(cpu, needs_attention(scheduler)))
            idle_times = 0;
        else if (network)
            network->idle(network, idle_times++);
        else
            relax(idle_times++);
    }
}

Event scheduler_all_done(const Scheduler *scheduler) {
    Event everything;
    for (DeviceIndex index = 0; index < DEVICE_COUNT; index++)
        for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
            everything.counts[index][queue] = scheduler->queues[index][queue].appended;
    return everything;
}

void sequence_wait_for(Sequence *sequence, Event event) {
    for (DeviceIndex index = 0; index < DEVICE_COUNT; index++)
        for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
            if (sequence->done.counts[index][queue] < event.counts[index][queue])
                sequence->done.counts[index][queue] = event.counts[index][queue];
}

static DeviceIndex device_for(const Operation *operation) {
    if (operation_is_message(operation))
        return ON_NETWORK;
    return operation->target.place == GPU || operation->source.place == GPU ? ON_GPU : ON_CPU;
}

static bool does_nothing(const Operation *operation) {
    return operation_bytes(operation) == 0 ||
           (operation->kind == OP_COPY && operation->target.data == operation->source.data);
}

// Launching a step's kernels takes milliseconds, for which a panel on its way must not wait.
static void poll_if_due(Scheduler *scheduler) {
    const double seconds_between_polls = 100e-6;
    CpuDevice *cpu = scheduler->devices.cpu;
    if (needs_attention(scheduler) &&
        cpu->now(cpu) - scheduler->polled_at > seconds_between_polls) {
        advance(scheduler);
        scheduler->polled_at = cpu->now(cpu);
    }
}

void enqueue(Sequence *sequence, Operation operation) {
    if (does_nothing(&operation))
        return;
    Scheduler *scheduler = sequence->scheduler;
    poll_if_due(scheduler);
    const DeviceIndex index = device_for(&operation);
    QueueState *state = &scheduler->queues[index][sequence->queue];
    if (state->appended - state->finished == BACKLOG) {
        Event room = {0};
        room.counts[index][sequence->queue] = state->finished + 1;
        scheduler_wait(scheduler, room);
    }
    state->entries[state->appended++ % BACKLOG] = (QueuedOperation){
        .operation = operation, .phase = sequence->phase, .after = sequence->done};
    // Whoever waits for this operation thereby waits for all that it waited for.
    sequence->done = (Event){0};
    sequence->done.counts[index][sequence->queue] = state->appended;
    if (start_ready(scheduler, index, sequence->queue) && state->started == state->finished + 1)
        time_use_note_change(scheduler);
    if (scheduler->one_at_a_time)
        sequence_finish(sequence);
}

void scheduler_getrf(Sequence *sequence, Operation operation) {
    Scheduler *scheduler = sequence->scheduler;
    CpuDevice *cpu = scheduler->devices.cpu;
    sequence_finish(sequence);
    scheduler->factoring = true;
    time_use_note_change(scheduler);
    const Timing timing = cpu->getrf(cpu, &operation, scheduler_poll_hook(scheduler));
    scheduler->factoring = false;
    time_use_note_change(scheduler);
    account(scheduler, ON_CPU, sequence->queue,
            &(QueuedOperation){.operation = operation, .phase = sequence->phase}, timing);
}

void scheduler_getrf_with_all(Sequence *sequence, Operation operation) {
    const double every_thread = 1;
    CpuDevice *cpu = sequence->scheduler->devices.cpu;
    cpu->assign_panel_threads(cpu, every_thread);
    scheduler_getrf(sequence, operation);
    cpu->assign_panel_threads(cpu, 0);
}
