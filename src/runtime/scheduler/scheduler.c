#include "hetlin/relax.h"
#include "lanes.h"

const char *phase_name(Phase phase) {
    static const char *const names[PHASE_COUNT] = {"panel",      "broadcast", "swap",
                                                   "solve",      "multiply",  "borrow",
                                                   "back_solve", "refine",    "setup"};
    return names[phase];
}

Flow *flow_open(Devices devices, FlowObserver observer) {
    Flow *flow = new_array(1, sizeof *flow);
    flow->devices = devices;
    flow->device[ON_CPU] = &devices.cpu->device;
    flow->device[ON_GPU] = devices.gpu ? &devices.gpu->device : NULL;
    flow->device[ON_NETWORK] = devices.network ? &devices.network->device : NULL;
    flow->observer = observer;
    return flow;
}

void flow_close(Flow *flow) {
    free(flow);
}

void flow_forbid_overlap(Flow *flow) {
    flow->one_at_a_time = true;
}

const Tally *flow_tally(const Flow *flow) {
    return &flow->tally;
}

double flow_held_seconds(const Flow *flow) {
    return flow->held_seconds;
}

static void account(Flow *flow, DeviceIndex device, Queue queue, const Entry *entry,
                    Timing timing) {
    Effort *effort = &flow->tally.of[device][entry->phase];
    effort->seconds += timing.busy;
    effort->flops += operation_flops(&entry->operation);
    effort->bytes += (double)operation_bytes(&entry->operation);
    book_finished(flow, device, entry, timing);
    if (flow->observer.finished)
        flow->observer.finished(flow->observer.context, device, queue, entry->phase,
                                &entry->operation, timing);
}

static bool collect_finished(Flow *flow, DeviceIndex index, Queue queue) {
    Device *device = flow->device[index];
    Lane *lane = &flow->lanes[index][queue];
    const uint32_t before = lane->finished;
    Timing timing;
    while (lane->finished < lane->started && device->collect(device, queue, &timing))
        account(flow, index, queue, &lane->entries[lane->finished++ % BACKLOG], timing);
    return lane->finished != before;
}

// A device can itself wait for what has been started on it. Anything else must have finished.
static bool can_start(const Flow *flow, DeviceIndex index, const Milestone *after) {
    for (DeviceIndex other = 0; other < DEVICE_COUNT; other++) {
        const bool device_waits = other == index && flow->device[index]->order;
        for (Queue queue = 0; queue < QUEUE_COUNT; queue++) {
            const Lane *lane = &flow->lanes[other][queue];
            if (after->counts[other][queue] > (device_waits ? lane->started : lane->finished))
                return false;
        }
    }
    return true;
}

static void start(Flow *flow, DeviceIndex index, Queue queue, const Entry *entry) {
    Device *device = flow->device[index];
    for (Queue other = 0; other < QUEUE_COUNT; other++) {
        const int64_t unfinished =
            (int64_t)entry->after.counts[index][other] - flow->lanes[index][other].finished;
        if (other != queue && unfinished > 0)
            device->order(device, queue, other, (int)unfinished - 1);
    }
    CpuDevice *cpu = flow->devices.cpu;
    const bool may_block = entry->operation.kind == OP_FACTOR;
    const double began = may_block ? cpu->now(cpu) : 0;
    device->submit(device, queue, &entry->operation);
    flow->held_seconds += may_block ? cpu->now(cpu) - began : 0;
}

static bool start_ready(Flow *flow, DeviceIndex index, Queue queue) {
    Lane *lane = &flow->lanes[index][queue];
    const uint32_t before = lane->started;
    while (lane->started < lane->appended && lane->started - lane->finished < QUEUE_DEPTH) {
        const Entry *entry = &lane->entries[lane->started % BACKLOG];
        if (!can_start(flow, index, &entry->after))
            break;
        start(flow, index, queue, entry);
        lane->started++;
    }
    return lane->started != before;
}

