// Turns the statuses of NVIDIA's libraries into messages.
#include "plugin.h"

#include <sys/resource.h>

static bool explain(const char *call, const char *name, const char *text, Error *why) {
    // The runtime keeps its last error until asked, and a library that checks its own launches
    // that way would take it for a new one.
    (void)cudaGetLastError();
    return fail(why, "%.*s failed: %s (%s)", (int)strcspn(call, "("), call, name, text);
}

bool runtime_succeeded(cudaError_t error, const char *call, Error *why) {
    if (error == cudaSuccess)
        return true;
    explain(call, cudaGetErrorName(error), cudaGetErrorString(error), why);
    struct rlimit limit;
    if (error == cudaErrorMemoryAllocation && getrlimit(RLIMIT_AS, &limit) == 0 &&
        limit.rlim_cur != RLIM_INFINITY)
        error_add_hint(
            why, "CUDA reserves far more address space than it uses, so try ulimit -v unlimited");
    return false;
}

bool cublas_succeeded(cublasStatus_t status, const char *call, Error *why) {
    return status == CUBLAS_STATUS_SUCCESS ||
           explain(call, cublasGetStatusName(status), cublasGetStatusString(status), why);
}

// cuSOLVER has no function that names its statuses.
bool cusolver_succeeded(cusolverStatus_t status, const char *call, Error *why) {
#define STATUS(name, text)                                                                         \
    { name, #name, text }
    static const struct {
        cusolverStatus_t status;
        const char *name, *text;
    } known[] = {
        STATUS(CUSOLVER_STATUS_NOT_INITIALIZED, "the library could not start"),
        STATUS(CUSOLVER_STATUS_ALLOC_FAILED, "out of memory"),
        STATUS(CUSOLVER_STATUS_INVALID_VALUE, "an argument is out of range"),
        STATUS(CUSOLVER_STATUS_ARCH_MISMATCH, "the GPU lacks a feature"),
        STATUS(CUSOLVER_STATUS_EXECUTION_FAILED, "a kernel did not run"),
        STATUS(CUSOLVER_STATUS_INTERNAL_ERROR, "a step inside the library failed"),
        STATUS(CUSOLVER_STATUS_NOT_SUPPORTED, "these arguments are not supported"),
        STATUS(CUSOLVER_STATUS_INVALID_WORKSPACE, "the workspace is unfit"),
    };
#undef STATUS
    if (status == CUSOLVER_STATUS_SUCCESS)
        return true;
    for (int i = 0; i < COUNT_OF(known); i++)
        if (known[i].status == status)
            return explain(call, known[i].name, known[i].text, why);
    char name[32];
    snprintf(name, sizeof name, "status %d", (int)status);
    return explain(call, name, "see cusolver_common.h", why);
}

void error_append(Error *why, const char *format, ...) {
    const size_t used = strlen(why->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why->text + used, sizeof why->text - used, format, arguments);
    va_end(arguments);
}
