// The matrix that is solved, and the check of the answer.
#pragma once

#include "runtime/mpi/job.h"
#include "solver/lu/lu.h"

enum { PROJECTION_COUNT = 8 };

typedef struct {
    double residual; // ‖Ax - b‖ / (ε (‖A‖ ‖x‖ + ‖b‖) N); NaN if any rank met one
    double norm_r, norm_a, norm_x, norm_b;
    double norm2_r, norm2_x, norm2_b;
    // Sums of x under random signs. Those of two answers differ by about their distance.
    double projections[PROJECTION_COUNT];
} Verdict;

static inline double scaled_residual(int64_t n, double norm_r, double norm_a, double norm_x,
                                     double norm_b) {
    return n > 0 ? norm_r / (unit_roundoff(FP64) * (double)n * (norm_a * norm_x + norm_b)) : 0;
}

// Fills the storage's row_states and column_jumps, on each device.
void generate_tables(const Problem *problem);
// Collective. Fills this rank's part of [A b], on the devices that store it.
void generate_matrix(const Problem *problem, const Grid *grid);
// Collective. Regenerates A and b on the CPU, so no GPU or BLAS vouches for its own work.
Verdict verify_solution(const Problem *problem, const Grid *grid);
// Collective. A hash of x's bits that does not depend on the grid.
uint64_t fingerprint_solution(const Problem *problem, const Grid *grid);
