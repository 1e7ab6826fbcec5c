// For LD_PRELOAD: the rank stops in place of ending MPI.
#include <mpi.h>
#include <signal.h>

int MPI_Finalize(void) {
    return raise(SIGSTOP);
}
