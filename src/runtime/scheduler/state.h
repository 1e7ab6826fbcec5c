// What the scheduler and its account of time share.
#pragma once

#include "scheduler.h"

enum { BACKLOG = 1024 };

typedef struct {
    Operation operation;
    Phase phase;
    Event after;
} QueuedOperation;

// One queue of one device. Operations are appended, then started on the device, then finished.
typedef struct {
    uint32_t appended, started, finished;
    QueuedOperation entries[BACKLOG];
} QueueState;

typedef struct {
    bool running;
    TimeUse time_use;
    Use current[PLACE_COUNT];
    double clock[PLACE_COUNT]; // when that use began
} TimeUseCounter;

struct Scheduler {
    Devices devices;
    Device *device[DEVICE_COUNT];
    SchedulerObserver observer;
    bool one_at_a_time;
    bool factoring; // the main thread is in scheduler_getrf
    Tally tally;
    double polled_at; // by enqueue
    double held_seconds;
    uint32_t idle_polls;
    TimeUseCounter counter;
    QueueState queues[DEVICE_COUNT][QUEUE_COUNT];
};

static inline bool has_happened(const Scheduler *scheduler, const Event *event) {
    for (DeviceIndex index = 0; index < DEVICE_COUNT; index++)
        for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
            if (scheduler->queues[index][queue].finished < event->counts[index][queue])
                return false;
    return true;
}

// time_use.c
void time_use_note_finished(Scheduler *scheduler, DeviceIndex device, const QueuedOperation *entry,
                            Timing timing);
// For whenever an operation has started or finished.
void time_use_note_change(Scheduler *scheduler);
