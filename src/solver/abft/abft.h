// Checksums that find a silent fault while the LU runs, and the planting of such faults.
// docs/guard.md has the reasoning.
#pragma once

#include "runtime/mpi/job.h"
#include "solver/lu/lu.h"

typedef struct Abft Abft;

// Not collective. For a problem whose storage has checksum columns. Until the guard is closed, the
// solver leaves a trail in it.
Abft *abft_open(Problem *problem, const Grid *grid);
void abft_close(Abft *self);

// These two are collective over the grid. The scheduler is drained, and `column` columns are
// eliminated. Sets the checksums from the matrix as it is.
void abft_arm(Abft *self, int64_t column);

typedef struct {
    double excess;    // the largest error anywhere, over its tolerance; above 1 is a fault
    unsigned devices; // if this rank is a suspect, a bit for each Place that may be at fault
} Inspection;

// Tests the rows from `first_row`, which is at most the last call's column, and arms again.
Inspection abft_check(Abft *self, int64_t first_row, int64_t column);

enum { MAX_INJECTIONS = 16 };

typedef struct {
    int64_t step;
    int rank;
    Site site;
    int bit;
    int64_t entry; // a seed, which picks one of the numbers there
} Injection;

// Not collective. False, with the reason, if this rank would have nothing there to flip.
bool injection_is_possible(const Injection *injection, const Layout *layout, Format precision,
                           Error *why);
// Of a number at that site.
Format site_format(Site site, Format precision);
int format_bits(Format format);

// What became of an injection.
typedef struct {
    bool done;
    Place place;
    double before, after;
} Flip;

// One rank's injections, for Problem.fault_hook.
typedef struct {
    const Problem *problem;
    int rank, count;
    const Injection *injections;
    Flip flips[MAX_INJECTIONS];
} FaultInjector;

FaultHook injector_hook(FaultInjector *injector);
