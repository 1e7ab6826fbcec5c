// One stream for each queue, and the events that order and time its operations.
#pragma once

#include "call.h"
#include "coverage.h"
#include "hetlin/device.h"

// An operation that has not been collected.
typedef struct {
    cudaEvent_t begin, end;
    double submitted; // on the host's clock
    bool in_update;
} Flight;

typedef struct {
    cudaStream_t handle;
    Flight ring[QUEUE_DEPTH];
    int oldest, count;
} Stream;

typedef struct {
    Stream of[QUEUE_COUNT];
    // CUDA gives only the time between two events, as a float. Measuring from the end last
    // collected keeps those times short, and so precise, however long the job runs.
    cudaEvent_t anchor;
    double anchor_seconds; // on the GPU's clock, which starts at streams_start_clock()
    double host_offset;    // the host's clock less the GPU's
    Coverage multiplied;
} Streams;

// `streams` starts as zeros. Destroy it even if this fails.
bool streams_create(Streams *streams, Error *why);
bool streams_destroy(Streams *streams, Error *why);
// Waits for the device. Call it once, before the first operation to be timed.
bool streams_start_clock(Streams *streams, Error *why);

// These two go before and after the calls that make up an operation.
bool streams_begin(Streams *streams, Queue queue, bool in_update, Error *why);
bool streams_end(Streams *streams, Queue queue, Error *why);

// As Device's `order` and `collect`.
bool streams_order(Streams *streams, Queue queue, Queue other, int position, Error *why);
typedef enum { STILL_RUNNING, COLLECTED, POLL_FAILED } Poll;
Poll streams_collect(Streams *streams, Queue queue, Timing *timing, Error *why);
