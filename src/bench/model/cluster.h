// The modelled machine. Each rank's main thread is a coroutine, which takes no time; the clock
// moves on only when all of them wait.
#pragma once

#include "model.h"
#include "solver/calibrate.h"
#include "solver/rehearse.h"

#include <ucontext.h>

typedef enum { CPU_CORES, GPU_CORES, LINK_UP, LINK_DOWN, PORT, RESOURCE_COUNT } Resource;

// What an operation takes when it runs alone: a delay, then `demand` of a resource for `seconds`.
typedef struct {
    Resource resource;
    double delay, seconds, demand;
    int64_t kernels;      // launched one after another; each may have to wait for a multiply
    bool persistent;      // it keeps whatever part of the resource it has got
    bool sends, receives; // the sides of the port that it uses
} Cost;

typedef struct Task Task;
struct Task {
    Operation operation;
    Queue queue;
    uint64_t serial, after[QUEUE_COUNT];
    bool started;
    Cost left;
    double stall;  // seconds for which it will hold up its whole resource, before it works
    double held;   // the part of its resource that it has, for now
    double known;  // seconds of its cost that pass per second, for now
    Task *partner; // a ring of the tasks, on other ranks, that make up one message
    Timing timing;
};

typedef struct {
    uint64_t submitted, finished, collected, next_after[QUEUE_COUNT];
    Task tasks[QUEUE_DEPTH];
} TaskQueue;

typedef struct World World;
typedef struct Rank Rank;

// A device, with the way back to its rank.
typedef struct {
    union {
        Device device;
        CpuDevice cpu;
        GpuDevice gpu;
        Network network;
    };
    Rank *rank;
    TaskQueue queues[QUEUE_COUNT];
} ModelDevice;

typedef struct {
    char *start;
    int64_t bytes;
    Place place;
} Allocation;

enum { MAX_ALLOCATIONS = MAX_BUFFERS };

struct Rank {
    World *world;
    GridPosition position;
    ModelDevice devices[DEVICE_COUNT];
    int allocation_count;
    Allocation allocations[MAX_ALLOCATIONS];
    KernelFamilies loaded; // on its GPU
    double thread_share;   // the share of the CPU that stands by for a panel
    uint64_t random;

    PivotCandidate *candidate; // on offer to the process column, until all have voted

    ucontext_t coroutine;
    bool awake, done;
    double wake_at;
};

struct World {
    const ModelSetup *setup;
    void (*play)(Rank *rank, void *context); // what each rank's main thread is running
    void *context;
    bool timed; // nothing stalls or slows down before the timer starts
    double now;
    int64_t first_uses;
    uint64_t serial;     // how many operations there have been
    const char *stalled; // the name of the one that stalled_operation picked
    int rank_count;
    Rank *ranks; // in row-major order
    GpuBreakdown gpu_seconds;
    ucontext_t event_loop;
    bool broken;
    Error why;
};

static inline Rank *rank_at(World *world, int row, int column) {
    return &world->ranks[row * world->ranks->position.q + column];
}

static inline Task *first_task(ModelDevice *device, Queue index) {
    TaskQueue *queue = &device->queues[index];
    return queue->finished < queue->submitted ? &queue->tasks[queue->finished % QUEUE_DEPTH] : NULL;
}

// world.c
void world_open(World *world, const ModelSetup *setup, int p, int q);
void world_close(World *world);
Devices modelled_devices(Rank *rank);
// Runs `play` as the main thread of every rank, to its end. False, with the reason, if an operation
// leaves its buffer or the ranks deadlock.
bool world_run(World *world, void (*play)(Rank *rank, void *context), void *context, Error *why);
// Sets the clock and the counts to 0.
void world_start_timer(World *world);

// costs.c
// The bytes that it reads and writes.
double traffic(const Operation *operation);
Cost gpu_cost(const Assumptions *assumed, const Operation *operation);
Cost cost_of(const Rank *rank, DeviceIndex device, const Operation *operation);
double cpu_factor_seconds(const Rank *rank, View panel);
double collective_latency(const Assumptions *assumed, int ranks);

// clock.c
// Moves the clock to the next event and wakes the ranks that it concerns. False if there is none.
bool world_advance(World *world);
// From a rank's coroutine: lets the others run, until one of its tasks finishes or it is `until`.
void rank_sleep(Rank *rank, double until);

// Counts an operation, and returns the seconds for which it stalls.
double world_count(World *world, const Operation *operation);

// messages.c
// Starts the message at the head of this queue, if every rank in it has got that far.
void start_message(Rank *rank, Queue queue);
// Carries integers, such as pivots, for real: the solver's course depends on them.
void deliver_integers(const Task *task);

// devices.c
void rank_init_devices(Rank *rank);

// pivots.c
// In [0, 1).
double draw_uniform(Rank *rank);
int64_t draw_pivot(Rank *rank, View panel, int64_t column);
// All of a panel's, as a GPU's factorization would leave them.
void invent_pivots(Rank *rank, const Operation *factor);
