#include "copy.h"

static enum cudaMemcpyKind direction(View target, View source) {
    if (target.place == HOST)
        return cudaMemcpyDeviceToHost;
    return source.place == HOST ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToDevice;
}

static bool has_gaps(View view) {
    return view_extent(view) > view.rows * view.columns;
}

// What the calls of one copy have in common.
typedef struct {
    cudaStream_t stream;
    enum cudaMemcpyKind kind;
    const Pins *pins;
} Transfer;

// The bytes from here to the end of the host's pinned piece.
static int64_t bytes_in_piece(const Transfer *transfer, const char *to, const char *from) {
    if (transfer->kind == cudaMemcpyDeviceToDevice)
        return INT64_MAX;
    return pins_bytes_left(transfer->pins, transfer->kind == cudaMemcpyDeviceToHost ? to : from);
}

static bool copy_bytes(const Transfer *transfer, char *to, const char *from, int64_t bytes,
                       Error *why) {
    int64_t count;
    for (int64_t done = 0; done < bytes; done += count) {
        count = smaller(bytes - done, bytes_in_piece(transfer, to + done, from + done));
        if (!CALL(why,
                  cudaMemcpyAsync(to + done, from + done, count, transfer->kind, transfer->stream)))
            return false;
    }
    return true;
}

bool copy_lines(cudaStream_t stream, View target, View source, const Pins *pins,
                int64_t pitch_limit, Error *why) {
    const Transfer transfer = {stream, direction(target, source), pins};
    if (!has_gaps(target) && !has_gaps(source))
        return copy_bytes(&transfer, target.data, source.data, view_bytes(target), why);

    const int64_t lines = view_lines(target),
                  width = view_line_length(target) * view_element_bytes(target);
    const int64_t target_pitch = target.stride * view_element_bytes(target);
    const int64_t source_pitch = source.stride * view_element_bytes(target);
    const int64_t host_pitch = target.place == HOST ? target_pitch : source_pitch;
    const bool far_apart = larger(target_pitch, source_pitch) > pitch_limit;
    for (int64_t line = 0; line < lines;) {
        char *to = (char *)target.data + line * target_pitch;
        const char *from = (const char *)source.data + line * source_pitch;
        const int64_t room = bytes_in_piece(&transfer, to, from);
        // A line goes alone if it straddles two pieces, or if lines are gigabytes apart and so few.
        const bool alone = room < width || far_apart;
        const int64_t count = alone ? 1 : smaller(lines - line, (room - width) / host_pitch + 1);
        if (alone ? !copy_bytes(&transfer, to, from, width, why)
                  : !CALL(why, cudaMemcpy2DAsync(to, target_pitch, from, source_pitch, width, count,
                                                 transfer.kind, stream)))
            return false;
        line += count;
    }
    return true;
}
