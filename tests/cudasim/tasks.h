// Deferred work. A task runs at a random time that its order allows, and is checked against every
// task that it is not ordered with.
#pragma once

#include "hetlin/view.h"
#include "memory.h"
#include "mpi_link.h"

#include <cuda_runtime_api.h>

// The last is no real stream: it counts the tasks that the host has ended itself.
enum { MOST_STREAMS = 32, HOST_STREAM = MOST_STREAMS - 1 };

// A point in the GPU's history: how many tasks of each stream come before it (a vector clock),
// and its time on the virtual clock, which is on clock_seconds()'s scale.
typedef struct {
    int64_t tasks[MOST_STREAMS];
    double seconds;
} Moment;

// Moves `moment` on until it is not before `other`.
void moment_follow(Moment *moment, const Moment *other);

// Each engine takes one task at a time on the virtual clock.
typedef enum { ENGINE_COMPUTE, ENGINE_UPLOAD, ENGINE_DOWNLOAD, ENGINE_PEER, ENGINE_COUNT } Engine;
typedef struct {
    Engine engine;
    double seconds;
} EngineTime;

EngineTime cost_of_flops(double flops);
EngineTime cost_of_bytes(Engine engine, double bytes);

typedef enum { READS, WRITES } AccessKind;
typedef struct {
    Patch patch;
    AccessKind use;
    // Only for numbers in device memory: where the routine counts offsets from, and in what unit.
    const char *origin;
    int64_t element_bytes;
} Access;

typedef struct GpuTask GpuTask;
typedef void TaskStep(GpuTask *task);
struct GpuTask {
    const char *name;
    void *arguments;
    // If set, it adds the accesses that depend on device memory, just before `run`.
    TaskStep *add_late_accesses;
    TaskStep *run;
    TaskStep *on_seen; // if set, called when the host learns that the task has run
    View result;       // `run` points this at an element that CUDASIM_CORRUPT may disturb

    Access *accesses;
    int64_t access_count, access_capacity;
    GpuTask *next;
    int stream;
    Moment end;
    bool corrupt, has_run, seen;
    // Only while some memory is shared between processes:
    RankTimes heard; // as it was submitted
    bool has_heard, is_in_ledgers;
};

// Copies the arguments. Submitting the task gives it away.
GpuTask *task_new(const char *name, TaskStep *run, const void *arguments, size_t bytes);
void task_uses_device(GpuTask *task, Patch patch, AccessKind use);
void task_uses_numbers(GpuTask *task, Access access);
void task_uses_host(GpuTask *task, Patch patch, AccessKind use);
// Puts the task at `tail`, the end of that stream, and moves the tail past it.
void task_submit(GpuTask *task, int stream, Moment *tail, EngineTime cost);

// For a task that is on no stream, such as a message. It follows what the host has seen by the
// first call, and precedes what is submitted after the second, which gives it away. The caller runs
// it.
void task_begin_on_host(GpuTask *task);
void task_end_on_host(GpuTask *task);

// The first number of these bytes, or no data if they hold no whole ones.
View first_number_of(Patch patch);
// Changes the first element, if there is any data, as CUDASIM_CORRUPT asks.
void disturb(View result);

// The present moment, which follows every task that the host has seen finish.
const Moment *host_moment(void);
// Whether the GPU has run every task before the moment.
bool moment_has_passed(const Moment *moment);
// Records that the host has seen the GPU pass the moment.
void moment_seen(const Moment *moment);

// Runs a few tasks, or none.
void tasks_make_progress(void);
// Whether any task is not yet seen to have finished.
bool tasks_in_flight(void);

// Submits the task to a stream, which then owns it.
void stream_submit(cudaStream_t stream, GpuTask *task, EngineTime cost);
// Waits for the stream, as a library may inside a call. Since it may as well not, that orders
// nothing for the race check.
void stream_drain(cudaStream_t stream);
