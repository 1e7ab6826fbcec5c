// The devices that the solver sees in a dry run.
#include "runtime/machine/memory.h"
#include "world.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>

static Rank *rank_of(void *device) {
    return ((ModelDevice *)device)->rank;
}

static bool lies_in_a_buffer(const Rank *rank, View view) {
    if (view_is_empty(view))
        return true;
    const uintptr_t first = (uintptr_t)view.data,
                    end = first + view_extent(view) * view_element_bytes(view);
    for (int i = 0; i < rank->allocation_count; i++) {
        const Allocation *buffer = &rank->allocations[i];
        if (first >= (uintptr_t)buffer->start && end > first &&
            end <= (uintptr_t)buffer->start + buffer->bytes)
            return buffer->place == view.place && view.stride >= view_line_length(view);
    }
    return false;
}

// This is what finds a size or an offset that has overflowed.
static void check_bounds(Rank *rank, const Operation *operation) {
    const View views[] = {operation->target, operation->source,      operation->left,
                          operation->right,  operation->target_rows, operation->source_rows};
    for (int i = 0; i < COUNT_OF(views); i++)
        if (!lies_in_a_buffer(rank, views[i]))
            rank->world->broken = !refuse(&rank->world->why, "an operand of a %s leaves its buffer",
                                          operation_name(operation->kind));
}

// The main thread does nothing else meanwhile.
static void wait_for(Rank *rank, const TaskQueue *queue) {
    while (queue->finished < queue->submitted)
        rank_sleep(rank, INFINITY);
}

static void spend(Rank *rank, double seconds, Chore chore) {
    const double until = rank->world->now + seconds;
    while (rank->world->now < until - 1e-12) {
        rank_sleep(rank, until);
        if (chore.run)
            chore.run(chore.context);
    }
}

static void load_kernels(Rank *rank) {
    for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
        wait_for(rank, &rank->devices[ON_GPU].queues[queue]);
    spend(rank, rank->world->setup->assumed.first_use_ms / 1e3, (Chore){0});
    rank->world->first_uses++;
}

static void submit(Device *device, Queue index, const Operation *operation) {
    ModelDevice *self = (ModelDevice *)device;
    Rank *rank = self->rank;
    if (self == &rank->devices[ON_GPU] && families_add(&rank->loaded, operation))
        load_kernels(rank);
    TaskQueue *queue = &self->queues[index];
    Task *task = &queue->tasks[queue->submitted++ % QUEUE_DEPTH];
    *task = (Task){.operation = *operation,
                   .queue = index,
                   .serial = rank->world->serial,
                   .left = cost_of(rank, (DeviceIndex)(self - rank->devices), operation)};
    memcpy(task->after, queue->next_after, sizeof task->after);
    task->stall = world_count(rank->world, operation);
    check_bounds(rank, operation);
    // cuSOLVER does the panels that have pivots.
    if (operation->kind == OP_FACTOR && operation->target_rows.data &&
        rank->world->setup->assumed.panel_blocks_host > 0)
        wait_for(rank, queue);
}

static void order(Device *device, Queue queue, Queue other, int position) {
    TaskQueue *queues = ((ModelDevice *)device)->queues;
    queues[queue].next_after[other] = queues[other].collected + position + 1;
}

static bool collect(Device *device, Queue index, Timing *timing) {
    TaskQueue *queue = &((ModelDevice *)device)->queues[index];
    if (queue->collected == queue->finished)
        return false;
    *timing = queue->tasks[queue->collected++ % QUEUE_DEPTH].timing;
    return true;
}

// Address space alone: only the lists of rows are ever touched.
static void *allocate(Device *device, int64_t bytes, Reason *why) {
    Rank *rank = rank_of(device);
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) {
        const ProcessRoom room = process_room();
        const bool is_limited = smaller(room.addresses, room.data) < bytes;
        refuse(why, "cannot reserve %lld bytes of addresses: %s%s", (long long)bytes,
               strerror(errno), is_limited ? "; raise ulimit -v and ulimit -d" : "");
        return NULL;
    }
    const Place place = device == &rank->devices[ON_GPU].device ? GPU : HOST;
    rank->allocations[rank->allocation_count++] = (Allocation){memory, bytes, place};
    return memory;
}

