// For tests that go through the plug-in: an open GPU, and matrices that live on both sides.
#pragma once

#include "hetlin/gpu.h"

#include <setjmp.h>
#include <stddef.h>

#include <cmocka.h>

extern const GpuPlugin hetlin_gpu_plugin;

// A failure prints its reason and exits with EXIT_DEVICE_FAILED.
GpuDevice *open_gpu(void);

// Waits for the queue's oldest operation.
Timing finish(GpuDevice *gpu, Queue queue);
// Submits it to the panel queue, and waits.
Timing run(GpuDevice *gpu, Operation operation);

typedef struct {
    int64_t rows, columns;
    bool by_columns;
    int64_t stride; // 0 for no gaps
} Layout;

// `host` is pinned, and has the same layout as `gpu`.
typedef struct {
    View host, gpu;
} Pair;

// Both sides hold the same seeded values, between -0.5 and 0.5.
Pair pair_new(GpuDevice *gpu, Layout layout);
// Both sides hold one row of these.
Pair pair_of_indices(GpuDevice *gpu, const int64_t *indices, int64_t count);
void pair_free(GpuDevice *gpu, Pair pair);

void upload(GpuDevice *gpu, Pair pair);
void download(GpuDevice *gpu, Pair pair);

// Runs a scene in a process of its own, since the simulator reads its settings once and answers
// misuse by aborting.

typedef void Scene(void);

typedef struct {
    int status; // the exit status, or 128 + the signal
    char output[4096];
} Outcome;

// `variables` is "NAME=value NAME=value ...". The calling process must not use the simulator.
Outcome play(Scene *scene, const char *variables);

// Fails the test, showing the output, unless it has this status and contains these words.
void expect_outcome(Outcome outcome, int status, const char *words);
