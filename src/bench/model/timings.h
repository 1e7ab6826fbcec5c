// The GPU's operations, timed at the shapes of a full-size run.
#pragma once

#include "model.h"
#include "solver/calibrate.h"

typedef enum {
    TIMED_TINY_KERNEL,
    TIMED_MULTIPLY,
    TIMED_SHALLOW_MULTIPLY,
    TIMED_HALF_MULTIPLY,
    TIMED_SOLVE,
    TIMED_SHORT_PANEL,
    TIMED_TALL_PANEL,
    TIMED_LEAF,
    TIMED_COPY,
    TIMED_TRANSPOSING_COPY,
    TIMED_ROUND,
    TIMED_DIVIDE,
    TIMED_TINY_UPLOAD,
    TIMED_UPLOAD,
    TIMED_DOWNLOAD,
    TIMED_COUNT
} Timed;

// Times each operation, aligned and not, under each load; `half` is NULL on a GPU without FP16. It
// also measures first_use_ms. False if there is no memory for their operands.
bool time_operations(const Sample *wide, const Sample *half, Measurements *found);
// NULL if that was not timed.
const OperationTiming *timing_of(const Measurements *found, Timed timed, bool aligned, Load load);
