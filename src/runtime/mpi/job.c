// Starting the job, and ending it in order.
#include "communicator.h"
#include "runtime/machine/signals.h"

#include <string.h>
#include <unistd.h>

// A launcher of another MPI starts so many jobs of one rank each. An mpiexec may run within srun.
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

bool job_start(Job *job, FailureHandler last_words, Error *why) {
    *job = (Job){.last_words = last_words, .began = clock_seconds()};
    gethostname(job->host, sizeof job->host - 1);
    // Open MPI would start a daemon for a lone process, which only spawning needs.
    setenv("OMPI_MCA_ess_singleton_isolated", "1", false);
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    read_mpi_version(job);

    MPI_Comm all, node;
    CHECK_MPI(job, MPI_Comm_dup(MPI_COMM_WORLD, &all));
    job->all = group_adopt(job, all);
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
    MPI_Finalize();
}

void job_worsen(Job *job, ExitStatus status) {
    static const int gravity[] = {
        [EXIT_BAD_INPUT] = 1, [EXIT_STOPPED] = 2, [EXIT_WRONG_ANSWER] = 3};
    if (gravity[status] > gravity[job->status])
        job->status = status;
}
