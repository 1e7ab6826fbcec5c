#include "plugin.h"

#include <inttypes.h>
#include <stddef.h>

// The alignment of cudaMalloc, which cuSOLVER may take for granted in a workspace.
enum { WORKSPACE_ALIGNMENT = 256 };

// One that is outgrown stays until the end, since a factorization in flight may be using it.
struct HostWorkspace {
    HostWorkspace *outgrown;
    size_t bytes;
    max_align_t memory[];
};

typedef struct {
    size_t on_gpu, on_host;
} Needs;

static void grow_host_workspace(Cusolver *solver, size_t bytes) {
    HostWorkspace *grown = new_array(1, sizeof *grown + bytes);
    grown->outgrown = solver->host_workspace;
    grown->bytes = bytes;
    solver->host_workspace = grown;
}

bool solver_create(Cusolver *solver, cudaStream_t stream, Error *why) {
    enum { FIRST_HOST_BYTES = 1 << 20 };
    grow_host_workspace(solver, FIRST_HOST_BYTES);
    return CALL(why, cudaMalloc((void **)&solver->zero_pivot, sizeof *solver->zero_pivot)) &&
           CALL(why, cusolverDnCreate(&solver->handle)) &&
           CALL(why, cusolverDnSetStream(solver->handle, stream)) &&
           CALL(why, cusolverDnCreateParams(&solver->parameters));
}

bool solver_destroy(Cusolver *solver, Error *why) {
    while (solver->host_workspace) {
        HostWorkspace *workspace = solver->host_workspace;
        solver->host_workspace = workspace->outgrown;
        free(workspace);
    }
    return (!solver->parameters || CALL(why, cusolverDnDestroyParams(solver->parameters))) &&
           (!solver->handle || CALL(why, cusolverDnDestroy(solver->handle))) &&
           CALL(why, cudaFree(solver->zero_pivot));
}

static bool ask_needs(const Cusolver *solver, View panel, Needs *needs, Error *why) {
    return CALL(why, cusolverDnXgetrf_bufferSize(
                         solver->handle, solver->parameters, panel.rows, panel.columns, CUDA_R_64F,
                         panel.data, panel.stride, CUDA_R_64F, &needs->on_gpu, &needs->on_host));
}

bool solver_prepare(Cusolver *solver, int64_t rows, int64_t columns, int64_t *bytes, Error *why) {
    const View shape = view_padded((View){.by_columns = true, .place = GPU}, rows, columns);
    Needs needs;
    if (!ask_needs(solver, shape, &needs, why))
        return false;
    if (needs.on_host > solver->host_workspace->bytes)
        grow_host_workspace(solver, 2 * needs.on_host);
    *bytes = round_up((int64_t)needs.on_gpu, WORKSPACE_ALIGNMENT) + WORKSPACE_ALIGNMENT;
    return true;
}

bool solver_factor(const Cusolver *solver, const Operation *factor, Error *why) {
    const View panel = factor->target;
    if (!panel.by_columns || view_column_step(factor->target_rows) != 1)
        return fail(why, "cuSOLVER needs a panel stored by columns, and pivots with no gaps");
    Needs needs;
    if (!ask_needs(solver, panel, &needs, why))
        return false;

    char *workspace = factor->source.data;
    const int64_t skipped = (int64_t)(-(uintptr_t)workspace % WORKSPACE_ALIGNMENT);
    const int64_t usable = view_bytes(factor->source) - skipped;
    HostWorkspace *host = solver->host_workspace;
    if ((int64_t)needs.on_gpu > usable || needs.on_host > host->bytes)
        return fail(why,
                    "cusolverDnXgetrf needs %zu bytes on the GPU and %zu on the host for a "
                    "%" PRId64 " x %" PRId64 " panel, and has %" PRId64 " and %zu",
                    needs.on_gpu, needs.on_host, panel.rows, panel.columns, usable, host->bytes);
    return CALL(why,
                cusolverDnXgetrf(solver->handle, solver->parameters, panel.rows, panel.columns,
                                 CUDA_R_64F, panel.data, panel.stride, factor->target_rows.data,
                                 CUDA_R_64F, workspace + skipped, needs.on_gpu, host->memory,
                                 needs.on_host, solver->zero_pivot));
}
