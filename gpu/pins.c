#include "pins.h"

#include <inttypes.h>
#include <unistd.h>

// Driver 580 refuses 512 GiB in one call, though it takes more than that in several.
static const int64_t LARGEST_PIECE = (int64_t)64 << 30;

// A piece this small is refused for some other reason than its size. And each copy searches the
// pieces, so they must stay few.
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

static void append(Pins *pins, PinnedPiece piece) {
    pins->pieces = or_exit(realloc(pins->pieces, (pins->count + 1) * sizeof piece));
    pins->pieces[pins->count++] = piece;
}

static bool register_pieces(Pins *pins, char *memory, int64_t bytes, Error *why) {
    int64_t done = 0, most = LARGEST_PIECE;
    while (done < bytes) {
        const PinnedPiece piece = {memory, memory + done,
                                   piece_size(memory + done, bytes - done, most)};
        Error refusal;
        if (CALL(&refusal, cudaHostRegister(piece.start, piece.bytes, cudaHostRegisterDefault))) {
            append(pins, piece);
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
        elaborate(why, "; then %s", later.text);
    return false;
}

bool pins_remove(Pins *pins, const void *memory, Error *why) {
    const int count = pins->count;
    return unregister_from(pins, 0, memory, why) &&
           (pins->count < count || fail(why, "no pinned range starts at %p", memory));
}

void pins_destroy(Pins *pins) {
    free(pins->pieces);
}

int64_t pins_bytes_left(const Pins *pins, const void *address) {
    for (int i = 0; i < pins->count; i++) {
        const uintptr_t offset = (uintptr_t)address - (uintptr_t)pins->pieces[i].start;
        if (offset < (uintptr_t)pins->pieces[i].bytes)
            return pins->pieces[i].bytes - (int64_t)offset;
    }
    return INT64_MAX;
}
