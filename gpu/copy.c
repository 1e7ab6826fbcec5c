// Pins host memory in pieces that the driver accepts, and copies to and from it. CUDA refuses a
// copy that spans two pieces, so one copy may take several calls.
#include "plugin.h"

#include <inttypes.h>
#include <unistd.h>

// Driver 580 refuses 512 GiB in one call, though it takes more than that in several.
static const int64_t LARGEST_PIECE = (int64_t)64 << 30;

// A refused piece is tried again at half the size, unless it is so small that its size cannot be
// the cause, or the pieces would grow too many for each copy to search.
static bool is_worth_halving(int64_t piece_bytes, int64_t range_bytes) {
    enum { SMALL_PIECE = 1 << 20, MANY_PIECES = 256 };
    return piece_bytes > larger(SMALL_PIECE, range_bytes / MANY_PIECES);
}

// Pinning goes by pages, so two pieces must not share one.
static int64_t piece_size(const char *start, int64_t bytes_left, int64_t most) {
    if (bytes_left <= most)
        return bytes_left;
    return most - (int64_t)((uintptr_t)(start + most) % sysconf(_SC_PAGESIZE));
}

static bool register_pieces(Pins *pins, char *memory, int64_t bytes, Error *why) {
    int64_t done = 0, most = LARGEST_PIECE;
    while (done < bytes) {
        const PinnedPiece piece = {memory, memory + done,
                                   piece_size(memory + done, bytes - done, most)};
        Error refusal;
        if (CALL(&refusal, cudaHostRegister(piece.start, piece.bytes, cudaHostRegisterDefault))) {
            pins->pieces = or_exit(realloc(pins->pieces, (pins->count + 1) * sizeof piece));
            pins->pieces[pins->count++] = piece;
            done += piece.bytes;
        } else if (is_worth_halving(piece.bytes, bytes)) {
            most = piece.bytes / 2;
        } else {
            return fail(why, "%s after %" PRId64 " of %" PRId64 " bytes", refusal.text, done,
                        bytes);
        }
    }
    return true;
}

// Unregisters the pieces from `first` on that belong to this range.
static bool unregister_from(Pins *pins, int first, const void *memory, Error *why) {
    for (int i = pins->count - 1; i >= first; i--) {
        if (pins->pieces[i].range != memory)
            continue;
        if (!CALL(why, cudaHostUnregister(pins->pieces[i].start)))
            return false;
        pins->pieces[i] = pins->pieces[--pins->count];
    }
    return true;
}

bool pins_add(Pins *pins, void *memory, int64_t bytes, Error *why) {
    const int first = pins->count;
    if (register_pieces(pins, memory, bytes, why))
        return true;
    Error later;
    if (!unregister_from(pins, first, memory, &later))
        error_append(why, "; then %s", later.text);
    return false;
}

bool pins_remove(Pins *pins, const void *memory, Error *why) {
    const int count = pins->count;
    return unregister_from(pins, 0, memory, why) &&
           (pins->count < count || fail(why, "no pinned range starts at %p", memory));
}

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

// The bytes from the address on the host to the end of its pinned piece; INT64_MAX if in none.
static int64_t bytes_in_piece(const Transfer *transfer, const char *to, const char *from) {
    if (transfer->kind == cudaMemcpyDeviceToDevice)
        return INT64_MAX;
    const char *on_host = transfer->kind == cudaMemcpyDeviceToHost ? to : from;
    for (int i = 0; i < transfer->pins->count; i++) {
        const PinnedPiece piece = transfer->pins->pieces[i];
        const uintptr_t offset = (uintptr_t)on_host - (uintptr_t)piece.start;
        if (offset < (uintptr_t)piece.bytes)
            return piece.bytes - (int64_t)offset;
    }
    return INT64_MAX;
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
        // A line is copied alone if it straddles two pieces, or if the pitch is beyond the limit.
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
