// The memory that is left to this job on its node.
#pragma once

#include "hetlin/gpu.h"

// The bytes that the node's ranks together can still allocate without swapping or being killed:
// the least of the kernel's estimate and the room in each enclosing cgroup. Beside a GPU with
// coherent memory, the GPUs' NUMA nodes are left out. /proc and /sys are looked up under `root`,
// which is "" except in tests.
int64_t host_memory_available(const char *root, MemoryKind gpu_memory);

// The bytes left under this process's own limits; INT64_MAX where there is no limit.
typedef struct {
    int64_t addresses; // ulimit -v, which counts every mapping, and so what CUDA allocates too
    int64_t data;      // ulimit -d, which counts the private and writable ones
} ProcessRoom;

ProcessRoom process_room(void);
// The memory that this process has touched, and that the kernel cannot drop.
int64_t process_resident_bytes(void);

// The page cache in the GPU's NUMA node that its driver would evict for an allocation. CUDA does
// not count it as free.
int64_t gpu_reclaimable_cache(const char *root, const GpuIdentity *gpu);
