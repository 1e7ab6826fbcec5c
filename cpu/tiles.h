// What one thread does to one tile.
#pragma once

#include "blas.h"
#include "hetlin/vectors.h"
#include "packed.h"

// A thread's own tools.
typedef struct {
    const Blas *blas;
    Packer packer; // with no kernel, the BLAS does its work
} ThreadWorkspace;

void workspace_init(ThreadWorkspace *bench, const Blas *blas, const MicroKernel *kernel);
// For the thread that will use it: puts its buffers, and the BLAS's, in that thread's memory.
void workspace_touch(ThreadWorkspace *bench);
void workspace_destroy(ThreadWorkspace *bench);

// An operation's rows are cut into bands, and each band is worked through from left to right.
typedef struct {
    int64_t rows, columns; // of the whole; for OP_MOVE_ROWS, `rows` counts the list
    int64_t band_rows;
    int64_t tile_columns, brief_tile_columns;
} Tiling;

enum { MAX_BANDS = 256 };

// For a team whose benches are all like this one.
Tiling tiling_for(const Operation *operation, const ThreadWorkspace *bench, int threads);
// The same operation on a part of its target.
Operation operation_tile(const Operation *operation, Range rows, Range columns);
// Tiles with one `tag`, unless it is 0, have the same left operand.
void run_tile(ThreadWorkspace *bench, const Operation *tile, uint64_t tag);

void copy_tile(View target, View source);
void move_rows_tile(const Operation *move);
void round_tile(View target, View source);
void generate_tile(View target, View row_states, View column_jumps);
void weigh_tile(const Operation *weigh);
void generated_product_tile(const Operation *product);
void gemm_tile(ThreadWorkspace *bench, View target, View left, View right, uint64_t tag);
void trsm_tile(ThreadWorkspace *bench, View target, View triangle, bool divides);
// Whether gemm_tile would use the bench's own kernel.
bool can_pack(const ThreadWorkspace *bench, View target, View right);
