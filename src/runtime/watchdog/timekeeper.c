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

// In MPI_Finalize all the healthy ranks are blocked, so two speak for them.
static void speak(const Timekeeper *keeper, double seconds, bool ends) {
    const Job *job = &keeper->job;
    const char *prefix = ends ? "" : "warning: ", *suffix = ends ? ", so the job is ended" : "";
    if (keeper->stage == IN_THE_WORK)
        say(stderr, "hetlin: %srank %d on %s has been blocked in a library or the system for %s%s",
            prefix, job->all.rank, job->host, format_seconds(seconds).text, suffix);
    else if (job->all.rank == 0 || job->all.rank == job->all.size - 1)
        say(stderr, "hetlin: %sthe work is done, but MPI has not ended for %s%s", prefix,
            format_seconds(seconds).text, suffix);
}

static void *keep_time(void *context) {
    Watchdog *self = context;
    Timekeeper *keeper = &self->timekeeper;
    const bool is_alone = keeper->job.all.size == 1;
    const double others_first = is_alone ? 0 : 4 * self->period + 2;
    RunningClock blocked = {.read_at = clock_seconds()};
    for (bool has_reported = false; wait_for_tick(keeper);) {
        running_clock_advance(&blocked);
        if (atomic_exchange(&keeper->has_polled, false)) {
            blocked.seconds = 0;
            has_reported = false;
        }
        if (ends_job(self, blocked.seconds - others_first, blocked.read_at - others_first)) {
            speak(keeper, blocked.seconds, true);
            nanosleep(&(struct timespec){.tv_nsec = 500000000}, NULL); // for those that speak
            _Exit(keeper->has_wrong_answer ? EXIT_WRONG_ANSWER : EXIT_DEVICE_FAILED);
        }
        if (is_alone && blocked.seconds >= self->report_after && !has_reported) {
            speak(keeper, blocked.seconds, false);
            has_reported = true;
        }
    }
    return NULL;
}

// Where no thread can start, the job goes without.
void timekeeper_start(Watchdog *self, JobStage stage) {
    Timekeeper *keeper = &self->timekeeper;
    if (self->job->all.size > 1 && isinf(self->end_after) && isinf(self->deadline))
        return;
    keeper->stage = stage;
    keeper->job = *self->job;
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
