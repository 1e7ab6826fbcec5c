// Finds N from a share of memory or a time, and predicts tests: for this job, or for another.
#pragma once

#include "bench/driver/test_run.h"

// What one rank has to work with.
typedef struct {
    Rates rates; // of its whole CPU
    int threads;
    double host_bytes, gpu_bytes;
    double shared_bytes; // of gpu_bytes, those that an integrated GPU takes from host_bytes
    double gpus;         // its part of one, in a record's sketch
} Means;

static inline double total_bytes(const Means *rank) {
    return rank->host_bytes + rank->gpu_bytes - rank->shared_bytes;
}

// A job, as far as sizing needs to know it. A grid of more ranks repeats these.
typedef struct {
    int count;
    Means *ranks;
    Forecast basis;
    // Of a record's sketch:
    JobOutline outline;
    double speedup;    // of the multiplies, from the options; the basis includes it
    int crowded_cores; // of a rank that the options give more threads than that, or 0
} Sketch;

// Collective. The first `ranks` of this job, with no basis. All but rank 0 get an empty one.
Sketch sketch_of_job(const RankContext *ctx, int ranks);
// The job of --machine's record under the job's options, with its longest test at the sweep's
// precision as the basis. False too where run would fail that job.
bool sketch_read(const char *path, const JobOptions *job, const Sweep *sweep, Sketch *sketch,
                 Error *why);
void sketch_destroy(Sketch *sketch);
NominalCapacity sketch_capacity(const Sketch *sketch, int ranks);
// The bytes of a typical rank's GPU that hold no matrix, in a test whose grid and NB are chosen.
double sketch_gpu_buffers(const Sketch *sketch, const TestCase *test);
// Chooses the grid and NB, and finds the memory and whether it fits.
TestResult sketch_plan(const Sketch *sketch, const JobOptions *job, TestCase test);

// A smaller run shows only overheads.
enum { SMALLEST_PILOT_ORDER = 500 };

// Collective. Solves ever larger problems like `target`, up to its N, until one takes some good
// part of `seconds`.
ExitStatus run_pilot(RankContext *ctx, TestCase target, double seconds, Forecast *basis,
                     Error *why);

// For the commands that have no --budget.
enum { SIZING_BUDGET_SECONDS = 300 };

// Collective. Fills in each N that was not given as a number, so that it serves every precision,
// grid and NB of the sweep. `machine` is --machine's sketch, on rank 0, or NULL. A pilot run
// takes a small share of `budget_seconds`.
ExitStatus find_orders(RankContext *ctx, const Sketch *machine, Sweep *sweep, double budget_seconds,
                       Error *why);

// The N of the highest predicted score, up to test.n.
int64_t best_order(const Sketch *sketch, TestCase test);
