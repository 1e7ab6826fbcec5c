// getrf of a tall panel, on threads that are taken off the trailing update. A panel is thousands
// of short passes over the same rows, so each thread keeps its own slice of them in its cache.
#pragma once

#include "tiles.h"

#include <stdatomic.h>

// Work that is cut into slices, one for each panel thread.
typedef struct {
    void (*run)(void *context, ThreadWorkspace *workspace, int slice, int slices);
    void *context;
} Pass;

// Each has cache lines of its own, so that threads that poll do not disturb one another.
typedef struct {
    _Alignas(128) atomic_int state;
} Slice;

typedef struct {
    atomic_int count;   // threads 0, ..., count - 1 are the panel threads
    bool main_computes; // the main thread is thread 0
    ThreadWorkspace *main_workspace;
    ProgressHook progress_hook; // set during a getrf
    Pass pass;                  // the current one
    int pass_slices;
    Slice *slices;
    LocalPivot *pivots; // by slice
} PanelThreads;

// For a team of this many threads, of which none is a panel thread at first.
void panel_threads_init(PanelThreads *panel_threads, int threads, bool main_computes,
                        ThreadWorkspace *main_workspace);
void panel_threads_destroy(PanelThreads *panel_threads);
// Called by the main thread. Runs a pass in `slices` slices, at most `count`, and waits for all.
void panel_threads_run(PanelThreads *panel_threads, Pass pass, int slices);
// Polled by each panel thread. Runs that slice of the current pass, if no thread has started it.
bool panel_threads_run_slice(PanelThreads *panel_threads, int slice, ThreadWorkspace *workspace);

// Called by the main thread. Runs an OP_GETRF to its end, and calls the hook between passes. It is
// collective over the process column if the operation has a `pivot_search`.
void panel_getrf(PanelThreads *panel_threads, const Operation *operation,
                 ProgressHook progress_hook);
