// Where each computing device's time goes. Work is entered as the device reports it. The time
// between is charged to whatever is under way meanwhile.
#include "lanes.h"

// One bit for each Use.
typedef unsigned Uses;

static Use use_of(DeviceIndex device, const Entry *entry) {
    const Operation *operation = &entry->operation;
    if (entry->phase == PHASE_MULTIPLY)
        return USE_MULTIPLY;
    if (entry->phase == PHASE_PANEL)
        return USE_PANEL;
    if (device == ON_NETWORK)
        return USE_MESSAGES;
    const bool crosses =
        operation->kind == OP_COPY && operation->target.place != operation->source.place;
    return crosses ? USE_TRANSFER : USE_SWAP_OR_SOLVE;
}

static Uses under_way(const Flow *flow, DeviceIndex device) {
    Uses uses = 0;
    for (const Lane *lane = flow->lanes[device]; lane < flow->lanes[device] + QUEUE_COUNT; lane++) {
        const Entry *oldest = &lane->entries[lane->finished % BACKLOG];
        if (lane->finished < lane->started && is_reached(flow, &oldest->after))
            uses |= 1U << use_of(device, oldest);
    }
    return uses;
}

// Messages come last, since a receive is nearly always posted.
static Use weightiest(Uses uses) {
    for (Use use = USE_PANEL; use <= USE_MESSAGES; use++)
        if (uses >> use & 1)
            return use;
    return USE_MAIN_THREAD;
}

// For the threads that hold no tile.
static Use cpu_use(const Flow *flow, const Uses *uses) {
    if (flow->factoring)
        return USE_PANEL;
    if (uses[ON_CPU])
        return flow->devices.cpu->threads > 1 ? USE_OTHER_THREADS : weightiest(uses[ON_NETWORK]);
    return uses[ON_GPU] >> USE_MULTIPLY & 1 ? USE_OTHER_DEVICE
                                            : weightiest(uses[ON_GPU] | uses[ON_NETWORK]);
}

// While it seems to multiply, the time is the main thread's until the GPU reports the multiply.
static Use gpu_use(const Flow *flow, const Uses *uses) {
    if (uses[ON_GPU] >> USE_MULTIPLY & 1)
        return USE_MAIN_THREAD;
    if (uses[ON_CPU] >> USE_MULTIPLY & 1)
        return USE_OTHER_DEVICE;
    return flow->factoring ? USE_PANEL : weightiest(uses[ON_CPU] | uses[ON_GPU] | uses[ON_NETWORK]);
}

static double clock_of(const Flow *flow, Place place) {
    CpuDevice *cpu = flow->devices.cpu;
    return place == HOST ? cpu->clocks(cpu).vacant : cpu->now(cpu);
}

static void turn_to(Flow *flow, Place place, Use use) {
    Books *books = &flow->books;
    const double clock = clock_of(flow, place);
    books->ledger.seconds[place][books->current[place]] += clock - books->clock[place];
    books->clock[place] = clock;
    books->current[place] = use;
}

void book_change(Flow *flow) {
    if (!flow->books.kept)
        return;
    const Uses uses[] = {under_way(flow, ON_CPU), under_way(flow, ON_GPU),
                         under_way(flow, ON_NETWORK)};
    const Use next[] = {[HOST] = cpu_use(flow, uses), [GPU] = gpu_use(flow, uses)};
    for (Place place = 0; place < (flow->devices.gpu ? PLACE_COUNT : 1); place++)
        if (next[place] != flow->books.current[place])
            turn_to(flow, place, next[place]);
}

void book_finished(Flow *flow, DeviceIndex device, const Entry *entry, Timing timing) {
    Ledger *ledger = &flow->books.ledger;
    if (!flow->books.kept)
        return;
    // A factorization holds no tile, so its time is already counted as vacant.
    if (device == ON_CPU && entry->operation.kind != OP_FACTOR) {
        ledger->seconds[HOST][use_of(device, entry)] += timing.busy;
    } else if (device == ON_GPU && entry->phase == PHASE_MULTIPLY) {
        ledger->seconds[GPU][USE_MULTIPLY] += timing.busy;
        ledger->seconds[GPU][USE_MAIN_THREAD] -= timing.busy;
    }
}

void flow_start_ledger(Flow *flow) {
    flow->books = (Books){.kept = true,
                          .current = {USE_MAIN_THREAD, USE_MAIN_THREAD},
                          .clock = {clock_of(flow, HOST), clock_of(flow, GPU)}};
}

Ledger flow_ledger(Flow *flow) {
    for (Place place = 0; place < (flow->devices.gpu ? PLACE_COUNT : 1); place++)
        turn_to(flow, place, flow->books.current[place]);
    return flow->books.ledger;
}

void flow_shut_ledger(Flow *flow, bool shut) {
    const Ledger ledger = shut ? flow_ledger(flow) : flow->books.ledger;
    flow_start_ledger(flow);
    flow->books.ledger = ledger;
    flow->books.kept = !shut;
}
