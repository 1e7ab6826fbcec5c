// The CPU device: its threads, its table of functions and its memory.
#include "hetlin/relax.h"
#include "panel.h"
#include "tile_queue.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <sys/mman.h>

enum { PAGE = 4096, HUGE_PAGE = 2 << 20 };
// By default each stack would be as large as ulimit -s, which job scripts set to gigabytes.
enum { STACK_BYTES = 8 << 20 };
// The address space for a stack, and for the operands that hetlin's kernels pack.
enum { ADDRESSES_PER_THREAD = STACK_BYTES + (10 << 20) };

typedef struct Team Team;

typedef struct {
    Team *team;
    int index;
    pthread_t thread;
    bool started;
    ThreadWorkspace workspace;
    ThreadTile tile;
} Worker;

struct Team {
    CpuDevice cpu;
    CpuSetup setup;
    TileQueue *tile_queue;
    PanelThreads panel_threads;
    atomic_int ready; // threads that have their buffers
    atomic_bool closing;
    Worker *workers;
};

static void report_work(const Worker *worker, const char *name, Timing timing) {
    const CpuSetup *setup = &worker->team->setup;
    if (setup->on_work)
        setup->on_work(setup->context, worker->index, name, timing);
}

static Timing timing_since(double begin) {
    const double end = clock_seconds();
    return (Timing){.begin = begin, .end = end, .busy = end - begin};
}

// Identifies a tile's left operand, so that a thread packs it once. Gemms with the same label are
// cut into the same bands, so they share tags.
static uint64_t tag_of(const ThreadTile *tile) {
    const uint64_t label = tile->operation.left_label;
    return (label ? 2 * label : 2 * tile->serial + 1) * MAX_BANDS + tile->band;
}

static bool work_on_a_tile(Worker *worker, int priority, bool brief) {
    TileQueue *tile_queue = worker->team->tile_queue;
    const TileChoice tiles = worker->team->setup.tiles;
    const Operation *tile = &worker->tile.operation;
    if (!tile_queue_take(tile_queue, priority,
                         tiles == TILES_AS_NEEDED ? brief : tiles == TILES_ALL_BRIEF,
                         &worker->tile))
        return false;
    // Reading the thread's CPU clock costs a system call, which only a large tile hides.
    const bool sampled = tile->kind == OP_GEMM && operation_flops(tile) >= 1e7;
    const double begin = clock_seconds(), used_before = sampled ? seconds_on_core() : 0;
    run_tile(&worker->workspace, tile, tag_of(&worker->tile));
    const double core_seconds = sampled ? seconds_on_core() - used_before : -1;
    const Timing timing = timing_since(begin);
    report_work(worker, operation_name(tile->kind), timing);
    tile_queue_finish(tile_queue, &worker->tile, timing, core_seconds);
    return true;
}

// Between passes a panel thread still swaps rows and runs trsms, which the GPU or a peer needs.
static void work_as_panel_thread(Worker *worker) {
    Team *team = worker->team;
    const double begin = clock_seconds();
    uint64_t seen = 0;
    for (int64_t times = 0; worker->index < team->panel_threads.count; times++) {
        const uint64_t version = tile_queue_version(team->tile_queue);
        if (panel_threads_run_slice(&team->panel_threads, worker->index, &worker->workspace) ||
            (version != seen && work_on_a_tile(worker, queue_priority(QUEUE_SWAP), true))) {
            times = 0;
        } else {
            seen = version;
            relax(times);
        }
    }
    report_work(worker, "panel", timing_since(begin));
}

// It runs on the worker's own thread, so that the buffers are placed in that thread's NUMA node.
static void prepare_workspace(Worker *worker) {
    packer_touch(&worker->workspace.packer);
    blas_enter_thread(worker->workspace.blas);
    worker->team->ready++;
}

static void *work(void *argument) {
    Worker *worker = argument;
    Team *team = worker->team;
    team->setup.on_thread_start(team->setup.context, worker->index);
    prepare_workspace(worker);
    // A main thread that only feeds the GPU cannot stand in for a panel thread that is busy with
    // a tile, so tiles are kept brief.
    const bool brief = !team->setup.main_computes;
    for (;;) {
        const uint64_t version = tile_queue_version(team->tile_queue);
        if (team->closing)
            return NULL;
        if (worker->index < team->panel_threads.count)
            work_as_panel_thread(worker);
        else if (!work_on_a_tile(worker, PRIORITY_COUNT, brief))
            tile_queue_wait(team->tile_queue, version);
    }
}

static void submit(Device *device, Queue queue, const Operation *operation) {
    Team *team = (Team *)device;
    tile_queue_submit(team->tile_queue, queue, operation,
                      tiling_for(operation, &team->workers[0].workspace, team->cpu.threads));
}

static void order(Device *device, Queue queue, Queue other, int position) {
    tile_queue_order(((Team *)device)->tile_queue, queue, other, position);
}

static bool collect(Device *device, Queue queue, Timing *timing) {
    return tile_queue_collect(((Team *)device)->tile_queue, queue, timing);
}

static bool compute_tile(CpuDevice *cpu, bool brief) {
    Team *team = (Team *)cpu;
    const int priority =
        team->panel_threads.count > 0 ? queue_priority(QUEUE_SWAP) : PRIORITY_COUNT;
    return team->setup.main_computes && work_on_a_tile(&team->workers[0], priority, brief);
}

static void assign_panel_threads(CpuDevice *cpu, double share) {
    Team *team = (Team *)cpu;
    team->panel_threads.count = (int)smaller((int64_t)ceil(share * cpu->threads), cpu->threads);
    tile_queue_wake_all(team->tile_queue);
}

