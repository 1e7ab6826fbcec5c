// How one thread runs a tile: in slices, between which it can turn to something more urgent.
#pragma once

#include "blas.h"
#include "tiling.h"

// What one thread computes with: its copy of the BLAS, and its buffers for packed operands.
typedef struct {
    const Blas *blas;
    Packer packer; // the BLAS does the work for which it has no kernel
} ThreadWorkspace;

// Any thread can go on with a tile where another has stopped.
typedef struct {
    Operation operation;
    OperandTags tags;
    int64_t done; // how far it has got: 0 at first, and under 2^32
    bool is_finished;
    double multiplied; // a gemm's flops since the thread took the tile
} Tile;

typedef struct {
    double flops; // for a gemm on hetlin's own kernel, with one in FP32 counted as 1/2, BF16 as 1/4
    bool cuts_blas; // whether a gemm on the BLAS is sliced too, which slows it
} SliceSize;

// Runs the tile's next slice. Returns its flops as SliceSize counts them, so 0 for other work.
double run_slice(ThreadWorkspace *workspace, Tile *tile, SliceSize size);
// target -= left × right, all stored by columns, as in a panel.
void gemm_by_columns(const ThreadWorkspace *workspace, View target, View left, View right);
// target = L^-1 target, as OP_TRSM defines it.
void trsm_tile(ThreadWorkspace *workspace, View target, View triangle, bool divides);
