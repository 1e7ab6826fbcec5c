// OP_GETRF in FP64, by cuSOLVER, on one stream.
#pragma once

#include "call.h"
#include "hetlin/operation.h"

typedef struct HostWorkspace HostWorkspace;

typedef struct {
    cusolverDnHandle_t handle;
    cusolverDnParams_t parameters;
    int *zero_pivot; // on the GPU, and never read: a singular matrix fails the residual
    HostWorkspace *host_workspace;
} Cusolver;

// `solver` starts as zeros. Destroy it even if this fails.
bool solver_create(Cusolver *solver, cudaStream_t stream, Error *why);
bool solver_destroy(Cusolver *solver, Error *why);

// Sets host memory aside for a panel of this size, and gives the bytes that it needs on the GPU.
bool solver_prepare(Cusolver *solver, int64_t rows, int64_t columns, int64_t *bytes, Error *why);

bool solver_factor(const Cusolver *solver, const Operation *factor, Error *why);
