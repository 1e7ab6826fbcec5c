#include "plugin.h"

#include <inttypes.h>
#include <nvtx3/nvToolsExt.h>

static bool select_gpu(int index, Error *why) {
    const cudaError_t error = cudaSetDevice(index); // which creates CUDA's own context
    if (runtime_succeeded(error, "cudaSetDevice", why))
        return true;
    if (error == cudaErrorDevicesUnavailable)
        elaborate(why, "; another process may hold the GPU in exclusive mode");
    return false;
}

bool context_create(Context *context, int index, Error *why) {
    struct cudaDeviceProp chip;
    if (!select_gpu(index, why) || !CALL(why, cudaGetDeviceProperties(&chip, index)) ||
        !streams_create(&context->streams, why))
        return false;
    context->pitch_limit = (int64_t)chip.memPitch;
    const Stream *streams = context->streams.of;
    for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
        if (!blas_create(&context->blas[queue], streams[queue].handle, &chip, why))
            return false;
    return solver_create(&context->solver, streams[QUEUE_PANEL].handle, why);
}

bool context_destroy(Context *context, Error *why) {
    // With no stream there is nothing else, and a call could create a context on the wrong GPU.
    if (!context->streams.of[0].handle)
        return true;
    if (!CALL(why, cudaDeviceSynchronize()) || !CALL(why, cudaFree(context->warm_up_memory)) ||
        !solver_destroy(&context->solver, why))
        return false;
    for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
        if (!blas_destroy(&context->blas[queue], why))
            return false;
    return streams_destroy(&context->streams, why);
}

static bool copy(Context *context, Queue queue, View target, View source, Error *why) {
    const bool reorients = target.by_columns != source.by_columns;
    if (target.place == HOST && source.place == HOST)
        return fail(why, "the GPU does not copy within the host");
    if (reorients && target.place != source.place)
        return fail(why, "a copy between host and GPU cannot change orientation");
    if (reorients)
        return blas_reorient(&context->blas[queue], target, source, why);
    // A kernel heeds its stream's priority. A copy engine would keep it behind large transfers.
    if (target.place == source.place && target.format != INT64) {
        const Operation move = target.by_columns
                                   ? op_copy(view_transposed(target), view_transposed(source))
                                   : op_copy(target, source);
        return launch_move_rows(context->streams.of[queue].handle, &move, why);
    }
    return copy_lines(context->streams.of[queue].handle, target, source, &context->pins,
                      context->pitch_limit, why);
}

bool context_enqueue(Context *context, Queue queue, const Operation *operation, Error *why) {
    cudaStream_t stream = context->streams.of[queue].handle;
    const Blas *blas = &context->blas[queue];
    switch (operation->kind) {
    case OP_COPY:
        return copy(context, queue, operation->target, operation->source, why);
    case OP_GENERATE:
        return launch_generate(stream, operation, why);
    case OP_GENERATED_PRODUCT:
        return launch_generated_product(stream, operation, why);
    case OP_WEIGH:
        return launch_weigh(stream, operation, why);
    case OP_ROUND:
        return launch_round(stream, operation->target, operation->source, why);
    case OP_MOVE_ROWS:
        return launch_move_rows(stream, operation, why);
    case OP_STRICT_LOWER:
        return launch_strict_lower(stream, operation->target, operation->source, why);
    case OP_DIVIDE:
        return launch_divide(stream, operation->target, operation->left, why);
    case OP_TRSM:
        return blas_solve(blas, operation->target, operation->left,
                          operation->divides ? LOWER : UNIT_LOWER, why);
    case OP_TRSV:
        return blas_solve(blas, operation->target, operation->left, UPPER, why);
    case OP_GEMM:
        return blas_gemm(blas, operation, why);
    case OP_GETRF:
        if (operation->target.format == FP32)
            return launch_leaf(stream, operation->target, why);
        return queue == QUEUE_PANEL ? solver_factor(&context->solver, operation, why)
                                    : fail(why, "the GPU factors only on its panel queue");
    default:
        return fail(why, "the GPU has no operation '%s'", operation_name(operation->kind));
    }
}

enum { ORDER = 32, ROWS = ORDER / QUEUE_COUNT };

// A stream and its handle finish starting at their first use. Each updates its own rows.
static bool use_each_queue(Context *context, View target, View factor, Error *why) {
    for (Queue queue = 0; queue < QUEUE_COUNT; queue++) {
        const Range rows = range_from((int64_t)queue * ROWS, ROWS);
        const Operation multiply =
            op_gemm(view_rows(target, rows), view_rows(factor, rows), factor);
        if (!context_enqueue(context, queue, &multiply, why))
            return false;
    }
    return true;
}

bool warm_up(Context *context, Error *why) {
    View both = view_packed((View){.place = GPU}, 2L * ORDER, ORDER);
    if (!load_own_kernels(why) ||
        !CALL(why, cudaMalloc(&context->warm_up_memory, view_bytes(both))))
        return false;
    both.data = context->warm_up_memory;
    cudaStream_t stream = context->streams.of[QUEUE_PANEL].handle;
    return CALL(why, cudaMemsetAsync(both.data, 0, view_bytes(both), stream)) &&
           CALL(why, cudaDeviceSynchronize()) &&
           use_each_queue(context, view_rows(both, range_from(0, ORDER)),
                          view_rows(both, range_from(ORDER, ORDER)), why);
}

// The plug-in's face: GpuDevice's functions, which turn a failed call into a reason or a report.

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
