// The plug-in's face: GpuDevice's functions, which turn a failed call into a reason or a report.
#include "listing.h"
#include "warm_up.h"

#include <inttypes.h>
#include <nvtx3/nvToolsExt.h>

#ifndef GPU_SIMULATED
#define GPU_SIMULATED false
#endif

typedef struct {
    GpuDevice face; // first, so that a Device or a GpuDevice is also a Gpu
    FailureHandler on_failure;
    Context context;
    nvtxRangeId_t timed;
} Gpu;

static void insist(const Gpu *gpu, bool succeeded, const Error *why) {
    if (!succeeded)
        gpu->on_failure.fail(gpu->on_failure.context, why);
}

static void submit(Device *device, Queue queue, const Operation *operation) {
    Gpu *gpu = (Gpu *)device;
    Streams *streams = &gpu->context.streams;
    Error why;
    nvtxRangePushA(operation_name(operation->kind));
    const bool started = streams_begin(streams, queue, operation->in_update, &why) &&
                         context_enqueue(&gpu->context, queue, operation, &why) &&
                         streams_end(streams, queue, &why);
    nvtxRangePop();
    insist(gpu, started, &why);
}

static void order(Device *device, Queue queue, Queue other, int position) {
    Gpu *gpu = (Gpu *)device;
    Error why;
    insist(gpu, streams_order(&gpu->context.streams, queue, other, position, &why), &why);
}

static bool collect(Device *device, Queue queue, Timing *timing) {
    Gpu *gpu = (Gpu *)device;
    Error why;
    const Poll poll = streams_collect(&gpu->context.streams, queue, timing, &why);
    insist(gpu, poll != POLL_FAILED, &why);
    return poll == COLLECTED;
}

static void *allocate(Device *device, int64_t bytes, Error *why) {
    (void)device;
    void *memory;
    if (CALL(why, cudaMalloc(&memory, larger(bytes, 1)))) // no bytes would give NULL
        return memory;
    elaborate(why, " for %" PRId64 " bytes", bytes);
    return NULL;
}

static void release(Device *device, void *memory, int64_t bytes) {
    (void)bytes;
    Error why;
    insist((Gpu *)device, CALL(&why, cudaFree(memory)), &why);
}

static void close_gpu(Device *device) {
    Gpu *gpu = (Gpu *)device;
    Error why;
    insist(gpu, context_destroy(&gpu->context, &why), &why);
    pins_destroy(&gpu->context.pins);
    free(gpu);
}

static int64_t free_bytes(GpuDevice *face, int sharers) {
    size_t unused = 0, total = 0;
    Error why;
    insist((Gpu *)face, CALL(&why, cudaMemGetInfo(&unused, &total)), &why);
    return larger((int64_t)unused / sharers - gpu_margin((int64_t)total / sharers), 0);
}

static bool pin(GpuDevice *face, void *memory, int64_t bytes, Error *why) {
    return pins_add(&((Gpu *)face)->context.pins, memory, bytes, why);
}

static void unpin(GpuDevice *face, void *memory) {
    Gpu *gpu = (Gpu *)face;
    Error why;
    insist(gpu, pins_remove(&gpu->context.pins, memory, &why), &why);
}

static void mark_timed(GpuDevice *face, bool begins) {
    Gpu *gpu = (Gpu *)face;
    if (begins)
        gpu->timed = nvtxRangeStartA("timed");
    else
        nvtxRangeEnd(gpu->timed);
}

static int64_t getrf_workspace_bytes(GpuDevice *face, int64_t rows, int64_t columns) {
    Gpu *gpu = (Gpu *)face;
    int64_t bytes = 0;
    Error why;
    insist(gpu, solver_prepare(&gpu->context.solver, rows, columns, &bytes, &why), &why);
    return bytes;
}

static GpuDevice *open_gpu(int index, FailureHandler on_failure, Error *why) {
    prepare_environment();
    Gpu *gpu = new_array(1, sizeof *gpu);
    gpu->on_failure = on_failure;
    gpu->face = (GpuDevice){
        .device = {.submit = submit,
                   .order = order,
                   .collect = collect,
                   .allocate = allocate,
                   .release = release,
                   .close = close_gpu},
        .free_bytes = free_bytes,
        .pin = pin,
        .unpin = unpin,
        .mark_timed = mark_timed,
        .getrf_workspace_bytes = getrf_workspace_bytes,
    };
    Context *context = &gpu->context;
    GpuSoftware *software = &gpu->face.software;
    if (context_create(context, index, why) && read_versions(software, why) &&
        blas_read_math_mode(&context->blas[QUEUE_PANEL], software->math_mode,
                            sizeof software->math_mode, why) &&
        warm_up(context, why) && streams_start_clock(&context->streams, why))
        return &gpu->face;

    Error later;
    if (!context_destroy(context, &later))
        elaborate(why, "; then %s", later.text);
    free(gpu);
    return NULL;
}

const GpuPlugin hetlin_gpu_plugin = {
    .abi = GPU_PLUGIN_ABI,
    .simulated = GPU_SIMULATED,
    .list = list_gpus,
    .open = open_gpu,
};
