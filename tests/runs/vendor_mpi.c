// For LD_PRELOAD: gives the MPI another name, and the queries of MPICH 3.4 with GPU support.
//   VENDOR_MPI   its version, as text
#include <stdio.h>
#include <stdlib.h>

int MPI_Get_library_version(char *version, int *length);
int MPI_Get_version(int *major, int *minor);
int MPIX_GPU_query_support(int kind, int *is_supported);
int MPIX_Query_cuda_support(void);

int MPI_Get_library_version(char *version, int *length) {
    *length = snprintf(version, 100, "%s", getenv("VENDOR_MPI"));
    return 0;
}

int MPI_Get_version(int *major, int *minor) {
    *major = 3;
    *minor = 1;
    return 0;
}

int MPIX_GPU_query_support(int kind, int *is_supported) {
    *is_supported = kind == 0; // MPIX_GPU_SUPPORT_CUDA
    return 0;
}

// That release's has an assertion that always fails.
int MPIX_Query_cuda_support(void) {
    abort();
}
