// The self-test: each device operation against a plain reference, then small solves in each mode.
// It prints nothing.
#pragma once

#include "bench/driver/test_run.h"
#include "bench/rank/context.h"
#include "record/recorder.h"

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
