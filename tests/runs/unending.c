// For LD_PRELOAD: the rank stops in place of ending MPI.
//   UNENDING_START   if set, it stops before it starts MPI
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>

__attribute__((constructor)) static void load(void) {
    if (getenv("UNENDING_START"))
        raise(SIGSTOP);
}

int MPI_Finalize(void) {
    return raise(SIGSTOP);
}
