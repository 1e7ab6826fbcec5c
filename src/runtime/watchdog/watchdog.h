// Finds out that a job has stalled, and which ranks it is waiting for. A healthy rank in a stalled
// job is still polling, so it can answer a question. Calls are not collective unless they say so.
#pragma once

#include "base/text.h"
#include "runtime/mpi/job.h"

typedef struct {
    double stall;    // in seconds without progress, after which the job is ended; or 0
    double deadline; // on clock_seconds()'s scale, after which a stalled job is ended; or 0
} StallLimits;

typedef struct Watchdog Watchdog;

// As job_start, with a warning if that takes long.
bool watchdog_start_job(Job *job, FailureHandler on_failure, Error *why);

// Collective. Sets the job's `watch`. From here on a stall is reported, and may end the job.
Watchdog *watchdog_open(Job *job, StallLimits limits);
// Collective. As job_end, which is watched too. It frees the watchdog.
void watchdog_end_job(Watchdog *self, ExitStatus status);

// For a job that goes on without its stalled ranks, and looks for them with watchdog_ask. The
// watchdog then ends it only if no rank makes progress for several times the limit. Ranks that are
// cut off from most of the job, which may have so many seconds of work left, wait longer still.
void watchdog_defer(Watchdog *self, double seconds_of_work);
// Rank 0 and this one have talked to every rank, so only they may safely call watchdog_ask. It is
// the first rank of the last node, or on one node the last rank.
int watchdog_deputy(const Watchdog *self);

typedef struct {
    double seconds;   // for which none of the ranks has made progress, or given a sign of it
    bool has_culprit; // some rank is silent or waits for its own device; else all wait for messages
    int answering, lowest_answering; // how many, and the first of them
} Stall;

// Goes by these ranks' last answers, and asks them again. The answers take a moment, so call it
// once in each watchdog_period, for as long as the ranks are waited for.
Stall watchdog_ask(Watchdog *self, const int *ranks, int count);
// After that has found a stall: such as "rank 3 on node7 does not answer".
String watchdog_blame(const Watchdog *self, const int *ranks, int count);
double watchdog_period(const Watchdog *self);
// A clock that stands while this process is suspended.
double watchdog_seconds(const Watchdog *self);
