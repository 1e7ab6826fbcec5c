// The operations that hetlin's own kernels do.
#pragma once

#include "call.h"
#include "hetlin/operation.h"

bool launch_generate(cudaStream_t stream, const Operation *generate, Error *why);
bool launch_generated_product(cudaStream_t stream, const Operation *product, Error *why);
bool launch_weigh(cudaStream_t stream, const Operation *weigh, Error *why);
bool launch_round(cudaStream_t stream, View target, View source, Error *why);
bool launch_strict_lower(cudaStream_t stream, View target, View source, Error *why);
bool launch_divide(cudaStream_t stream, View target, View square, Error *why);
bool launch_leaf(cudaStream_t stream, View square, Error *why);
bool launch_move_rows(cudaStream_t stream, const Operation *move, Error *why);

// CUDA would otherwise load each at its first launch, and wait for the whole GPU to do so.
bool load_own_kernels(Error *why);
