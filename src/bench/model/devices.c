// The devices that the solver sees in a dry run.
#include "cluster.h"
#include "hetlin/generator.h"
#include "runtime/machine/memory.h"

#include <errno.h>
#include <sys/mman.h>

// In [0, 1).
static double draw_uniform(ModelRank *rank) {
    const Jump next = generator_jump(1);
    rank->random = rank->random * next.multiplier + next.increment;
    return (double)(rank->random >> 11) * 0x1p-53;
}

static int64_t draw_pivot(ModelRank *rank, View panel, int64_t column) {
    return column + (int64_t)(draw_uniform(rank) * (double)(panel.rows - column));
}

void invent_pivots(ModelRank *rank, const Operation *factor) {
    for (int64_t j = 0; j < factor->target_rows.columns; j++)
        ((int64_t *)factor->target_rows.data)[j] = draw_pivot(rank, factor->target, j) + 1;
}

static ModelRank *rank_of(void *device) {
    return ((ModelDevice *)device)->rank;
}

static bool lies_in_a_buffer(const ModelRank *rank, View view) {
    if (view_is_empty(view))
        return true;
    const uintptr_t first = (uintptr_t)view.data,
                    end = first + view_extent(view) * view_element_bytes(view);
    for (int i = 0; i < rank->allocation_count; i++) {
        const ModelBuffer *buffer = &rank->allocations[i];
        if (first >= (uintptr_t)buffer->start && end > first &&
            end <= (uintptr_t)buffer->start + buffer->bytes)
            return buffer->place == view.place && view.stride >= view_line_length(view);
    }
    return false;
}

// Finds a size or an offset that has overflowed.
static void check_bounds(ModelRank *rank, const Operation *operation) {
    const View views[] = {operation->target, operation->source,      operation->left,
                          operation->right,  operation->target_rows, operation->source_rows};
    for (int i = 0; i < COUNT_OF(views); i++)
        if (!lies_in_a_buffer(rank, views[i]))
            rank->cluster->broken =
                !fail(&rank->cluster->why, "an operand of a %s leaves its buffer",
                      operation_name(operation->kind));
}

// The main thread does nothing else meanwhile.
static void wait_for(ModelRank *rank, const TaskQueue *queue) {
    while (queue->finished < queue->submitted)
        rank_sleep(rank, INFINITY);
}

static void spend(ModelRank *rank, double seconds, ProgressHook progress_hook) {
    const double until = rank->cluster->now + seconds;
    while (rank->cluster->now < until - 1e-12) {
        rank_sleep(rank, until);
        if (progress_hook.run)
            progress_hook.run(progress_hook.context);
    }
}

static void load_kernels(ModelRank *rank) {
    for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
        wait_for(rank, &rank->devices[ON_GPU].queues[queue]);
    spend(rank, rank->cluster->setup->assumed.first_use_ms / 1e3, (ProgressHook){0});
    rank->cluster->first_uses++;
}

static void submit(Device *device, Queue index, const Operation *operation) {
    ModelDevice *self = (ModelDevice *)device;
    ModelRank *rank = self->rank;
    if (self == &rank->devices[ON_GPU] && families_add(&rank->loaded, operation))
        load_kernels(rank);
    TaskQueue *queue = &self->queues[index];
    Task *task = &queue->tasks[queue->submitted++ % QUEUE_DEPTH];
    *task = (Task){.operation = *operation,
                   .queue = index,
                   .serial = rank->cluster->serial,
                   .left = cost_of(rank, (DeviceIndex)(self - rank->devices), operation)};
    memcpy(task->after, queue->next_after, sizeof task->after);
    task->stall = cluster_count_operation(rank->cluster, operation);
    check_bounds(rank, operation);
    // cuSOLVER does the panels that have pivots.
    if (operation->kind == OP_GETRF && operation->target_rows.data &&
        rank->cluster->setup->assumed.panel_blocks_host > 0)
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

// It reserves address space only. The solver touches nothing but its lists of rows.
static void *allocate(Device *device, int64_t bytes, Error *why) {
    ModelRank *rank = rank_of(device);
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) {
        const ProcessRoom room = process_room();
        const bool is_limited = smaller(room.addresses, room.data) < bytes;
        fail(why, "cannot reserve %lld bytes of addresses: %s%s", (long long)bytes, strerror(errno),
             is_limited ? "; raise ulimit -v and ulimit -d" : "");
        return NULL;
    }
    const Place place = device == &rank->devices[ON_GPU].device ? GPU : HOST;
    rank->allocations[rank->allocation_count++] = (ModelBuffer){memory, bytes, place};
    return memory;
}

