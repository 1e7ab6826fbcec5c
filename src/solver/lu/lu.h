// The solver. In FP64: LU with partial pivoting of [A b], then the back-solve. In the other
// precisions: LU of A without pivoting, which keeps both factors. It prints nothing.
#pragma once

#include "solver/balance/balance.h"
#include "solver/layout.h"
#include "storage.h"

// Met before each step is queued, and after the last with an empty one. Draining the scheduler
// there leaves the matrix just as the steps before have made it: this step's panel was factored on
// a copy. False ends the solve, and every rank must say the same.
typedef struct {
    void *context;
    bool (*reached)(void *context, const Step *step);
} SafePoint;

// What the steps leave for a guard to trace a fault by.
typedef struct {
    int64_t *pivots;  // of each global column, as a global row
    uint8_t *workers; // of each local block of columns: a bit for each Place that borrowed or
                      // factored it
} AbftLog;

// Where a fault can be planted: the trailing matrix after a step's update, L or U as the update
// reads them, or the pivot rows once they are gathered.
typedef enum { SITE_TRAILING, SITE_PANEL, SITE_U, SITE_SWAP, SITE_COUNT } Site;

static inline const char *site_name(Site site) {
    return (const char *[]){"trailing", "panel", "u", "swap"}[site];
}

// Is shown the numbers at each site as soon as the work that makes them is queued. `columns` are
// local.
typedef struct {
    void *context;
    void (*consider)(void *context, Site site, const Step *step, View data, Range columns);
} FaultHook;

// One rank's part of a problem.
typedef struct {
    Devices devices;
    Scheduler *scheduler;
    const Layout *layout;
    const Storage *storage;
    SafePoint safe_point; // or zeros
    AbftLog *abft_log;    // if the storage has checksums
    FaultHook fault_hook; // or zeros
    int64_t first_column; // those before it are eliminated already
} Problem;

// Who factors a panel: AUTOMATIC, one of these, or a hand-over width of 1 or more.
enum { PANEL_ON_CPU = -2, PANEL_ON_GPU = -3 };

typedef struct {
    double split;     // the GPU's share of the update, or AUTOMATIC
    int64_t panel;    // the same on every rank; PANEL_ON_CPU if none has a GPU
    Rates rates;      // to start from
    int reserved;     // the multiprocessors that the GPU's update leaves to the next panel
    bool keeps_rates; // no measured time may change a decision
} Strategy;

// How many panels this rank helped to factor in each way.
typedef struct {
    int64_t on_cpu, handed_over, on_gpu;
} PanelCounts;

// Collective. Leaves the scheduler drained and, in FP64, x in storage_solution().
PanelCounts lu_solve(const Problem *problem, const Strategy *strategy);

typedef enum { TRIANGLE_L, TRIANGLE_U } Triangle;

// Collective. Solves with one factor, for the sum over the process row of storage->y in `place`.
// Leaves the answer under this rank's columns in storage->x.at[HOST], and the scheduler drained.
void lu_substitute(const Problem *problem, Triangle triangle, Place place, Phase phase);

// The sustained rates of each device's multiply, over about `seconds`, and of the link. What cannot
// be measured for want of memory keeps its guess. Not collective.
Rates lu_calibrate(Devices devices, Format precision, Rates guess, int64_t host_bytes,
                   int64_t gpu_budget, double seconds);

// Enough for a panel's small kernels, at 3% of an H100.
enum { USUAL_RESERVE = 4 };

// The multiprocessors that the GPU's update should leave free: USUAL_RESERVE if other kernels are
// found to run under it only then, and otherwise none. Not collective.
int lu_choose_reserve(Devices devices, Format precision, int64_t gpu_budget);

// A set of families of NVIDIA's kernels. It starts as zeros.
typedef struct {
    void *tree;
} Families;

// Adds the family that a GPU would run this operation with. False if it is there already, or if the
// operation needs no library's kernel.
bool families_add(Families *families, const Operation *operation);
void families_clear(Families *families);

// Runs one operation of each family that the solve might use and that is not yet `loaded`, so that
// CUDA loads none inside the timer. It needs the generator's tables on the GPU, and spoils the
// other buffers. Not collective.
void lu_rehearse(const Problem *problem, const Strategy *strategy, Families *loaded);
