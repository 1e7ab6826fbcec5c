// The self-test: each device operation against a plain reference, then small solves in each mode.
// It prints nothing.
#pragma once

#include "bench/driver/test_run.h"
#include "bench/rank/context.h"
#include "hetlin/operation.h"
#include "record/recorder.h"
#include "runtime/scheduler/scheduler.h"

// The checks of operations, in an order in which each relies only on those before it.
int selftest_check_count(void);
const char *selftest_check_name(int check);
// False for what only a GPU does, such as transfers, or no run does in this format.
bool selftest_check_applies(int check, Place place, Format format);
// Not collective. Tries one operation on this rank's device, in the rig's precision, in every
// orientation and at several shapes. False, with the first case and element that are wrong. The
// CPU's team must be running.
bool selftest_check(const RankContext *ctx, int check, Place place, Error *why);

// Room for one far operand: a matrix whose element offsets pass 2^31, as in a full-size run.
typedef struct {
    char *at[PLACE_COUNT];
    int64_t bytes; // in each place, and maybe none
    Error limit;   // why it is no larger
    Device *gpu;
} FarMemory;

// Not collective. Reserves what it can, for the checks of this device. The caller closes it.
FarMemory selftest_far_open(const RankContext *ctx, Place place);
void selftest_far_close(FarMemory *memory);
// The power of two that this check's offsets can pass in that memory: 32 or 31. Or 0, with the
// reason.
int selftest_far_bits(const RankContext *ctx, int check, const FarMemory *memory, Error *why);
// As selftest_check, with each matrix in turn as the far one. It tries nothing where the bits are
// 0.
bool selftest_check_far(const RankContext *ctx, int check, Place place, const FarMemory *memory,
                        Error *why);

typedef struct {
    const char *name;
    TestCase test;
    bool exceeds_gpu; // the GPU is given too little memory for the matrix
} SolveMode;

enum { MAX_SOLVE_MODES = 48 };

// Collective. Lists the modes that suit the job's ranks, devices and precision, and returns how
// many.
int selftest_solve_modes(const RankContext *ctx, int host_cores, SolveMode *modes);
// Collective. The caller discards the trial.
void selftest_solve(RankContext *ctx, const SolveMode *mode, TestRun *run);

// Not where the record takes the report's place.
static inline bool reports(const RankContext *ctx) {
    return ctx->job->all.rank == 0 && strcmp(ctx->run_settings.record_path, "-") != 0;
}

// Collective. The rates, each operation and the solves, in one precision. Only rank 0 has a
// recorder.
ExitStatus check_precision(RankContext *ctx, Recorder *recorder, Format precision, int host_cores);
// Collective. The recorder, and any stream, are on rank 0 alone.
void measure_figures(const RankContext *ctx, FILE *stream, Recorder *recorder);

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
