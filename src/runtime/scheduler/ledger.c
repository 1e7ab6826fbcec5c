// Where each computing device's time goes. Work is entered as the device reports it. The time
// between is charged to whatever is under way meanwhile.
#include "state.h"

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

static Uses under_way(const Scheduler *scheduler, DeviceIndex device) {
    Uses uses = 0;
    for (const Lane *lane = scheduler->lanes[device]; lane < scheduler->lanes[device] + QUEUE_COUNT;
         lane++) {
        const Entry *oldest = &lane->entries[lane->finished % BACKLOG];
        if (lane->finished < lane->started && is_reached(scheduler, &oldest->after))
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
static Use cpu_use(const Scheduler *scheduler, const Uses *uses) {
    if (scheduler->factoring)
        return USE_PANEL;
    if (uses[ON_CPU])
        return scheduler->devices.cpu->threads > 1 ? USE_OTHER_THREADS
                                                   : weightiest(uses[ON_NETWORK]);
    return uses[ON_GPU] >> USE_MULTIPLY & 1 ? USE_OTHER_DEVICE
                                            : weightiest(uses[ON_GPU] | uses[ON_NETWORK]);
}

// While it seems to multiply, the time is the main thread's until the GPU reports the multiply.
static Use gpu_use(const Scheduler *scheduler, const Uses *uses) {
    if (uses[ON_GPU] >> USE_MULTIPLY & 1)
        return USE_MAIN_THREAD;
    if (uses[ON_CPU] >> USE_MULTIPLY & 1)
        return USE_OTHER_DEVICE;
    return scheduler->factoring ? USE_PANEL
                                : weightiest(uses[ON_CPU] | uses[ON_GPU] | uses[ON_NETWORK]);
}

static double clock_of(const Scheduler *scheduler, Place place) {
    CpuDevice *cpu = scheduler->devices.cpu;
    return place == HOST ? cpu->clocks(cpu).vacant : cpu->now(cpu);
}

static void turn_to(Scheduler *scheduler, Place place, Use use) {
    Books *books = &scheduler->books;
    const double clock = clock_of(scheduler, place);
    books->ledger.seconds[place][books->current[place]] += clock - books->clock[place];
    books->clock[place] = clock;
    books->current[place] = use;
}

void book_change(Scheduler *scheduler) {
    if (!scheduler->books.kept)
        return;
    const Uses uses[] = {under_way(scheduler, ON_CPU), under_way(scheduler, ON_GPU),
                         under_way(scheduler, ON_NETWORK)};
    const Use next[] = {[HOST] = cpu_use(scheduler, uses), [GPU] = gpu_use(scheduler, uses)};
    for (Place place = 0; place < (scheduler->devices.gpu ? PLACE_COUNT : 1); place++)
        if (next[place] != scheduler->books.current[place])
            turn_to(scheduler, place, next[place]);
}

void book_finished(Scheduler *scheduler, DeviceIndex device, const Entry *entry, Timing timing) {
    Ledger *ledger = &scheduler->books.ledger;
    if (!scheduler->books.kept)
        return;
    // A factorization holds no tile, so its time is already counted as vacant.
    if (device == ON_CPU && entry->operation.kind != OP_GETRF) {
        ledger->seconds[HOST][use_of(device, entry)] += timing.busy;
    } else if (device == ON_GPU && entry->phase == PHASE_MULTIPLY) {
        ledger->seconds[GPU][USE_MULTIPLY] += timing.busy;
        ledger->seconds[GPU][USE_MAIN_THREAD] -= timing.busy;
    }
}

void scheduler_start_ledger(Scheduler *scheduler) {
    scheduler->books = (Books){.kept = true,
                               .current = {USE_MAIN_THREAD, USE_MAIN_THREAD},
                               .clock = {clock_of(scheduler, HOST), clock_of(scheduler, GPU)}};
}

Ledger scheduler_ledger(Scheduler *scheduler) {
    for (Place place = 0; place < (scheduler->devices.gpu ? PLACE_COUNT : 1); place++)
        turn_to(scheduler, place, scheduler->books.current[place]);
    return scheduler->books.ledger;
}

void scheduler_shut_ledger(Scheduler *scheduler, bool shut) {
    const Ledger ledger = shut ? scheduler_ledger(scheduler) : scheduler->books.ledger;
    scheduler_start_ledger(scheduler);
    scheduler->books.ledger = ledger;
    scheduler->books.kept = !shut;
}
