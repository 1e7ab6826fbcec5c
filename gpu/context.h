// Everything that an open GPU holds, and the choice of who does each operation.
#pragma once

#include "blas.h"
#include "factor.h"
#include "pins.h"
#include "streams.h"

typedef struct {
    Streams streams;
    Blas blas[QUEUE_COUNT];
    Cusolver solver; // on QUEUE_PANEL
    Pins pins;
    int64_t pitch_limit;
    void *warm_up_memory;
} Context;

// `context` starts as zeros. Destroy it even if this fails.
bool context_create(Context *context, int index, Error *why);
// It stops at the first failure, after which nothing on the GPU can be trusted.
bool context_destroy(Context *context, Error *why);

// Puts the operation's calls on the queue's stream, with no events.
bool context_enqueue(Context *context, Queue queue, const Operation *operation, Error *why);
