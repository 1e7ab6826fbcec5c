// The catalogue of checks: for each, how to set up a case of it.
#pragma once

#include "far.h"
#include "fixture.h"

enum { MAX_ORIENTATIONS = 8, LARGE_ORIENTATIONS = 2, MAX_MATRICES = 3 };

typedef struct {
    int64_t rows, columns, depth;
    Spacing spacing;
} Shape;

typedef struct {
    Fixture fixture;
    Place place;
    Format precision;
    Shape shape;
    const char *orientation; // a letter for each matrix, target first: by r(ows) or c(olumns)
    int matrix_count;

    const FarMemory *far_memory; // or NULL, if no matrix is far
    Reach reach;
    int far_matrix; // in the order of the orientation's letters
    int64_t height; // of a matrix whose rows are listed; 0 for twice the list's length
} Case;

typedef struct {
    const char *name;
    void (*set_up)(Case *self);
    unsigned formats; // a bit for each that it is tried in
    // The solver's most common come first: only LARGE_ORIENTATIONS of them run at the large shape,
    // and with a far matrix.
    const char *orientations[MAX_ORIENTATIONS];
    // For each matrix, how it gets many lines when it is the far one: a letter for when it is
    // stored by rows, and one for by columns. They come from the shape's rows (m), from its columns
    // (n) or from the case's height (h); or they stay few (-); or there is just one, which cannot
    // be far (1).
    const char *lines[MAX_MATRICES];
    bool gpu_only;
    bool has_fp64; // some matrix is in FP64 at every precision
} Check;

extern const Check checks[];
extern const int check_count;
