// The operations that cuBLAS does, on views of any orientation.
#pragma once

#include "call.h"
#include "hetlin/operation.h"

// One for each stream: streams that shared a workspace would race in it.
typedef struct {
    cublasHandle_t handle;
    void *workspace;
    int multiprocessors;
} Blas;

// `blas` starts as zeros. Destroy it even if this fails.
bool blas_create(Blas *blas, cudaStream_t stream, const struct cudaDeviceProp *chip, Error *why);
bool blas_destroy(Blas *blas, Error *why);

// As the library reports it, in words.
bool blas_read_math_mode(const Blas *blas, char *text, size_t size, Error *why);

// target = source, where their orientations differ.
bool blas_reorient(const Blas *blas, View target, View source, Error *why);

bool blas_gemm(const Blas *blas, const Operation *multiply, Error *why);

// target = T^-1 target, for that triangle T of `matrix`.
typedef enum { UNIT_LOWER, LOWER, UPPER } Triangle;
bool blas_solve(const Blas *blas, View target, View matrix, Triangle triangle, Error *why);
