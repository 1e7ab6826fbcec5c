// Sums along the rows of A, which the CPU generates again for them, with no BLAS.
#pragma once

#include "verify.h"

// By local rows, each over the whole row. They are one allocation, which `residuals` frees.
typedef struct {
    double *residuals, *magnitudes, *b; // A x - b, the sum of |A|, and b
} RowSums;

// Collective. The generator's tables must be filled.
RowSums sum_rows(const Problem *problem, const Grid *grid, const double *x);