static Timing getrf(CpuDevice *cpu, const Operation *operation, ProgressHook progress_hook) {
    Team *team = (Team *)cpu;
    const double begin = clock_seconds();
    panel_getrf(&team->panel_threads, operation, progress_hook);
    Timing timing = timing_since(begin);
    if (team->setup.main_computes)
        report_work(&team->workers[0], operation_name(OP_GETRF), timing);
    timing.busy *= (double)team->panel_threads.count / cpu->threads;
    return timing;
}

static double now(CpuDevice *cpu) {
    (void)cpu;
    return clock_seconds();
}

static CpuClocks clocks(CpuDevice *cpu) {
    return tile_queue_clocks(((Team *)cpu)->tile_queue);
}

typedef struct {
    atomic_int_least64_t next;
    int64_t pieces;
    void (*work)(void *context, int64_t piece);
    void *context;
} Loop;

static void run_pieces(void *context, ThreadWorkspace *workspace, int slice, int slices) {
    (void)workspace, (void)slice, (void)slices;
    Loop *loop = context;
    for (int64_t piece; (piece = loop->next++) < loop->pieces;)
        loop->work(loop->context, piece);
}

void cpu_for_each(CpuDevice *cpu, int64_t pieces, void (*work_on)(void *context, int64_t piece),
                  void *context) {
    Loop loop = {.pieces = pieces, .work = work_on, .context = context};
    if (pieces <= 1) {
        run_pieces(&loop, NULL, 0, 1);
        return;
    }
    assign_panel_threads(cpu, 1);
    panel_threads_run(&((Team *)cpu)->panel_threads, (Pass){run_pieces, &loop, cpu->threads});
    assign_panel_threads(cpu, 0);
}

typedef struct {
    char *memory;
    int64_t bytes;
} FreshMemory;

static void touch(void *context, int64_t huge_page) {
    const FreshMemory *fresh = context;
    const int64_t end = smaller((huge_page + 1) * HUGE_PAGE, fresh->bytes);
    for (int64_t offset = huge_page * HUGE_PAGE; offset < end; offset += PAGE)
        fresh->memory[offset] = 0;
}

static void *allocate(Device *device, int64_t bytes, Error *why) {
    Team *team = (Team *)device;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        fail(why, "cannot allocate %lld bytes: %s", (long long)bytes, strerror(errno));
        return NULL;
    }
    madvise(memory, bytes, MADV_HUGEPAGE); // only advice, so a failure is harmless
    if (team->setup.on_allocate)
        team->setup.on_allocate(team->setup.context, memory, bytes);
    cpu_for_each(&team->cpu, divide_up(bytes, HUGE_PAGE), touch, &(FreshMemory){memory, bytes});
    return memory;
}

static void release(Device *device, void *memory, int64_t bytes) {
    (void)device;
    munmap(memory, bytes);
}

static void close_team(Device *device) {
    Team *team = (Team *)device;
    team->closing = true;
    tile_queue_wake_all(team->tile_queue);
    for (int i = 0; i < team->cpu.threads; i++) {
        if (team->workers[i].started)
            pthread_join(team->workers[i].thread, NULL);
        packer_destroy(&team->workers[i].workspace.packer);
    }
    panel_threads_destroy(&team->panel_threads);
    tile_queue_destroy(team->tile_queue);
    free(team->workers);
    free(team);
}

static bool start_worker(Team *team, int index, Error *why) {
    Worker *worker = &team->workers[index];
    *worker = (Worker){.team = team, .index = index, .tile.thread = index};
    worker->workspace.blas = blas_for_thread(team->setup.blas, index, team->cpu.threads);
    packer_init(&worker->workspace.packer, team->setup.kernel);
    if (index == 0 && team->setup.main_computes) {
        prepare_workspace(worker);
        return true;
    }
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    const int error = pthread_create(&worker->thread, &attributes, work, worker);
    pthread_attr_destroy(&attributes);
    worker->started = error == 0;
    return worker->started || fail(why,
                                   "cannot start thread %d of %d: %s; raise ulimit -u or the "
                                   "cgroup's pids.max, or lower --threads",
                                   index + 1, team->cpu.threads, strerror(error));
}

CpuDevice *cpu_open(const CpuSetup *setup, Error *why) {
    if (!blas_prepare_threads(setup->blas, setup->threads, why))
        return NULL;
    if (!can_map((size_t)setup->threads * ADDRESSES_PER_THREAD)) {
        fail(why,
             "no address space is left for the stacks of %d thread%s; raise ulimit -v and ulimit "
             "-d, or lower --threads",
             setup->threads, plural(setup->threads));
        return NULL;
    }
    Team *team = new_array(1, sizeof *team);
    team->cpu = (CpuDevice){
        .device = {submit, order, collect, allocate, release, close_team},
        .threads = setup->threads,
        .compute_tile = compute_tile,
        .assign_panel_threads = assign_panel_threads,
        .getrf = getrf,
        .now = now,
        .clocks = clocks,
    };
    team->setup = *setup;
    team->tile_queue = tile_queue_create(setup->threads);
    team->workers = new_array(setup->threads, sizeof *team->workers);
    panel_threads_init(&team->panel_threads, setup->threads, setup->main_computes,
                       &team->workers[0].workspace);
    for (int i = 0; i < setup->threads; i++)
        if (!start_worker(team, i, why)) {
            close_team(&team->cpu.device);
            return NULL;
        }
    // The caller reads the free memory next, which must not depend on how far the threads have got.
    for (int64_t times = 0; team->ready < setup->threads; times++)
        relax(times);
    return &team->cpu;
}
