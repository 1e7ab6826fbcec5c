#include "context.h"

#include "copy.h"
#include "launch.h"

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
