// The micro-kernels: one block of a multiply, held in registers.
#pragma once

#include "hetlin/view.h"

enum { MAX_MICRO_ROWS = 8, MAX_MICRO_ROW_BYTES = 192 };

// A width that is whole strips for every kernel.
static inline int64_t strip_unit(Format format) {
    return MAX_MICRO_ROW_BYTES / element_bytes(format, HOST);
}

// A whole block of a target, stored by rows.
typedef struct {
    void *data;
    int64_t stride;
} Block;

// A packed left operand holds, for each k, the `rows` entries of column k. A packed right operand
// holds, for each k, the `columns` entries of row k. Both are padded with zeros. Strides and steps
// count elements.
typedef struct MicroKernel {
    const char *name;
    int rows, columns, element_bytes;
    const struct MicroKernel *in_fp32; // of one for FP64
    // c -= left × right. Meanwhile it brings `depth` elements from `upcoming` into the second
    // cache.
    void (*multiply)(int64_t depth, const void *left, const void *right, Block c,
                     const void *upcoming);
    // x = L^-1 x as in OP_TRSM, for a packed block x and a packed square
    void (*substitute)(const void *triangle, void *x, bool divides);
    // One strip of a left operand: `rows` rows of a matrix stored by columns.
    void (*pack_left)(int64_t depth, const void *from, int64_t stride, void *packed);
    // The same from up to `rows` rows, in either orientation.
    void (*pack_any_left)(View from, void *packed);
    // One row of a right operand, to and from its strips, which lie `step` apart.
    void (*pack_row)(int64_t length, const void *row, void *packed, int64_t step);
    void (*unpack_row)(int64_t length, void *row, const void *packed, int64_t step);
} MicroKernel;

extern const MicroKernel plain_kernel, avx2_kernel, avx512_kernel;
