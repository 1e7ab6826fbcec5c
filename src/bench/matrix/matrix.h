// HPL's matrix, and the check of the answer.
#pragma once

#include "record/results.h"

// Fills the storage's row_states and column_jumps, on each device.
void generate_tables(const Problem *problem);
// Collective. Fills this rank's part of [A b], on the devices that store it.
void generate_matrix(const Problem *problem, const Grid *grid);
// Collective. Regenerates A and b on the CPU, so no GPU or BLAS vouches for its own work.
Verdict verify_solution(const Problem *problem, const Grid *grid);
// Collective. A hash of x's bits that does not depend on the grid.
uint64_t fingerprint_solution(const Problem *problem, const Grid *grid);

// By local rows, each over the whole row. They are one allocation, which `residuals` frees.
typedef struct {
    double *residuals, *magnitudes, *b; // A x - b, the sum of |A|, and b
} RowSums;

// Collective. The generator's tables must be filled.
RowSums sum_rows(const Problem *problem, const Grid *grid, const double *x);
