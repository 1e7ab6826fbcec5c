// A main thread that is blocked in the BLAS, in CUDA or in MPI does not poll. Other ranks name it,
// but there may be none, or they may be blocked too. This thread then speaks for its own rank. It
// may not call MPI, so it ends the job by ending the process.
#include "base/units.h"
#include "state.h"

enum { STACK_BYTES = 256 << 10 };

// False once it is to stop.
static bool wait_for_tick(Timekeeper *keeper) {
    const struct timespec until = real_time_after(0.25);
    return sem_timedwait(&keeper->stop, &until) != 0;
}

static void *keep_time(void *context) {
    Watchdog *self = context;
    const Job *job = self->job;
    const double others_first = job->all.size > 1 ? 4 * self->period + 2 : 0;
    RunningClock blocked = {0};
    for (bool has_reported = false; wait_for_tick(&self->timekeeper);) {
        running_clock_advance(&blocked);
        if (atomic_exchange(&self->timekeeper.has_polled, false)) {
            blocked.seconds = 0;
            has_reported = false;
        }
        const double seconds = blocked.seconds - others_first;
        const bool ends = ends_job(self, seconds, blocked.read_at - others_first);
        if (ends || (job->all.size == 1 && seconds >= self->report_after && !has_reported)) {
            say(stderr,
                "hetlin: %srank %d on %s has been blocked in a library or the system for %s%s",
                ends ? "" : "warning: ", job->all.rank, job->host,
                format_seconds(blocked.seconds).text, ends ? ", so the job is ended" : "");
            has_reported = true;
        }
        if (ends)
            _Exit(EXIT_DEVICE_FAILED);
    }
    return NULL;
}

// Where no thread can start, the job goes without.
void timekeeper_start(Watchdog *self) {
    Timekeeper *keeper = &self->timekeeper;
    if (self->job->all.size > 1 && isinf(self->end_after) && isinf(self->deadline))
        return;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sem_init(&keeper->stop, false, 0);
    keeper->started = pthread_create(&keeper->thread, &attributes, keep_time, self) == 0;
    pthread_attr_destroy(&attributes);
}

void timekeeper_stop(Watchdog *self) {
    Timekeeper *keeper = &self->timekeeper;
    if (!keeper->started)
        return;
    sem_post(&keeper->stop);
    pthread_join(keeper->thread, NULL);
    sem_destroy(&keeper->stop);
    keeper->started = false;
}
