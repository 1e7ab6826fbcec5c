// For LD_PRELOAD into MPICH's launcher and ranks: more ranks than cores then take turns promptly.
#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

// The launcher gives each rank a session. Linux schedules each session as a group, and a rank that
// yields then keeps its core. A process group is enough for the launcher's signals.
pid_t setsid(void) {
    return setpgid(0, 0) == 0 ? getpid() : -1;
}

typedef unsigned Progress(void *worker);
Progress ucp_worker_progress;

// MPICH's blocking calls, such as MPI_Init and MPI_Comm_split, spin on this without yielding.
unsigned ucp_worker_progress(void *worker) {
    enum { POLLS_BEFORE_YIELDING = 4 };
    static _Thread_local Progress *real_progress;
    static _Thread_local int idle_polls;
    if (!real_progress)
        real_progress = dlsym(RTLD_NEXT, "ucp_worker_progress");
    const unsigned events = real_progress(worker);
    idle_polls = events > 0 ? 0 : (idle_polls + 1) % POLLS_BEFORE_YIELDING;
    if (idle_polls == POLLS_BEFORE_YIELDING - 1)
        sched_yield();
    return events;
}
