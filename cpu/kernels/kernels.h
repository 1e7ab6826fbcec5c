// The innermost loops. Each is compiled for several instruction sets, and runs on the calling
// thread, in host memory.
#pragma once

#include "hetlin/operation.h"

// Each does the operation of its name on one tile. They are in elementwise.c.
void copy_tile(View target, View source);
void move_rows_tile(const Operation *move);
void round_tile(View target, View source);
void generate_tile(View target, View row_states, View column_jumps);
void row_sums_tile(const Operation *operation);
void generated_product_tile(const Operation *product);

// The recursive getrf and trsm stop at a leaf: a block of up to this many columns or rows.
enum { LEAF_WIDTH = 8 };

// The best pivot among one thread's rows. It has cache lines of its own.
typedef struct {
    _Alignas(128) double magnitude; // -1 if there is none
    int64_t row;
} LocalPivot;

// One pass over some rows of a leaf, which finishes column j - 1 and prepares column j:
//   leaf(:, j - 1) *= scale;  leaf(:, j) -= leaf(:, 0 .. j - 1) × u;
// then finds column j's first entry of largest magnitude. With j = leaf.columns it only scales.
LocalPivot leaf_pass(View leaf, int64_t j, double scale, const double *u);
// leaf = L U without pivoting, in FP32, stored by columns.
void leaf_getrf_nopiv(View leaf);
// target = L^-1 target, for a unit lower triangle and a target in FP64, stored by rows.
void leaf_trsm(View target, View triangle);

// A micro-kernel computes one block of a gemm in registers, from one strip of each operand: a few
// rows of the left one, and a few columns of the right one.
enum { MAX_MICRO_ROWS = 8, MAX_MICRO_ROW_BYTES = 192 };

// A number of columns that is a whole number of strips for every micro-kernel.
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
    const struct MicroKernel *in_fp32; // the FP32 version of an FP64 kernel
    // c -= left × right. It also prefetches `depth` elements at `upcoming` to the level-2 cache.
    void (*gemm)(int64_t depth, const void *left, const void *right, Block c, const void *upcoming);
    // x = L^-1 x as in OP_TRSM, for a packed block x and a packed square
    void (*trsm)(const void *triangle, void *x, bool divides);
    // Packs one strip of a left operand: `rows` rows of a matrix stored by columns.
    void (*pack_left)(int64_t depth, const void *from, int64_t stride, void *packed);
    // Packs one such strip from up to `rows` rows in either orientation, more slowly.
    void (*pack_any_left)(View from, void *packed);
    // These copy one row of a right operand to and from its strips, which lie `step` apart.
    void (*pack_row)(int64_t length, const void *row, void *packed, int64_t step);
    void (*unpack_row)(int64_t length, void *row, const void *packed, int64_t step);
} MicroKernel;

extern const MicroKernel plain_kernel, avx2_kernel, avx512_kernel;
