// The matrix that is solved, and the check of the answer.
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