// Returns whether anything moved.
static bool advance(Flow *flow) {
    bool moved = false;
    for (DeviceIndex index = 0; index < DEVICE_COUNT; index++)
        for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
            moved |= collect_finished(flow, index, queue);
    for (DeviceIndex index = 0; index < DEVICE_COUNT; index++)
        for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
            moved |= start_ready(flow, index, queue);
    if (moved)
        book_change(flow);
    return moved;
}

static void advance_fully(void *flow) {
    while (advance(flow)) {
    }
}

Chore flow_chore(Flow *flow) {
    return (Chore){.context = flow, .run = advance_fully};
}

static void work_briefly(void *context) {
    Flow *flow = context;
    if (!advance(flow))
        flow->devices.cpu->help(flow->devices.cpu, true);
}

Chore flow_work(Flow *flow) {
    return (Chore){.context = flow, .run = work_briefly};
}

// Messages move, and the GPU is fed, only while the main thread is here.
static bool needs_attention(const Flow *flow) {
    for (DeviceIndex index = ON_GPU; index < DEVICE_COUNT; index++)
        for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
            if (flow->lanes[index][queue].finished < flow->lanes[index][queue].appended)
                return true;
    return false;
}

void flow_finish(Flow *flow, Milestone milestone) {
    CpuDevice *cpu = flow->devices.cpu;
    Network *network = flow->devices.network;
    int64_t idle_times = 0;
    while (!is_reached(flow, &milestone)) {
        if (advance(flow) || cpu->help(cpu, needs_attention(flow)))
            idle_times = 0;
        else if (network)
            network->idle(network, idle_times++);
        else
            relax(idle_times++);
    }
}

Milestone flow_everything(const Flow *flow) {
    Milestone everything;
    for (DeviceIndex index = 0; index < DEVICE_COUNT; index++)
        for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
            everything.counts[index][queue] = flow->lanes[index][queue].appended;
    return everything;
}

void chain_after(Chain *chain, Milestone milestone) {
    for (DeviceIndex index = 0; index < DEVICE_COUNT; index++)
        for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
            if (chain->reached.counts[index][queue] < milestone.counts[index][queue])
                chain->reached.counts[index][queue] = milestone.counts[index][queue];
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

void then(Chain *chain, Operation operation) {
    if (does_nothing(&operation))
        return;
    Flow *flow = chain->flow;
    const DeviceIndex index = device_for(&operation);
    Lane *lane = &flow->lanes[index][chain->queue];
    if (lane->appended - lane->finished == BACKLOG) {
        Milestone room = {0};
        room.counts[index][chain->queue] = lane->finished + 1;
        flow_finish(flow, room);
    }
    lane->entries[lane->appended++ % BACKLOG] =
        (Entry){.operation = operation, .phase = chain->phase, .after = chain->reached};
    // Whoever waits for this operation thereby waits for all that it did.
    chain->reached = (Milestone){0};
    chain->reached.counts[index][chain->queue] = lane->appended;
    if (start_ready(flow, index, chain->queue) && lane->started == lane->finished + 1)
        book_change(flow);
    if (flow->one_at_a_time)
        flow_finish(flow, chain->reached);
}

void flow_factor(Chain *chain, Operation operation) {
    Flow *flow = chain->flow;
    CpuDevice *cpu = flow->devices.cpu;
    flow_finish(flow, chain->reached);
    flow->factoring = true;
    book_change(flow);
    const Timing timing = cpu->factor(cpu, &operation, flow_chore(flow));
    flow->factoring = false;
    book_change(flow);
    account(flow, ON_CPU, chain->queue, &(Entry){.operation = operation, .phase = chain->phase},
            timing);
}

void flow_factor_with_all(Chain *chain, Operation operation) {
    const double every_thread = 1;
    CpuDevice *cpu = chain->flow->devices.cpu;
    cpu->convene(cpu, every_thread);
    flow_factor(chain, operation);
    cpu->convene(cpu, 0);
}
