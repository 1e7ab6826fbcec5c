// What the files of this folder share. MPI is named nowhere else.
#pragma once

#include "job.h"

#include <mpi.h>

#define IN_PLACE MPI_IN_PLACE // NOLINT(performance-no-int-to-ptr): MPI defines it as (void *)-1

struct Communicator {
    MPI_Comm comm;
    Job *job;
};

// The only messages on MPI_COMM_WORLD itself: a failing rank's error for rank 0, and each MailKind.
enum { TAG_FAILURE = 1, TAG_MAIL };

// The caller frees it, once it is empty.
Mailbox *mailbox_open(void);

// Takes over the communicator.
Group group_adopt(Job *job, MPI_Comm comm);
void group_close(Group *group);

void sleep_briefly(long microseconds);

// Ends the job with exit 3 unless the call succeeded. MPI's own handler would choose the status.
#define CHECK_MPI(job, call) job_check(job, call, #call)
void job_check(Job *job, int code, const char *call);
// Prefixes the error with this rank and its host.
void job_sign(const Job *job, Error *why);
// For the body of a loop that polls MPI. On rank 0 it also notices another rank's failure.
void job_idle(Job *job, int64_t times);
// Calls the hook while it waits. If that is all zeros, it may sleep.
void job_wait(Job *job, MPI_Request *request, ProgressHook progress_hook);
// The same, but false if the patience runs out first. All zeros never does.
bool job_wait_within(Job *job, MPI_Request *request, ProgressHook progress_hook, Patience patience);

Network *network_open(const Grid *grid);
