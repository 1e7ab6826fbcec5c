// Checked calls to NVIDIA's libraries.
#pragma once

#include "hetlin/basics.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cusolverDn.h>

// Makes the call. If it fails, gives false and a reason that names the function and the error.
// clang-format off
#define CALL(why, call)                                                                            \
    _Generic((call), cudaError_t: runtime_succeeded,                                               \
                     cublasStatus_t: blas_succeeded,                                               \
                     cusolverStatus_t: solver_succeeded)(call, #call, why)
// clang-format on

// `call` is the function's name, with or without its arguments.
bool runtime_succeeded(cudaError_t error, const char *call, Error *why);
bool blas_succeeded(cublasStatus_t status, const char *call, Error *why);
bool solver_succeeded(cusolverStatus_t status, const char *call, Error *why);

// Adds what the caller knows to the reason that a call gave. Returns false.
__attribute__((format(printf, 2, 3))) bool elaborate(Error *why, const char *format, ...);
