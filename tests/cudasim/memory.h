// Device memory and pinned host memory. The addresses that cudaMalloc gives are never accessible,
// to any thread: the contents lie in a second mapping that only the simulator knows.
#pragma once

#include "hetlin/basics.h"

// A patch is the exact set of bytes under a matrix: equal lines, evenly spaced.
typedef struct {
    char *start;
    int64_t lines, width, pitch; // all positive, in bytes but for `lines`; width ≤ pitch
} Patch;

static inline Patch patch_of_lines(const void *start, int64_t lines, int64_t width, int64_t pitch) {
    return (Patch){(char *)start, lines, width, lines > 1 ? pitch : width};
}

static inline Patch patch_of_bytes(const void *start, int64_t bytes) {
    return patch_of_lines(start, 1, bytes, bytes);
}

// Bytes from the first to the last, with the gaps.
static inline int64_t patch_extent(Patch patch) {
    return (patch.lines - 1) * patch.pitch + patch.width;
}

static inline char *patch_line(Patch patch, int64_t line) {
    return patch.start + line * patch.pitch;
}

bool patches_overlap(Patch a, Patch b);
// Whether `inner` lies within the extent of `outer`.
bool patch_contains(Patch outer, Patch inner);

// These three need memory that the host can touch.
void patch_copy(Patch target, Patch source);
uint64_t patch_fingerprint(Patch patch);
// Every double or float becomes NaN, and every index too large for any matrix.
void patch_poison(Patch patch);

typedef struct SharedMemory SharedMemory;
typedef struct Region Region;
struct Region {
    Region *next;
    Patch bytes;
    // Device memory only:
    Patch mapping; // the addresses, then the contents, then a guard page
    char *contents;
    bool needs_poison;    // filled at first use, so that an unused workspace costs nothing
    SharedMemory *shared; // if it has a handle, or is another process's
};

// The first of this process's allocations and mappings, and the one that holds an address, or NULL.
Region *device_regions(void);
Region *device_region_at(const void *address);
Region *add_device_region(int64_t bytes);
void remove_device_region(Region *region);
// Whether it is another process's memory. It may be NULL.
bool is_mapping(const Region *region);

// For a call that may wait for the whole GPU, which the step loop cannot afford.
void require_idle_gpu(const char *call);

// Each aborts unless the patch lies within one allocation, or one pinned range.
void require_device_memory(const char *call, Patch patch);
void require_pinned_memory(const char *call, Patch patch);

// Where the contents of a device address are.
void *contents_of(const void *address);
