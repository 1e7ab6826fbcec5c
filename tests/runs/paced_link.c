// For LD_PRELOAD: the messages with which a survey times a link first sleep as long as a set rate
// says, in the way that virtual_clock.c takes for work.
//   PACED_LINK_GBS   the rate at which this rank sends
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>
#include <time.h>

typedef int Isend(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
                  MPI_Request *request);

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int MPI_Isend(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request *request) {
    enum { SMALLEST_PACED = 32 << 10, SECOND = 1000000000 };
    const char *gbs = getenv("PACED_LINK_GBS");
    if (gbs && count >= SMALLEST_PACED && tag > 0) {
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        const long nanoseconds = until.tv_nsec + (long)(count / strtod(gbs, NULL));
        until = (struct timespec){until.tv_sec + nanoseconds / SECOND, nanoseconds % SECOND};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    }
    Isend *isend;
    *(void **)&isend = dlsym(RTLD_NEXT, "MPI_Isend");
    return isend(data, count, type, peer, tag, comm, request);
}
