// The state of a scheduler.
#pragma once

#include "scheduler.h"

enum { BACKLOG = 1024 };

typedef struct {
    Operation operation;
    Phase phase;
    Event after;
} Entry;

// One queue of one device. Entries are appended, then started on the device, then finished.
typedef struct {
    uint32_t appended, started, finished;
    Entry entries[BACKLOG];
} Lane;

typedef struct {
    bool kept;
    Ledger ledger;
    Use current[PLACE_COUNT];
    double clock[PLACE_COUNT]; // when that use began
} Books;

struct Scheduler {
    Devices devices;
    Device *device[DEVICE_COUNT];
    SchedulerObserver observer;
    bool one_at_a_time;
    bool factoring; // the main thread is in scheduler_getrf
    Tally tally;
    double held_seconds;
    Books books;
    Lane lanes[DEVICE_COUNT][QUEUE_COUNT];
};

static inline bool is_reached(const Scheduler *scheduler, const Event *event) {
    for (DeviceIndex index = 0; index < DEVICE_COUNT; index++)
        for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
            if (scheduler->lanes[index][queue].finished < event->counts[index][queue])
                return false;
    return true;
}

// ledger.c
void book_finished(Scheduler *scheduler, DeviceIndex device, const Entry *entry, Timing timing);
// For whenever an operation has started or finished.
void book_change(Scheduler *scheduler);
