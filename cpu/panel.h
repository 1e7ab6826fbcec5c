// The threads that stand by for the main thread while it leads a panel. A panel is thousands of
// short passes over the same rows, so each member keeps its own slice of them in its cache.
#pragma once

#include "tiles.h"

#include <stdatomic.h>

typedef struct {
    void (*run)(void *context, ThreadWorkspace *bench, int slice, int slices);
    void *context;
} Pass;

// One cache line or two each, so that members do not disturb one another.
typedef struct {
    _Alignas(128) atomic_int state;
} Slice;

typedef struct {
    atomic_int members; // threads 0, ..., members - 1
    bool leader_is_member;
    ThreadWorkspace *leader_bench;
    ProgressHook progress_hook;
    Pass pass;
    int pass_slices;
    Slice *slices;
} PanelThreads;

void panel_threads_init(PanelThreads *panel_threads, int threads, bool leader_is_member,
                        ThreadWorkspace *leader_bench);
void panel_threads_destroy(PanelThreads *panel_threads);
// For the leader: runs a pass in at most as many slices as there are members, to its end.
void panel_threads_run(PanelThreads *panel_threads, Pass pass, int slices);
// For a member: runs a slice, if it is on offer.
bool panel_threads_serve(PanelThreads *panel_threads, int slice, ThreadWorkspace *bench);

// Slice `slice` of `slices` nearly equal ones, cut at multiples of 8.
Range slice_of(Range whole, int slice, int slices);

// LU of a tall panel, on the CPU.

enum { LEAF_WIDTH = 8 };

typedef struct {
    _Alignas(128) double magnitude;
    int64_t row;
} Candidate;

// Runs an OP_GETRF, with the calling thread as the crew's leader. `candidates` has one entry per
// thread, and `row` room for a row of the target.
void factor_panel(PanelThreads *panel_threads, const Operation *operation, Candidate *candidates,
                  double *row);

// One pass over some rows of a leaf, which finishes column j - 1 and prepares column j:
//   leaf(:, j - 1) *= scale;  leaf(:, j) -= leaf(:, 0 .. j - 1) × u;
// then finds column j's first entry of largest magnitude. With j = leaf.columns it only scales.
Candidate leaf_pass(View leaf, int64_t j, double scale, const double *u);
