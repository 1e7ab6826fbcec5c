// What every simulated call goes through: counting, failing on request, and the last error.
// Names have no _v2 or _64.
#pragma once

#include "settings.h"

#include <cuda_runtime_api.h>

// Counts a call that needs no context, and says whether it is to fail.
bool call_fails(const char *name);
// The same for one that runs on the calling thread's GPU.
bool gpu_call_fails(const char *name);
void thread_has_chosen_gpu(void);
bool any_call_was_failed(void);

// Whether CUDASIM_FAIL names this state of the machine, such as "busy".
bool playing(const char *scene);

// Counts a result of this routine or kernel, and says whether it is to be disturbed.
bool result_is_corrupt(const char *name);
// Counts a call in which the offsets of its target (0), or of its first or second input, pass 2^31.
void count_far_operand(const char *name, int operand);

// Keeps the error for cudaGetLastError, and returns it.
cudaError_t runtime_error(cudaError_t error);
// Takes it. Libraries check their launches so, and blame themselves for an error left there.
bool stale_error_found(void);

// Counts what the program holds. Destroying the last stream closes the GPU, and then nothing may
// be left.

typedef enum {
    HELD_MEMORY,
    HELD_PINNED_RANGE,
    HELD_EVENT,
    HELD_LIBRARY_HANDLE,
    HELD_STREAM,
    HELD_KIND_COUNT
} Held;

void note_created(Held kind);
void note_destroyed(Held kind);

// Counts what would make a real GPU slow inside a test's timed part, which the plug-in marks with
// an NVTX range.

bool in_timed_part(void);
// A kernel of the family with this name runs, or is loaded.
__attribute__((format(printf, 1, 2))) void note_kernel(const char *format, ...);
void note_multiply(double flops, bool aligned, bool leaves_room);
// These count outside the timed part too.
void note_singular_panel(void);
