// What the files of this folder share.
#pragma once

#include "hetlin/operation.h"
#include "runtime/scheduler/scheduler.h"
#include "selftest.h"

// Does any operation of one device but OP_GETRF. Returns how far from this result a correct
// device may be in any element: 0 where it must match bit for bit.
double reference_run(const Operation *operation);

// Rounding may change the pivots, so a factorization is judged by what it means: valid pivots,
// no multiplier above 1, and P original = L U to within rounding.
bool reference_accepts_factors(View original, View factors, View pivots, Error *why);

enum { MAX_OPERANDS = 3 * QUEUE_COUNT, MAX_STEPS = 2 * QUEUE_COUNT };

typedef enum {
    SKEWED,  // an odd start and odd gaps between lines, like a block inside a matrix
    ALIGNED, // lines start on cache lines, which the fastest kernels need
    PACKED,  // no gaps
} Spacing;

typedef struct {
    View view;    // the operand itself
    View block;   // with its guard band, in 8-byte words: one row, or if far a row for each line
    View seen;    // the block as the host sees it, with no gaps: itself, or a pinned copy
    char *shadow; // what `seen` should hold
    double tolerance;
    bool written, unpredictable;
} Operand;

typedef struct {
    Operation operation;
    Queue queue;
    bool waits; // for the step before it
} FixtureStep;

typedef struct {
    Devices devices;
    FailureHandler on_failure; // hears that memory cannot be had
    uint64_t random;
    int operand_count, step_count;
    Operand operands[MAX_OPERANDS];
    FixtureStep steps[MAX_STEPS];
} Fixture;

// Allocates an operand of this shape, format, place and orientation, full of random numbers in
// ±0.5.
View fixture_operand(Fixture *fixture, View shape, Spacing spacing);
// The same in the caller's memory, for lines too far apart to fill what lies between them. Each has
// its own guard band, of under a page.
View fixture_far_operand(Fixture *fixture, View view);
// Part of an operand's shadow, through which its first values can be set.
View fixture_shadow(Fixture *fixture, View view);
void fixture_add_step(Fixture *fixture, FixtureStep step);
// Runs the steps and frees the operands. False, with the first element that is wrong.
bool fixture_finish(Fixture *fixture, Error *why);

// In elements.
typedef struct {
    int64_t lead; // unused, before the operand
    int bits;     // the offsets of its last lines pass 2 to this power
} Reach;

// The longest that fits, for elements of up to this size. False, with the reason, if none does.
bool far_choose_reach(const FarMemory *memory, int64_t element_bytes, Reach *reach, Error *why);
// Gives a shape of several short lines its address and stride. Lines start on cache lines.
View far_view(const FarMemory *memory, Reach reach, View shape);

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
