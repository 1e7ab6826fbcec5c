// Whether the MPI library takes addresses on a GPU. One that does not crashes on them, so only its
// own word counts. The queries are no part of the standard, and are looked up as the job runs.
#include "communicator.h"

#include <dlfcn.h>

// These libraries take such addresses only if a variable says so, and MVAPICH2's query tells only
// how it was built. The first row whose name is in the library's version counts.
static const struct {
    const char *name, *variable, *older_variable;
} SWITCHES[] = {
    {"MVAPICH2", "MV2_USE_CUDA", NULL},
    {"MVAPICH", "MVP_ENABLE_GPU", "MVP_USE_CUDA"},
    {"CRAY", "MPICH_GPU_SUPPORT_ENABLED", NULL},
    {"Intel", "I_MPI_OFFLOAD", NULL},
};

static bool is_set(const char *variable) {
    const char *value = variable ? getenv(variable) : NULL;
    return value && strtol(value, NULL, 10) > 0;
}

static bool is_switched_on(const char *version, Error *why) {
    for (int i = 0; i < COUNT_OF(SWITCHES); i++)
        if (strcasestr(version, SWITCHES[i].name))
            return is_set(SWITCHES[i].variable) || is_set(SWITCHES[i].older_variable) ||
                   fail(why, "%s takes GPU memory only with %s=1", version, SWITCHES[i].variable);
    return true;
}

// In MPICH 3.4, on which Cray's MPICH 8 is based, MPIX_Query_cuda_support fails an assertion. So
// before MPI 4, the query that it wraps is called in its place.
static bool says_it_is_aware(void) {
    enum { SUPPORT_FOR_CUDA = 0 }; // MPICH's MPIX_GPU_SUPPORT_CUDA
    int (*query_cuda)(void), (*query_any)(int kind, int *is_supported);
    *(void **)&query_cuda = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    *(void **)&query_any = dlsym(RTLD_DEFAULT, "MPIX_GPU_query_support");
    int standard = 0, minor, is_supported = 0;
    MPI_Get_version(&standard, &minor);
    if (query_any && standard < 4)
        return query_any(SUPPORT_FOR_CUDA, &is_supported) == MPI_SUCCESS && is_supported;
    return query_cuda && query_cuda() == 1;
}

bool mpi_is_gpu_aware(const Job *job, Error *why) {
    return is_switched_on(job->mpi_version, why) &&
           (says_it_is_aware() ||
            fail(why, "%s does not say that it is CUDA-aware; build hetlin with an MPI that does",
                 job->mpi_version));
}
