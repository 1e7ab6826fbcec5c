// The limits of the simulated chip, which are those of every real one.
#pragma once

#include "hetlin/formats.h"

#include <stdint.h>

enum {
    PITCH_LIMIT = INT32_MAX,
    GRID_X_LIMIT = INT32_MAX,
    GRID_YZ_LIMIT = 65535,
    BLOCK_THREAD_LIMIT = 1024,
    BLOCK_Z_LIMIT = 64,
    ALLOCATION_ALIGNMENT = 256,
};

enum { MULTIPROCESSORS = 50 };

// How many times as fast as in FP64 the GPU multiplies; 0 for a format that it lacks.
double speed_in(Format format);

// These two go by the node's numbers for its GPUs.
int chosen_device(void);
bool device_is_visible(int device);