static void release(Device *device, void *memory, int64_t bytes) {
    Rank *rank = rank_of(device);
    for (int i = 0; i < rank->allocation_count; i++)
        if (rank->allocations[i].start == memory)
            rank->allocations[i] = rank->allocations[--rank->allocation_count];
    munmap(memory, bytes);
}

// The main thread only feeds, as it does on a reserved core.
static bool help(CpuDevice *cpu, bool brief) {
    (void)cpu, (void)brief;
    return false;
}

static void convene(CpuDevice *cpu, double share) {
    rank_of(cpu)->crew = fmin(ceil(share * cpu->threads) / cpu->threads, 1);
}

static double now(CpuDevice *cpu) {
    return rank_of(cpu)->world->now;
}

static Timing factor(CpuDevice *cpu, const Operation *operation, Chore chore) {
    Rank *rank = rank_of(cpu);
    const View panel = operation->target;
    const PivotElection *election = operation->election;
    const double seconds = cpu_factor_seconds(rank, panel) + world_count(rank->world, operation);
    const double began = rank->world->now;
    check_bounds(rank, operation);
    if (!election) {
        spend(rank, seconds, chore);
        invent_pivots(rank, operation);
    }
    for (int64_t j = 0; election && j < panel.columns; j++) {
        double *values = operation->source.data;
        spend(rank, seconds / (double)panel.columns, chore);
        values[j] = draw_uniform(rank);
        election->agree(election->context, j, draw_pivot(rank, panel, j), values);
    }
    return (Timing){began, rank->world->now, (rank->world->now - began) * rank->crew};
}

// The last rank to vote counts the ballots.
static void count_ballots(Rank *rank, int64_t value_count) {
    const GridPosition at = rank->position;
    const Ballot *winner = rank->ballot;
    for (int row = 0; row < at.p; row++) {
        const Ballot *ballot = rank_at(rank->world, row, at.column)->ballot;
        if (!ballot)
            return;
        if (ballot_beats(ballot, winner))
            winner = ballot;
    }
    for (int row = 0; row < at.p; row++) {
        Rank *voter = rank_at(rank->world, row, at.column);
        memmove(voter->ballot, winner, (BALLOT_HEADER + value_count) * sizeof(double));
        voter->ballot = NULL;
        voter->awake = true;
    }
}

static void elect(Network *network, Ballot *ballot, int64_t value_count, Chore chore) {
    Rank *rank = rank_of(network);
    rank->ballot = ballot;
    count_ballots(rank, value_count);
    while (rank->ballot) {
        rank_sleep(rank, INFINITY);
        chore.run(chore.context);
    }
    spend(rank, collective_latency(&rank->world->setup->assumed, rank->position.p), chore);
}

static void idle(Network *network, int64_t times) {
    (void)times;
    rank_sleep(rank_of(network), INFINITY);
}

static bool pin(GpuDevice *gpu, void *memory, int64_t bytes, Reason *why) {
    (void)gpu, (void)memory, (void)bytes, (void)why;
    return true;
}

static void unpin(GpuDevice *gpu, void *memory) {
    (void)gpu, (void)memory;
}

// As much again as the panel.
static int64_t factor_workspace(GpuDevice *gpu, int64_t rows, int64_t columns) {
    (void)gpu;
    return rows * columns * element_bytes(FP64, GPU);
}

void rank_init_devices(Rank *rank) {
    enum { THREADS = 16 };
    const Device queues = {submit, order, collect, allocate, release, NULL};
    rank->devices[ON_CPU].cpu = (CpuDevice){queues, THREADS, help, convene, factor, now, 0, NULL};
    rank->devices[ON_GPU].gpu = (GpuDevice){
        .device = queues, .pin = pin, .unpin = unpin, .factor_workspace = factor_workspace};
    rank->devices[ON_NETWORK].network =
        (Network){{.submit = submit, .collect = collect}, elect, idle};
    for (DeviceIndex index = 0; index < DEVICE_COUNT; index++)
        rank->devices[index].rank = rank;
}
