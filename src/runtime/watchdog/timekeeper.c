// A main thread that is blocked in the BLAS, in CUDA or in MPI does not poll. Other ranks name it,
// but there may be none, or they may be blocked too. This thread then speaks for its own rank. It
// may not call MPI, so it ends the job by ending the process.
#include "base/units.h"
#include "state.h"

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

// Once the work is done, the trouble is MPI's own, and a script needs the work's status.
static ExitStatus status_on_ending(const Timekeeper *keeper) {
    if (keeper->stage == IN_MPI_FINALIZE)
        return keeper->job.status;
    return keeper->has_wrong_answer ? EXIT_WRONG_ANSWER : EXIT_DEVICE_FAILED;
}

static void *keep_time(void *context) {
    Watchdog *self = context;
    Timekeeper *keeper = &self->timekeeper;
    const bool is_alone = keeper->job.all.size == 1;
    const double others_first = is_alone ? 0 : 4 * self->period + 2;
    RunningClock blocked = {.read_at = clock_seconds()};
    for (bool has_reported = false; ticker_wait(&keeper->ticker);) {
        running_clock_advance(&blocked);
        if (atomic_exchange(&keeper->has_polled, false)) {
            blocked.seconds = 0;
            has_reported = false;
        }
        if (ends_job(self, blocked.seconds - others_first, blocked.read_at - others_first)) {
            speak(keeper, blocked.seconds, true);
            nanosleep(&(struct timespec){.tv_nsec = 500000000}, NULL); // for those that speak
            _Exit(status_on_ending(keeper));
        }
        if (is_alone && blocked.seconds >= self->report_after && !has_reported) {
            speak(keeper, blocked.seconds, false);
            has_reported = true;
        }
    }
    return NULL;
}

void timekeeper_start(Watchdog *self, JobStage stage) {
    Timekeeper *keeper = &self->timekeeper;
    if (self->job->all.size > 1 && isinf(self->end_after) && isinf(self->deadline))
        return;
    keeper->stage = stage;
    keeper->job = *self->job;
    ticker_start(&keeper->ticker, keep_time, self);
}
