// The modelled cluster. Each rank's main thread is a coroutine, whose own work takes no time. The
// virtual clock moves on only when all of them are waiting.
#pragma once

#include "model.h"
#include "solver/rehearse.h"

#include <ucontext.h>

typedef enum { CPU_CORES, GPU_CORES, LINK_UP, LINK_DOWN, PORT, RESOURCE_COUNT } Resource;

// What an operation takes when it runs alone: a delay, then `demand` of a resource for `seconds`.
typedef struct {
    Resource resource;
    double delay, seconds, demand;
    int64_t kernels;      // launched one after another; each may have to wait for a multiply
    bool persistent;      // it keeps the part of the resource that it has got, until it ends
    bool sends, receives; // the sides of the port that it uses
} TaskCost;

// An operation that has been submitted to a device.
typedef struct Task Task;
struct Task {
    Operation operation;
    Queue queue;
    uint64_t serial, after[QUEUE_COUNT];
    bool started;
    TaskCost left;
    double stall;  // seconds for which it will hold up its whole resource, before it works
    double held;   // the part of its resource that it has, for now
    double pace;   // seconds of its cost that pass per second, for now
    Task *partner; // a ring of the tasks, on other ranks, that make up one message
    Timing timing;
};

typedef struct {
    uint64_t submitted, finished, collected, next_after[QUEUE_COUNT];
    Task tasks[QUEUE_DEPTH];
} TaskQueue;

typedef struct Cluster Cluster;
typedef struct ModelRank ModelRank;

// The solver sees the union's member, and the device's functions cast it back to this.
typedef struct {
    union {
        Device device;
        CpuDevice cpu;
        GpuDevice gpu;
        Network network;
    };
    ModelRank *rank;
    TaskQueue queues[QUEUE_COUNT];
} ModelDevice;

typedef struct {
    char *start;
    int64_t bytes;
    Place place;
} ModelBuffer;

struct ModelRank {
    Cluster *cluster;
    GridPosition position;
    ModelDevice devices[DEVICE_COUNT];
    int allocation_count;
    ModelBuffer allocations[MAX_BUFFERS];
    KernelFamilies loaded; // on its GPU
    double thread_share;   // the share of the CPU's threads that are panel threads
    uint64_t random;

    PivotCandidate *candidate; // its own, until every rank of the process column has one

    ucontext_t coroutine;
    bool awake, done;
    double wake_at;
};

struct Cluster {
    const ModelSetup *setup;
    void (*main_thread)(ModelRank *rank, void *context); // what each rank's main thread is running
    void *context;
    bool timed; // nothing stalls or slows down before the timer starts
    double now;
    int64_t first_uses;
    uint64_t serial;     // how many operations there have been
    const char *stalled; // the name of the one that stalled_operation picked
    int rank_count;
    ModelRank *ranks; // in row-major order
    GpuBreakdown gpu_seconds;
    ucontext_t event_loop;
    bool broken;
    Error why;
};

static inline ModelRank *rank_at(Cluster *cluster, int row, int column) {
    return &cluster->ranks[row * cluster->ranks->position.q + column];
}

static inline Task *first_task(ModelDevice *device, Queue index) {
    TaskQueue *queue = &device->queues[index];
    return queue->finished < queue->submitted ? &queue->tasks[queue->finished % QUEUE_DEPTH] : NULL;
}

// cluster.c
void cluster_open(Cluster *cluster, const ModelSetup *setup, int p, int q);
void cluster_close(Cluster *cluster);
Devices modelled_devices(ModelRank *rank);
// Runs that function as the main thread of every rank, to its end. False if an operation leaves its
// buffer or the ranks deadlock.
bool cluster_run(Cluster *cluster, void (*main_thread)(ModelRank *rank, void *context),
                 void *context, Error *why);
// Sets the clock and the counts to 0.
void cluster_start_timer(Cluster *cluster);

// From a rank's coroutine: lets the others run, until one of its tasks finishes or it is `until`.
void rank_sleep(ModelRank *rank, double until);
// Counts an operation, and returns the seconds for which --assume stalled_operation stalls it.
double cluster_count_operation(Cluster *cluster, const Operation *operation);

// costs.c
// The bytes that it reads and writes.
double traffic(const Operation *operation);
TaskCost gpu_cost(const Assumptions *assumed, const Operation *operation);
TaskCost cost_of(const ModelRank *rank, DeviceIndex device, const Operation *operation);
double cpu_factor_seconds(const ModelRank *rank, View panel);
double collective_latency(const Assumptions *assumed, int ranks);

// devices.c
void rank_init_devices(ModelRank *rank);
// A dry run has no matrix, so a panel's pivots are drawn from the rank's seed.
void invent_pivots(ModelRank *rank, const Operation *factor);
