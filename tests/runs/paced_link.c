// For LD_PRELOAD: the messages with which a survey times a link first sleep as long as a set rate
// says, in the way that virtual_clock.c takes for work.
//   PACED_LINK_GBS   the rate at which this rank sends
//   PACED_LINK_CUT   a rank. Its mail to and from the others is lost
#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef int Isend(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
                  MPI_Request *request);

static bool is_lost(int peer, MPI_Comm comm) {
    const char *cut = getenv("PACED_LINK_CUT"), *rank = getenv("TEST_RANK");
    if (!cut || !rank || comm != MPI_COMM_WORLD)
        return false;
    return (strtol(cut, NULL, 10) == peer) != (strcmp(cut, rank) == 0);
}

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
    return isend(data, count, type, is_lost(peer, comm) ? MPI_PROC_NULL : peer, tag, comm, request);
}
