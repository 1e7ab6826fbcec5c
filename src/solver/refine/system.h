// A x = b in FP64, for GMRES. Entry i of a vector is stored only on the rank that has A(i, i), so
// no two ranks can disagree about it. Calls are collective over the grid.
#pragma once

#include "refine.h"

typedef struct {
    int64_t index;       // global
    int64_t row, column; // local
    double correction;   // A(i, i), less what the generator puts there
} DiagonalEntry;

typedef struct {
    const Problem *problem;
    const Grid *grid;
    int64_t count;
    DiagonalEntry *entries;
    double *b;
    double norm_a, norm_b;
} System;

System system_open(const Problem *problem, const Grid *grid);
void system_close(System *system);

// product = A v. It leaves v in storage_solution().
void system_multiply(const System *system, const double *v, double *product);
// z = (L U)^-1 v, in FP32.
void system_precondition(const System *system, const double *v, double *z);
// r = rhs - A x
void system_residual(const System *system, const double *rhs, const double *x, double *r);
double system_dot(const System *system, const double *a, const double *b);

static inline double system_length(const System *system, const double *v) {
    return sqrt(system_dot(system, v, v));
}

// `count` vectors of zeros, one after another. The caller frees them.
static inline double *system_vectors(const System *system, int count) {
    return new_array(count * system->count, sizeof(double));
}
