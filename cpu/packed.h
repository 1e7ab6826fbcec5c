// gemm and trsm on hetlin's own micro-kernels. A BLAS packs both operands on every call, so it
// needs large tiles. Here a thread packs its band of L once and keeps it while it works along the
// band, so tiles can be a few milliseconds long at no cost.
#pragma once

#include "kernels/kernels.h"

// One thread's packed operands.
typedef struct {
    const MicroKernel *kernel; // for FP64
    int64_t block_bytes; // the size of a block of the right operand that fits the level-2 cache
    char *left, *right;  // the packed operands; `left` has room for two small ones or a large one
    char *strip;         // one packed strip of a trsm's triangle
    uint64_t tags[2];    // of the operand in each half of `left`, or 0
    bool holds_large;    // one operand reaches into both halves
    int last_half;       // the half that was used last
} Packer;

// The limits of a gemm's left operand in elements, padding included, and of a trsm in rows.
enum { PACKED_LEFT_ELEMENTS = 600 << 10, PACKED_DEPTH = 384 };

// Allocates the buffers, unless `kernel` is NULL. packer_touch faults them in.
void packer_init(Packer *packer, const MicroKernel *kernel);
void packer_touch(Packer *packer);
void packer_destroy(Packer *packer);
// How many columns a gemm of this depth works on at a time.
int64_t packed_block_columns(const Packer *packer, Format format, int64_t depth);

// target -= left × right, with `target` and `right` stored by rows. Calls with the same nonzero
// `tag` must have the same `left`, which is then seldom packed again.
void packed_gemm(Packer *packer, View target, View left, View right, uint64_t tag);
// target = L^-1 target as OP_TRSM defines it, with `target` stored by rows.
void packed_trsm(Packer *packer, View target, View triangle, bool divides);
