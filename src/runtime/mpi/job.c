// Starting the job, and ending it: in order, or on every rank when one fails.
#include "communicator.h"
#include "hetlin/relax.h"
#include "runtime/machine/signals.h"

#include <unistd.h>

// Under another MPI's launcher, each process starts as a job of one rank. Slurm's variable is tried
// last, since an mpiexec may run within srun.
static bool ranks_have_joined(const Job *job, Error *why) {
    static const char *const sizes[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    int i = 0;
    while (i < COUNT_OF(sizes) - 1 && !getenv(sizes[i]))
        i++;
    const char *size = getenv(sizes[i]);
    if (!size || strtol(size, NULL, 10) <= 1 || job->all.size > 1)
        return true;
    if (!getenv("SLURM_STEP_ID") && !getenv("SLURM_STEP_NUM_TASKS"))
        return fail(why,
                    "the launcher started several processes (%s), but each is rank 0 of 1: it "
                    "belongs to another MPI than hetlin's, which is %s",
                    sizes[i], job->mpi_version);
    // A shell that srun has started has the same variables as one of its ranks.
    return fail(why,
                "the job step has several tasks (%s), but this is rank 0 of 1. In an interactive "
                "shell, start hetlin with srun --overlap or mpiexec, or alone with env -u %s. "
                "Otherwise choose from srun --mpi=list what suits %s",
                sizes[i], sizes[i], job->mpi_version);
}

static void read_mpi_version(Job *job) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    snprintf(job->mpi_version, sizeof job->mpi_version, "%.*s", (int)strcspn(version, ",\n"),
             version);
    for (char *tab = job->mpi_version; (tab = strchr(tab, '\t'));)
        *tab = ' ';
}

bool job_start(Job *job, FailureHandler on_failure, Error *why) {
    *job = (Job){.on_failure = on_failure, .began = clock_seconds(), .mailbox = mailbox_open()};
    gethostname(job->host, sizeof job->host - 1);
    // Open MPI would start a daemon for a lone process, which only spawning needs.
    setenv("OMPI_MCA_ess_singleton_isolated", "1", false);
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN); // for datatypes, since MPI 4
    read_mpi_version(job);

    MPI_Comm all, node;
    CHECK_MPI(job, MPI_Comm_dup(MPI_COMM_WORLD, &all));
    job->all = group_adopt(job, all);
    job->world_rank = job->all.rank;
    CHECK_MPI(job, MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
    job->node = group_adopt(job, node);
    if (provided < MPI_THREAD_FUNNELED)
        return fail(why, "%s does not allow threads (MPI_THREAD_FUNNELED)", job->mpi_version);
    return ranks_have_joined(job, why);
}

// In MPI_Finalize, MPICH over UCX's TCP transport asks each peer for a receipt, and stops answering
// once it has its own. So no rank may enter it while another still answers from the barrier.
void job_end(Job *job, ExitStatus status) {
    fflush(NULL);
    group_barrier(job->all);
    signals_set_exit_status(status);
    if (job->all.size > 1)
        sleep_briefly(job->node.size < job->all.size ? 250000 : 10000);
    group_close(&job->node);
    group_close(&job->all);
    free(job->mailbox);
    MPI_Finalize();
}

void job_open_node(const Job *job, Job *node) {
    *node = *job;
    node->is_part = job->node.size < job->all.size;
    MPI_Comm comm;
    MPI_Request request;
    CHECK_MPI(node, MPI_Comm_idup(job->node.communicator->comm, &comm, &request));
    job_wait(node, &request, (ProgressHook){0});
    node->all = node->node = group_adopt(node, comm);
}

void job_close_node(Job *node) {
    group_close(&node->all);
}

void job_worsen(Job *job, ExitStatus status) {
    static const int gravity[] = {[EXIT_FELL_SHORT] = 1,
                                  [EXIT_BAD_INPUT] = 2,
                                  [EXIT_STOPPED] = 3,
                                  [EXIT_DEVICE_FAILED] = 4,
                                  [EXIT_WRONG_ANSWER] = 5};
    if (gravity[status] > gravity[job->status])
        job->status = status;
}

void sleep_briefly(long microseconds) {
    nanosleep(&(struct timespec){.tv_nsec = 1000 * microseconds}, NULL);
}

void job_end_all_ranks(ExitStatus status) {
    fflush(NULL);
    signals_set_exit_status(status);
    sleep_briefly(100000); // the launcher drops output that it has not passed on by the abort
    MPI_Abort(MPI_COMM_WORLD, status);
    _Exit(status);
}

void job_sign(const Job *job, Error *why) {
    const Error cause = *why;
    fail(why, "rank %d on %s: %s", job->world_rank, job->host, cause.text);
}

void job_abort(Job *job, const Error *why) {
    job->on_failure.fail(job->on_failure.context, why);
    job_end_all_ranks(job->status == EXIT_WRONG_ANSWER ? EXIT_WRONG_ANSWER : EXIT_DEVICE_FAILED);
}

// Rank 0 holds the report and the record, so it gets some time to end the job itself.
static void tell_rank_zero(const Error *why) {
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
    if (job->world_rank != 0 && !job->is_part)
        tell_rank_zero(&signed_why);
    job_abort(job, &signed_why);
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

static void receive_failures(Job *job) {
    int arrived;
    MPI_Status status;
    CHECK_MPI(job, MPI_Iprobe(MPI_ANY_SOURCE, TAG_FAILURE, MPI_COMM_WORLD, &arrived, &status));
    if (!arrived)
        return;
    Error why;
    CHECK_MPI(job, MPI_Recv(&why, sizeof why, MPI_BYTE, status.MPI_SOURCE, TAG_FAILURE,
                            MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    job_abort(job, &why);
}

void job_idle(Job *job, int64_t times) {
    if (job->world_rank == 0 && times % 1024 == 1023)
        receive_failures(job);
    if (times % POLLS_PER_NOTE == POLLS_PER_NOTE - 1)
        watch_note(job->watch, WAITS_FOR_RANKS);
    relax(times);
}

void job_nap(Job *job) {
    if (job->world_rank == 0)
        receive_failures(job);
    watch_note(job->watch, WAITS_FOR_RANKS);
    sleep_briefly(500);
}

bool job_wait_within(Job *job, MPI_Request *request, ProgressHook progress_hook,
                     Patience patience) {
    // A rank that sits a test out waits here for hours, and should leave the cores to others:
    // it soon sleeps, each time for about 1% of what it has waited.
    const double began = clock_seconds(), sleep_after = began + (job->sits_out ? 0.0002 : 0.05);
    int done = 0;
    for (int64_t times = 0; CHECK_MPI(job, MPI_Test(request, &done, MPI_STATUS_IGNORE)), !done;
         times++) {
        if (patience.has_run_out && patience.has_run_out(patience.context))
            return false;
        job_idle(job, times);
        if (progress_hook.run)
            progress_hook.run(progress_hook.context);
        else if (clock_seconds() > sleep_after)
            sleep_briefly(job->sits_out ? smaller((int64_t)(1e4 * (clock_seconds() - began)), 5000)
                                        : 500);
    }
    watch_note(job->watch, MADE_PROGRESS);
    return true;
}

void job_wait(Job *job, MPI_Request *request, ProgressHook progress_hook) {
    job_wait_within(job, request, progress_hook, (Patience){0});
}
