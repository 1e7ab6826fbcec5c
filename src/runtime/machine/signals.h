// Requests to stop, which come as signals, and the exit status of a job that has had one.
#pragma once

#include <stdbool.h>

// A scheduler warns with SIGUSR1. SIGTERM and SIGINT mean that a kill may follow at any moment.
typedef enum { STOP_NOT_ASKED, STOP_ASKED, STOP_URGED } StopRequest;

// Keeps SIGUSR1, which would end the process, waiting. Call it before threads exist.
void signals_hold(void);
// Lets it through. If the job `can_stop` in order, those three signals only make a request from
// here on. Call it after MPI has set its own handlers.
void signals_release(bool can_stop);
StopRequest signals_heard(void);
// Call it once all output is written. Where a signal has made the launcher deaf to exit statuses,
// or does so later, the launcher is given this one directly, and ends the job.
void signals_set_exit_status(int status);