static void release(Device *device, void *memory, int64_t bytes) {
    ModelRank *rank = rank_of(device);
    for (int i = 0; i < rank->allocation_count; i++)
        if (rank->allocations[i].start == memory)
            rank->allocations[i] = rank->allocations[--rank->allocation_count];
    munmap(memory, bytes);
}

// The main thread never computes, as on a feeding core.
static bool compute_tile(CpuDevice *cpu, bool brief) {
    (void)cpu, (void)brief;
    return false;
}

static void assign_panel_threads(CpuDevice *cpu, double share) {
    rank_of(cpu)->thread_share = fmin(ceil(share * cpu->threads) / cpu->threads, 1);
}

static double now(CpuDevice *cpu) {
    return rank_of(cpu)->cluster->now;
}

static Timing getrf(CpuDevice *cpu, const Operation *operation, ProgressHook progress_hook) {
    ModelRank *rank = rank_of(cpu);
    const View panel = operation->target;
    const PivotSearch *pivot_search = operation->pivot_search;
    const double seconds =
        cpu_factor_seconds(rank, panel) + cluster_count_operation(rank->cluster, operation);
    const double began = rank->cluster->now;
    check_bounds(rank, operation);
    if (!pivot_search) {
        spend(rank, seconds, progress_hook);
        invent_pivots(rank, operation);
    }
    for (int64_t j = 0; pivot_search && j < panel.columns; j++) {
        double *values = operation->source.data;
        spend(rank, seconds / (double)panel.columns, progress_hook);
        values[j] = draw_uniform(rank);
        pivot_search->allreduce(pivot_search->context, j, draw_pivot(rank, panel, j), values);
    }
    return (Timing){began, rank->cluster->now, (rank->cluster->now - began) * rank->thread_share};
}

// Once every rank of the process column has a candidate, all get the best.
static void choose_winner(ModelRank *rank, int64_t value_count) {
    const GridPosition at = rank->position;
    const PivotCandidate *winner = rank->candidate;
    for (int row = 0; row < at.p; row++) {
        const PivotCandidate *candidate = rank_at(rank->cluster, row, at.column)->candidate;
        if (!candidate)
            return;
        if (candidate_beats(candidate, winner))
            winner = candidate;
    }
    for (int row = 0; row < at.p; row++) {
        ModelRank *process_row = rank_at(rank->cluster, row, at.column);
        memmove(process_row->candidate, winner, (CANDIDATE_HEADER + value_count) * sizeof(double));
        process_row->candidate = NULL;
        process_row->awake = true;
    }
}

static void pivot_allreduce(Network *network, PivotCandidate *candidate, int64_t value_count,
                            ProgressHook progress_hook) {
    ModelRank *rank = rank_of(network);
    rank->candidate = candidate;
    choose_winner(rank, value_count);
    while (rank->candidate) {
        rank_sleep(rank, INFINITY);
        progress_hook.run(progress_hook.context);
    }
    spend(rank, collective_latency(&rank->cluster->setup->assumed, rank->position.p),
          progress_hook);
}

static void idle(Network *network, int64_t times) {
    (void)times;
    rank_sleep(rank_of(network), INFINITY);
}

static bool pin(GpuDevice *gpu, void *memory, int64_t bytes, Error *why) {
    (void)gpu, (void)memory, (void)bytes, (void)why;
    return true;
}

static void unpin(GpuDevice *gpu, void *memory) {
    (void)gpu, (void)memory;
}

// Assumed to be as large as the panel.
static int64_t getrf_workspace_bytes(GpuDevice *gpu, int64_t rows, int64_t columns) {
    (void)gpu;
    return rows * columns * element_bytes(FP64, GPU);
}

void rank_init_devices(ModelRank *rank) {
    enum { THREADS = 16 };
    const Device queues = {submit, order, collect, allocate, release, NULL};
    rank->devices[ON_CPU].cpu = (CpuDevice){.device = queues,
                                            .threads = THREADS,
                                            .compute_tile = compute_tile,
                                            .assign_panel_threads = assign_panel_threads,
                                            .getrf = getrf,
                                            .now = now};
    rank->devices[ON_GPU].gpu = (GpuDevice){.device = queues,
                                            .pin = pin,
                                            .unpin = unpin,
                                            .getrf_workspace_bytes = getrf_workspace_bytes};
    rank->devices[ON_NETWORK].network =
        (Network){{.submit = submit, .collect = collect}, pivot_allreduce, idle};
    for (DeviceIndex index = 0; index < DEVICE_COUNT; index++)
        rank->devices[index].rank = rank;
}
