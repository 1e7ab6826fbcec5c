// How an operation is cut into tiles, and how one thread runs one tile.
#pragma once

#include "blas.h"
#include "packed.h"

// What one thread computes with: its copy of the BLAS, and its buffers for packed operands.
typedef struct {
    const Blas *blas;
    Packer packer; // if it has no kernel, the BLAS does all the work
} ThreadWorkspace;

// An operation's rows are cut into bands, and each band into tiles, taken from left to right.
typedef struct {
    int64_t rows, columns; // of the whole target; for OP_MOVE_ROWS, `rows` counts the list
    int64_t band_rows;
    int64_t tile_columns;
    int64_t brief_tile_columns; // for a thread that must be free again in a few milliseconds
} Tiling;

enum { MAX_BANDS = 256 };

// The tiling for this many threads, whose workspaces all have the same kernel as this one.
Tiling tiling_for(const Operation *operation, const ThreadWorkspace *workspace, int threads);
// The operation, restricted to this block of its target.
Operation operation_tile(const Operation *operation, Range rows, Range columns);
// Runs a tile to its end. Gemm tiles with the same nonzero `tag` must have the same left operand.
void run_tile(ThreadWorkspace *workspace, const Operation *tile, uint64_t tag);
// target = L^-1 target, as OP_TRSM defines it.
void trsm_tile(ThreadWorkspace *workspace, View target, View triangle, bool divides);
