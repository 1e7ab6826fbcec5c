// The update's multiply and solve on hetlin's own micro-kernels. A BLAS packs both operands on
// every call, so it needs large tiles. Here a thread packs its band of L once and keeps it while
// it works along the band, so tiles can be a few milliseconds long at no cost.
#pragma once

#include "kernels/kernels.h"

// One thread's packed operands.
typedef struct {
    const MicroKernel *kernel; // for FP64
    int64_t block_bytes;       // of a right operand that stays in the second cache
    char *left, *right, *strip;
    uint64_t tags[2]; // name what each half of `left` holds; 0 is nothing
    bool holds_large; // one operand reaches into both
    int last_half;
} Packer;

// A multiply's left operand may have this many elements, padding included; a solve, so many rows.
enum { PACKED_LEFT_ELEMENTS = 600 << 10, PACKED_DEPTH = 384 };

void packer_init(Packer *packer, const MicroKernel *kernel);
void packer_touch(Packer *packer);
void packer_destroy(Packer *packer);
// How many columns a multiply of this depth works on at a time.
int64_t packed_block_columns(const Packer *packer, Format format, int64_t depth);

// target -= left × right, with `target` and `right` stored by rows. Calls with one `tag`, unless
// it is 0, must have the same `left`, which is then seldom packed again.
void packed_gemm(Packer *packer, View target, View left, View right, uint64_t tag);
// As OP_TRSM, with `target` stored by rows.
void packed_trsm(Packer *packer, View target, View triangle, bool divides);
