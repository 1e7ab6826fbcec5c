// The flow takes a rank's operations in program order and starts each as soon as what it waits for
// is done, on whichever device that runs. Nothing here blocks but flow_finish and flow_factor, and
// a full backlog.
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
} FlowObserver;

// A point in the flow: so many operations of each queue have finished. All zeros is the start.
typedef struct {
    uint32_t counts[DEVICE_COUNT][QUEUE_COUNT];
} Milestone;

typedef struct Flow Flow;

// A sequence of operations, each of which waits for the one before. A copy of a chain forks it.
typedef struct {
    Flow *flow;
    Queue queue;
    Phase phase;
    Milestone reached;
} Chain;

Flow *flow_open(Devices devices, FlowObserver observer);
void flow_close(Flow *flow);
// From here on, each operation finishes before the next is appended: what overlap is measured by.
void flow_forbid_overlap(Flow *flow);
const Tally *flow_tally(const Flow *flow);
// For which starting the GPU's factorizations has kept the main thread, so far.
double flow_held_seconds(const Flow *flow);
// The ledger is kept from the first of these calls on.
void flow_start_ledger(Flow *flow);
Ledger flow_ledger(Flow *flow);
// Nothing is entered while it is shut. The flow is drained at both ends.
void flow_shut_ledger(Flow *flow, bool shut);

static inline Chain chain_begin(Flow *flow, Queue queue, Phase phase) {
    return (Chain){.flow = flow, .queue = queue, .phase = phase};
}

// A chain that goes on from this one's end.
static inline Chain chain_fork(const Chain *chain, Queue queue, Phase phase) {
    return (Chain){.flow = chain->flow, .queue = queue, .phase = phase, .reached = chain->reached};
}

// Makes the rest of the chain wait for a milestone too.
void chain_after(Chain *chain, Milestone milestone);
// Appends an operation. Its operands pick the device: the network for a message, the GPU if any
// lies there, else the CPU. It is dropped if empty, or a copy onto itself.
void then(Chain *chain, Operation operation);

// The end of everything appended so far.
Milestone flow_everything(const Flow *flow);
// Returns when the milestone is reached, computing meanwhile if the main thread may.
void flow_finish(Flow *flow, Milestone milestone);
// Finishes the chain, then runs an OP_FACTOR on the CPU while the rest of the flow goes on.
void flow_factor(Chain *chain, Operation operation);
// The same with all threads, outside a solve.
void flow_factor_with_all(Chain *chain, Operation operation);
// Keeps the flow going; for whoever holds the main thread for long.
Chore flow_chore(Flow *flow);
// The same, and computes briefly too; for whoever waits for something else.
Chore flow_work(Flow *flow);
