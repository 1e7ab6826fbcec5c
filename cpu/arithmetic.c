// A tile's multiply and triangular solve, by hetlin's kernel where the bench has one.
#include "kernels.h"

enum { LEAF_ROWS = 8 };

void workspace_init(ThreadWorkspace *bench, const Blas *blas, const MicroKernel *kernel) {
    *bench = (ThreadWorkspace){.blas = blas};
    if (kernel)
        packer_init(&bench->packer, kernel);
}

void workspace_touch(ThreadWorkspace *bench) {
    if (bench->packer.kernel)
        packer_touch(&bench->packer);
    blas_enter_thread(bench->blas);
}

void workspace_destroy(ThreadWorkspace *bench) {
    packer_destroy(&bench->packer);
}

bool can_pack(const ThreadWorkspace *bench, View target, View right) {
    return bench->packer.kernel && !target.by_columns && !right.by_columns && target.columns > 1 &&
           right.rows > 0;
}

void gemm_tile(ThreadWorkspace *bench, View target, View left, View right, uint64_t tag) {
    const MicroKernel *kernel = bench->packer.kernel;
    if (kernel && can_pack(bench, target, right) &&
        round_up(left.rows, kernel->rows) * left.columns <= PACKED_LEFT_ELEMENTS)
        packed_gemm(&bench->packer, target, left, right, tag);
    else
        blas_gemm(bench->blas, target, left, right);
}

// Forward substitution with a unit triangle, on a target in FP64 stored by rows.
FOR_EACH_VECTOR_WIDTH static void substitute(View target, View triangle) {
    for (int64_t i = 1; i < target.rows; i++) {
        double *restrict row = view_at(target, i, 0);
        for (int64_t k = 0; k < i; k++) {
            const double *restrict solved = view_at(target, k, 0);
            const double factor = *view_at(triangle, i, k);
            for (int64_t j = 0; j < target.columns; j++)
                row[j] -= factor * solved[j];
        }
    }
}

// Recursion turns nearly all of it into multiplies, and runs about twice as fast as dtrsm.
void trsm_tile(ThreadWorkspace *bench, View target, View triangle, bool divides) {
    const bool is_leaf = target.rows <= LEAF_ROWS;
    if (!target.by_columns && bench->packer.kernel && target.rows <= PACKED_DEPTH) {
        packed_trsm(&bench->packer, target, triangle, divides);
    } else if (target.by_columns || (is_leaf && (target.format != FP64 || divides))) {
        blas_trsm(bench->blas, target, triangle, divides);
    } else if (is_leaf) {
        substitute(target, triangle);
    } else {
        const Range upper = {0, round_up(target.rows / 2, LEAF_ROWS)};
        const Range lower = {upper.end, target.rows};
        trsm_tile(bench, view_rows(target, upper), view_block(triangle, upper, upper), divides);
        gemm_tile(bench, view_rows(target, lower), view_block(triangle, lower, upper),
                  view_rows(target, upper), 0);
        trsm_tile(bench, view_rows(target, lower), view_block(triangle, lower, lower), divides);
    }
}
