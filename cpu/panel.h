// getrf of a tall panel, on threads that are taken off the trailing update. A panel is thousands
// of short passes over the same rows, so each thread keeps its own slice of them in its cache.
#pragma once

#include "tiles.h"

#include <stdatomic.h>

// Work that is cut into slices, one for each panel thread.
typedef struct {
    void (*run)(void *context, ThreadWorkspace *workspace, int slice, int slices);
    void *context;
    int slices; // at most the number of panel threads
} Pass;

// Each has cache lines of its own, so that threads that poll do not disturb one another.
typedef struct {
    _Alignas(CACHE_LINES_APART) atomic_int state;
} Slice;

typedef struct {
    atomic_int count;   // threads 0, ..., count - 1 are the panel threads
    bool main_computes; // the main thread is thread 0
    ThreadWorkspace *main_workspace;
    Watch watch;
    ProgressHook progress_hook; // set during a getrf or a loop
    Pass pass;                  // the current one
    Slice *slices;
    LocalPivot *pivots; // by slice
} PanelThreads;

static inline bool is_main_thread(const PanelThreads *threads, const ThreadWorkspace *workspace) {
    return threads->main_computes && workspace == threads->main_workspace;
}

// At first none of the team's threads is a panel thread.
void panel_threads_init(PanelThreads *threads, int team_size, bool main_computes,
                        ThreadWorkspace *main_workspace);
void panel_threads_destroy(PanelThreads *threads);
// Called by the main thread. Runs a pass, and waits for all its slices.
void panel_threads_run(PanelThreads *threads, Pass pass);
// Polled by each panel thread. Runs that slice of the current pass, if no thread has started it.
bool panel_threads_run_slice(PanelThreads *threads, int slice, ThreadWorkspace *workspace);

// Called by the main thread. Runs an OP_GETRF to its end, and calls the hook often. It is
// collective over the process column if the operation has a `pivot_search`.
void panel_getrf(PanelThreads *threads, const Operation *operation, ProgressHook progress_hook);
