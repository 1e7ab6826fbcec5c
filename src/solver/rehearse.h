// Loading NVIDIA's kernels before the timer starts. CUDA loads each at its first use, and may wait
// for the whole GPU to do so.
#pragma once

#include "lu/lu.h"

// A family is the operations that are assumed to share a kernel: one routine, format, orientation
// and alignment, at similar sizes. This is a set of them, and all zeros is empty.
typedef struct {
    void *tree;
} KernelFamilies;

// Adds the operation's family. False if it is there already, or if the operation needs no kernel of
// a library.
bool families_add(KernelFamilies *families, const Operation *operation);
void families_clear(KernelFamilies *families);

// Not collective. Runs one operation of each family that the solve might use and that is not yet
// `loaded`. It needs the generator's tables on the GPU, and overwrites the other buffers.
void lu_rehearse(const Problem *problem, const Strategy *strategy, KernelFamilies *loaded);
