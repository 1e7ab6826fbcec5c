// Host memory that is registered with CUDA, in pieces that the driver accepts.
#pragma once

#include "call.h"

// One call of cudaHostRegister.
typedef struct {
    const void *range; // the start of the memory that it is a piece of
    char *start;
    int64_t bytes;
} PinnedPiece;

// It starts as zeros.
typedef struct {
    int count;
    PinnedPiece *pieces;
} Pins;

// Pins all of the range, or none of it.
bool pins_add(Pins *pins, void *memory, int64_t bytes, Error *why);
bool pins_remove(Pins *pins, const void *memory, Error *why);
// Frees the list, and unpins nothing.
void pins_destroy(Pins *pins);

// The bytes from this address to the end of its piece, or INT64_MAX if it is in none.
int64_t pins_bytes_left(const Pins *pins, const void *address);
