// Requests to stop, which come as signals, and the exit status of a job that has had one.
#pragma once

#include <stdbool.h>

// A batch system warns with SIGUSR1. SIGTERM and SIGINT mean that a kill may follow at any moment.
typedef enum { STOP_NOT_ASKED, STOP_ASKED, STOP_URGENT } StopRequest;

// Blocks SIGUSR1, which would otherwise end the process. Call it before threads exist.
void signals_block(void);
// Unblocks it. If the job `can_stop` in an orderly way, SIGUSR1, SIGTERM and SIGINT only record a
// request from here on. Call it after MPI has set its own handlers.
void signals_unblock(bool can_stop);
// The most urgent request that this process has had. It is not collective.
StopRequest signals_stop_request(void);
// Call it once all output is written. MPICH's launcher can lose the ranks' exit statuses after it
// has passed a signal on. In that case it is sent this status directly, and ends the job.
void signals_set_exit_status(int status);
