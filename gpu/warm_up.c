#include "warm_up.h"

#include "launch.h"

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
