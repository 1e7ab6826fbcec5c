#include "row_sums.h"

#include <xxhash.h>

// Collective.
static double euclidean_norm(Group group, const double *values, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += values[i] * values[i];
    return sqrt(group_reduce_one(group, REDUCE_SUM, sum));
}

// Collective. Records are compared by these, so the signs may never change.
static void project(const Problem *problem, Group row, double *projections) {
    const Axis *columns = &problem->layout->columns;
    const double *x = storage_solution(problem->storage);
    for (int64_t j = 0; j < axis_local(columns, problem->layout->n); j++) {
        const uint64_t signs = XXH3_64bits_withSeed("x", 1, (uint64_t)axis_global(columns, j));
        for (int i = 0; i < PROJECTION_COUNT; i++)
            projections[i] += signs >> i & 1 ? -x[j] : x[j];
    }
    group_reduce(row, REDUCE_SUM, projections, PROJECTION_COUNT);
}

Verdict verify_solution(const Problem *problem, const Grid *grid) {
    const Layout *layout = problem->layout;
    const int64_t rows = axis_size(&layout->rows),
                  columns = axis_local(&layout->columns, layout->n);
    const double *x = storage_solution(problem->storage);
    const RowSums sums = sum_rows(problem, grid, x);
    Verdict verdict = {
        .norm_r = group_infinity_norm(grid->all, sums.residuals, rows),
        .norm_a = group_infinity_norm(grid->all, sums.magnitudes, rows),
        .norm_x = group_infinity_norm(grid->all, x, columns),
        .norm_b = group_infinity_norm(grid->all, sums.b, rows),
        .norm2_r = euclidean_norm(grid->column, sums.residuals, rows),
        .norm2_x = euclidean_norm(grid->row, x, columns),
        .norm2_b = euclidean_norm(grid->column, sums.b, rows),
    };
    project(problem, grid->row, verdict.projections);
    free(sums.residuals);
    verdict.residual =
        scaled_residual(layout->n, verdict.norm_r, verdict.norm_a, verdict.norm_x, verdict.norm_b);
    return verdict;
}

uint64_t fingerprint_solution(const Problem *problem, const Grid *grid) {
    const Axis *columns = &problem->layout->columns;
    const double *x = storage_solution(problem->storage);
    uint64_t hash = 0;
    for (int64_t j = 0; j < axis_local(columns, problem->layout->n); j++)
        hash ^= XXH3_64bits_withSeed(&x[j], sizeof *x, (uint64_t)axis_global(columns, j));
    return group_xor(grid->row, hash);
}
