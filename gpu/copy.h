// Copies that keep their orientation, within the GPU or over the link.
#pragma once

#include "hetlin/view.h"
#include "pins.h"

// CUDA refuses a copy that spans two pinned pieces, so this may take several calls. `pitch_limit`
// is the longest stride, in bytes, that the GPU's copy engines take.
bool copy_lines(cudaStream_t stream, View target, View source, const Pins *pins,
                int64_t pitch_limit, Error *why);
