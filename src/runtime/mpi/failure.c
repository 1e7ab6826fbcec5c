// Ending every rank when one fails, and waiting in a way that hears of it.
#include "communicator.h"
#include "hetlin/relax.h"
#include "runtime/machine/signals.h"

#include <string.h>

// The only message on MPI_COMM_WORLD itself: a failing rank's reason, for rank 0.
enum { TAG_FAILURE = 1 };

void sleep_briefly(long microseconds) {
    nanosleep(&(struct timespec){.tv_nsec = 1000 * microseconds}, NULL);
}

static _Noreturn void end_all_ranks(ExitStatus status) {
    fflush(NULL);
    signals_set_exit_status(status);
    sleep_briefly(100000); // the launcher drops output that it has not passed on by the abort
    MPI_Abort(MPI_COMM_WORLD, status);
    _Exit(status);
}

void job_sign(const Job *job, Error *why) {
    const Error cause = *why;
    fail(why, "rank %d on %s: %s", job->all.rank, job->host, cause.text);
}

static _Noreturn void abort_job(Job *job, const Error *why) {
    job->last_words.fail(job->last_words.context, why);
    end_all_ranks(job->status == EXIT_WRONG_ANSWER ? EXIT_WRONG_ANSWER : EXIT_DEVICE_FAILED);
}

// Rank 0 holds the report and the record, so it gets some time to end the job itself.
static void appeal_to_rank_zero(const Error *why) {
    const double patience = 10, began = clock_seconds();
    MPI_Request request;
    if (MPI_Isend(why, sizeof *why, MPI_BYTE, 0, TAG_FAILURE, MPI_COMM_WORLD, &request) !=
        MPI_SUCCESS)
        return;
    for (int sent = 0; clock_seconds() - began < patience; sleep_briefly(1000))
        MPI_Test(&request, &sent, MPI_STATUS_IGNORE);
}

void job_fail(Job *job, const Error *why) {
    Error signed_why = *why;
    job_sign(job, &signed_why);
    if (job->all.rank != 0)
        appeal_to_rank_zero(&signed_why);
    abort_job(job, &signed_why);
}

static void fail_job(void *job, const Error *why) {
    job_fail(job, why);
}

FailureHandler job_failure_handler(Job *job) {
    return (FailureHandler){.context = job, .fail = fail_job};
}

void job_check(Job *job, int code, const char *call) {
    if (code == MPI_SUCCESS)
        return;
    char text[MPI_MAX_ERROR_STRING];
    int length, class;
    MPI_Error_class(code, &class);
    MPI_Error_string(class, text, &length);
    Error why;
    fail(&why, "%.*s failed: %s", (int)strcspn(call, "("), call, text);
    job_fail(job, &why);
}

static void hear_appeals(Job *job) {
    int arrived;
    MPI_Status status;
    CHECK_MPI(job, MPI_Iprobe(MPI_ANY_SOURCE, TAG_FAILURE, MPI_COMM_WORLD, &arrived, &status));
    if (!arrived)
        return;
    Error why;
    CHECK_MPI(job, MPI_Recv(&why, sizeof why, MPI_BYTE, status.MPI_SOURCE, TAG_FAILURE,
                            MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    abort_job(job, &why);
}

void job_idle(Job *job, int64_t times) {
    if (job->all.rank == 0 && times % 1024 == 1023)
        hear_appeals(job);
    relax(times);
}

void job_wait(Job *job, MPI_Request *request, ProgressHook progress_hook) {
    // A rank that sits a test out waits here for hours, and should leave the cores to others:
    // it soon sleeps, each time for about 1% of what it has waited.
    const double began = clock_seconds(), sleep_after = began + (job->sits_out ? 0.0002 : 0.05);
    int done = 0;
    for (int64_t times = 0; CHECK_MPI(job, MPI_Test(request, &done, MPI_STATUS_IGNORE)), !done;
         times++) {
        job_idle(job, times);
        if (progress_hook.run)
            progress_hook.run(progress_hook.context);
        else if (clock_seconds() > sleep_after)
            sleep_briefly(job->sits_out ? smaller((int64_t)(1e4 * (clock_seconds() - began)), 5000)
                                        : 500);
    }
}
