// A dry run of the real solver on modelled devices, with every rank on one virtual clock. It
// allocates no matrix and computes nothing, so its figures are predictions and never measurements.
#pragma once

#include "bench/options/options.h"
#include "bench/rank/trace.h"
#include "solver/calibrate.h"

enum { MAX_MODELLED_RANKS = 256, MAX_MODELLED_OPERATIONS = 100000000 };

// Every rank has one such GPU, CPU and network port. The table in assumptions.c explains each.
typedef struct {
    double gpu_gflops, gpu_half_gflops, shallow_loss, misaligned_loss, half_misaligned_loss;
    double gpu_solve_gflops, gpu_memory_gbs, gpu_gib, gpu_multiprocessors;
    double gpu_latency_us, gpu_wait_us, half_is_persistent, reserve_works, first_use_ms;
    double panel_fixed_ms, panel_gflops, panel_share, panel_blocks_host, leaf_column_us;
    double link_gbs, link_latency_us;
    double cpu_gflops, cpu_panel_gflops, cpu_memory_gbs, cpu_latency_us;
    double network_gbs, network_latency_us;
    double calibration_error, gpu_halves_at, cpu_halves_at, stalled_operation, stall_seconds,
        rehearses;
} Assumptions;

typedef struct {
    const char *name, *meaning;
    double value;
} NamedAssumption;

// Every figure NaN, which stands for one that has not been measured.
Assumptions assumptions_unknown(void);
// The defaults, overridden by the figures of --machine's record and then by --assume. `measured`
// gets those of the record that --assume has not replaced, and NaN for the rest.
bool assumptions_read(const char *machine_path, const GivenAssumptions *given,
                      Assumptions *assumptions, Assumptions *measured, Error *why);
// In GF/s.
double assumed_multiply_rate(const Assumptions *assumptions, Place place, Format precision);
// The figure at this index in the table. False past the last.
bool assumption_at(const Assumptions *assumptions, int index, NamedAssumption *named);

// What an operation is timed under: nothing, or a running multiply.
typedef enum { ALONE, UNDER_FP64, UNDER_FP16, UNDER_FP16_WITH_RESERVE, LOAD_COUNT } Load;

// One operation of the GPU, in one situation.
typedef struct {
    const char *name;
    Operation operation; // only for its shape: its memory is gone
    bool aligned;
    Load load;
    double seconds, host_seconds;
    double load_seconds,
        load_lost_seconds; // the multiplies' time, and how much of that this operation added
} OperationTiming;

enum { MAX_TIMINGS = 128 };

typedef struct {
    Assumptions figures;
    int timing_count;
    OperationTiming timings[MAX_TIMINGS];
} Measurements;

// How large a GPU's samples are, and for how long a rate is sustained after as long a warm-up.
typedef struct {
    int64_t side, most_bytes;
    double seconds;
} SampleSize;

// The depth of a full-size run, for long enough that the GPU comes down from its burst rate.
#define FULL_SIZE_SAMPLE                                                                           \
    { 4096, INT64_MAX, 3 }

// Not collective. These measure the model's figures on a rank's own devices, and leave alone those
// for which it lacks the memory or the format. The GPU should not have factored a panel yet.
void measure_gpu(Devices devices, const RankProfile *profile, SampleSize size, Measurements *found);
void measure_cpu(Devices devices, int64_t host_bytes, double seconds, Assumptions *figures);
// Collective. Between rank 0, which gets the figures, and a rank on another node, if there is one.
void measure_network(Group all, int node_index, Assumptions *figures);

typedef struct {
    Assumptions assumed;
    int64_t gpu_budget;
    int forced_reserve; // or AUTOMATIC
    bool overlap;       // if false, every operation finishes before the next is started
    TraceFile *trace;   // or NULL
} ModelSetup;

// What the GPUs' time went to, as shares that add up to 1.
typedef struct {
    double multiply, solve, panel, moving, idle;
} GpuBreakdown;

typedef struct {
    GpuBreakdown gpus;
    int64_t operations;  // on all devices, as stalled_operation counts them
    int64_t first_uses;  // of a family of kernels, inside the timer
    const char *stalled; // the name of that one, or NULL
} ModelFindings;

// Not collective. Fills in the result, whose test is given and whose ranks the caller frees. False
// if the test does not fit or is too long, an operation leaves its buffer, or the ranks deadlock.
bool model_run(const ModelSetup *setup, TestResult *result, ModelFindings *findings, Error *why);

// The GPU's operations that measure_gpu times, at the shapes of a full-size run.
typedef enum {
    TIMED_TINY_KERNEL,
    TIMED_MULTIPLY,
    TIMED_SHALLOW_MULTIPLY,
    TIMED_HALF_MULTIPLY,
    TIMED_SOLVE,
    TIMED_SHORT_PANEL,
    TIMED_TALL_PANEL,
    TIMED_LEAF,
    TIMED_COPY,
    TIMED_TRANSPOSING_COPY,
    TIMED_ROUND,
    TIMED_DIVIDE,
    TIMED_TINY_UPLOAD,
    TIMED_UPLOAD,
    TIMED_DOWNLOAD,
    TIMED_COUNT
} Timed;

// Times each operation, aligned and not, under each load; `half` is NULL on a GPU without FP16. It
// also measures first_use_ms. False if there is no memory for their operands.
bool time_operations(const Sample *wide, const Sample *half, Measurements *found);
// NULL if that was not timed.
const OperationTiming *timing_of(const Measurements *found, Timed timed, bool aligned, Load load);
