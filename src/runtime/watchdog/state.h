// What the files of this folder share.
#pragma once

#include "watchdog.h"

#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

// Without --stall-limit, a stall is reported after so many seconds, or after a tenth of the time
// limit if that is between the two.
static const double USUAL_PATIENCE = 60, LEAST_PATIENCE = 5;

// Counts only the time in which the process ran. It must be read several times a second, and takes
// a longer gap for a suspension.
typedef struct {
    double seconds, read_at;
} RunningClock;

// It is read after every operation, so it takes the kernel's cheaper clock, which ticks in
// milliseconds. That has the scale of clock_seconds().
static inline void running_clock_advance(RunningClock *clock) {
    const double longest_gap = 0.5;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    const double now = (double)time.tv_sec + 1e-9 * (double)time.tv_nsec,
                 gap = now - clock->read_at;
    clock->seconds += gap < longest_gap ? gap : longest_gap;
    clock->read_at = now;
}

// What a rank says of itself.
typedef struct {
    double idle_seconds;
    Activity waits_for;
} Answer;

// What is known of another rank.
typedef struct {
    double asked_at;   // on the running clock
    bool owes_answer;  // to that question
    Answer answer;     // its last
    bool was_silent;   // these two as watchdog_ask last concluded
    Answer conclusion; // a silent rank counts as idle since it was asked
} Respondent;

// ticker.c. A thread that wakes four times a second. Where none can start, the job goes without.
typedef struct {
    bool started;
    pthread_t thread;
    sem_t stop;
} Ticker;

void ticker_start(Ticker *self, void *(*run)(void *context), void *context);
// On that thread. False once it is to stop.
bool ticker_wait(Ticker *self);
// It takes one that has not started too.
void ticker_stop(Ticker *self);

typedef enum { IN_THE_WORK, IN_MPI_FINALIZE } JobStage;

// The thread that notices when the main thread is blocked.
typedef struct {
    Ticker ticker;
    JobStage stage;
    Job job;                // a copy, which does not change under the thread
    atomic_bool has_polled; // since the thread last looked
    atomic_bool has_wrong_answer;
} Timekeeper;

struct Watchdog {
    Job *job;
    char (*hosts)[HOST_BYTES];
    double report_after, end_after, deadline; // the last two may be infinite
    double minority_ends_after;               // if half of the ranks or more are silent
    double ask_after, period;
    int deputy;

    RunningClock clock;
    double progressed_at, looked_at, asked_at;
    Activity waits_for;

    Respondent *respondents; // by rank; NULL until it first asks
    int open_questions;
    bool has_reported, has_stopped_asking;
    Timekeeper timekeeper;
};

// Whether a stall of this length ends the job, at this time of clock_seconds().
static inline bool ends_job(const Watchdog *self, double seconds, double now) {
    return seconds >= self->end_after || (seconds >= self->report_after && now >= self->deadline);
}

// questions.c
// Answers the other ranks' questions, and takes their answers.
void exchange_mail(Watchdog *self);

// timekeeper.c
void timekeeper_start(Watchdog *self, JobStage stage);
