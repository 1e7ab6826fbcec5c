// The scheduler takes a rank's operations in program order and starts each as soon as what it waits
// for is done, on whichever device that runs. Nothing here blocks but scheduler_wait and
// scheduler_getrf, and a full backlog.
#pragma once

#include "hetlin/gpu.h"
#include "runtime/mpi/network.h"

// The first two are also the Places whose memory they compute in.
typedef enum { ON_CPU = HOST, ON_GPU = GPU, ON_NETWORK, DEVICE_COUNT } DeviceIndex;

typedef struct {
    CpuDevice *cpu;
    GpuDevice *gpu;   // or NULL
    Network *network; // or NULL, if no operation is a message
} Devices;

static inline Device *device_in(Devices devices, Place place) {
    return place == GPU ? &devices.gpu->device : &devices.cpu->device;
}

typedef enum {
    PHASE_PANEL,
    PHASE_BROADCAST,
    PHASE_SWAP,
    PHASE_SOLVE,
    PHASE_MULTIPLY,
    PHASE_BORROW,
    PHASE_BACK_SOLVE,
    PHASE_REFINE,
    PHASE_SETUP,
    PHASE_COUNT
} Phase;

const char *phase_name(Phase phase);

typedef struct {
    double seconds, flops, bytes;
} Effort;

// All that has finished so far.
typedef struct {
    Effort of[DEVICE_COUNT][PHASE_COUNT];
} Tally;

// What a computing device was doing, or waiting for.
typedef enum {
    USE_MULTIPLY,
    USE_PANEL,
    USE_SWAP_OR_SOLVE,
    USE_TRANSFER,
    USE_MESSAGES,
    USE_OTHER_DEVICE,
    USE_OTHER_THREADS,
    USE_MAIN_THREAD, // it had not yet started, or noticed, the next thing
    USE_COUNT
} Use;

// Unlike a tally's phases these do not overlap, so each device's add up to the time that passed.
typedef struct {
    double seconds[PLACE_COUNT][USE_COUNT];
} Ledger;

typedef struct {
    void *context;
    void (*finished)(void *context, DeviceIndex device, Queue queue, Phase phase,
                     const Operation *operation, Timing timing);
} SchedulerObserver;

// A point in the scheduler: so many operations of each queue have finished. All zeros is the start.
typedef struct {
    uint32_t counts[DEVICE_COUNT][QUEUE_COUNT];
} Event;

typedef struct Scheduler Scheduler;

// A sequence of operations, each of which waits for the one before. A copy of a sequence forks it.
typedef struct {
    Scheduler *scheduler;
    Queue queue;
    Phase phase;
    Event reached;
} Sequence;

Scheduler *scheduler_open(Devices devices, SchedulerObserver observer);
void scheduler_close(Scheduler *scheduler);
// From here on, each operation finishes before the next is appended: what overlap is measured by.
void scheduler_forbid_overlap(Scheduler *scheduler);
const Tally *scheduler_tally(const Scheduler *scheduler);
// For which starting the GPU's factorizations has kept the main thread, so far.
double scheduler_held_seconds(const Scheduler *scheduler);
// The ledger is kept from the first of these calls on.
void scheduler_start_ledger(Scheduler *scheduler);
Ledger scheduler_ledger(Scheduler *scheduler);
// Nothing is entered while it is shut. The scheduler is drained at both ends.
void scheduler_shut_ledger(Scheduler *scheduler, bool shut);

static inline Sequence sequence_begin(Scheduler *scheduler, Queue queue, Phase phase) {
    return (Sequence){.scheduler = scheduler, .queue = queue, .phase = phase};
}

// A sequence that goes on from this one's end.
static inline Sequence sequence_fork(const Sequence *sequence, Queue queue, Phase phase) {
    return (Sequence){.scheduler = sequence->scheduler,
                      .queue = queue,
                      .phase = phase,
                      .reached = sequence->reached};
}

// Makes the rest of the sequence wait for a event too.
void sequence_wait_for(Sequence *sequence, Event event);
// Appends an operation. Its operands pick the device: the network for a message, the GPU if any
// lies there, else the CPU. It is dropped if empty, or a copy onto itself.
void enqueue(Sequence *sequence, Operation operation);

// The end of everything appended so far.
Event scheduler_everything(const Scheduler *scheduler);
// Returns when the event is reached, computing meanwhile if the main thread may.
void scheduler_wait(Scheduler *scheduler, Event event);
// Finishes the sequence, then runs an OP_GETRF on the CPU while the rest of the scheduler goes on.
void scheduler_getrf(Sequence *sequence, Operation operation);
// The same with all threads, outside a solve.
void scheduler_getrf_with_all(Sequence *sequence, Operation operation);
// Keeps the scheduler going; for whoever holds the main thread for long.
ProgressHook scheduler_poll_hook(Scheduler *scheduler);
// The same, and computes briefly too; for whoever waits for something else.
ProgressHook scheduler_work_hook(Scheduler *scheduler);
