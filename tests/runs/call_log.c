// For LD_PRELOAD: a rank logs these calls on standard error, as "call RANK WHAT".
//   MPI_Ibcast and so on   it has begun that collective
//   waits for K            it asks for the first time if an all-reduce is done, and began K others
//                          since that one
//   reads NAME             it has opened a checkpoint's data file
#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses)
#define LOG(format, ...) fprintf(stderr, "call %s " format "\n", getenv("TEST_RANK"), __VA_ARGS__)
#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define LOGGED(name, parameters, arguments)                                                        \
    int name parameters {                                                                          \
        LOG("%s", #name);                                                                          \
        return NEXT(name) arguments;                                                               \
    }

LOGGED(MPI_Ibcast, (void *data, int n, MPI_Datatype t, int root, MPI_Comm c, MPI_Request *r),
       (data, n, t, root, c, r))
LOGGED(MPI_Igather,
       (const void *from, int n, MPI_Datatype t, void *to, int m, MPI_Datatype u, int root,
        MPI_Comm c, MPI_Request *r),
       (from, n, t, to, m, u, root, c, r))
LOGGED(MPI_Iallgather,
       (const void *from, int n, MPI_Datatype t, void *to, int m, MPI_Datatype u, MPI_Comm c,
        MPI_Request *r),
       (from, n, t, to, m, u, c, r))
LOGGED(MPI_Ialltoall,
       (const void *from, int n, MPI_Datatype t, void *to, int m, MPI_Datatype u, MPI_Comm c,
        MPI_Request *r),
       (from, n, t, to, m, u, c, r))
LOGGED(MPI_Ialltoallv,
       (const void *from, const int *n, const int *i, MPI_Datatype t, void *to, const int *m,
        const int *j, MPI_Datatype u, MPI_Comm c, MPI_Request *r),
       (from, n, i, t, to, m, j, u, c, r))

// The latest all-reduces that have not been tested, the newest first.
enum { REMEMBERED = 8 };
static MPI_Request *untested[REMEMBERED];

int MPI_Iallreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op operation,
                   MPI_Comm comm, MPI_Request *request) {
    LOG("%s", "MPI_Iallreduce");
    memmove(untested + 1, untested, sizeof untested - sizeof *untested);
    untested[0] = request;
    return NEXT(MPI_Iallreduce)(from, to, count, type, operation, comm, request);
}

int MPI_Test(MPI_Request *request, int *done, MPI_Status *status) {
    for (int i = 0; i < REMEMBERED; i++)
        if (untested[i] == request) {
            LOG("waits for %d", i);
            untested[i] = NULL;
        }
    return NEXT(MPI_Test)(request, done, status);
}

int openat(int folder, const char *name, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    const int mode = flags & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    if ((flags & O_ACCMODE) == O_RDONLY && (strstr(name, ".factors") || strstr(name, ".trailing")))
        LOG("reads %s", name);
    return NEXT(openat)(folder, name, flags, mode);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses)
