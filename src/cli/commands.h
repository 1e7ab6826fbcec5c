// Each command is collective over the job, and returns the same status on every rank.
#pragma once

#include "bench/sizing/sizing.h"
#include "report/text/report.h"

// These four settle the request, which is the one that the rig points to.
ExitStatus command_run(RankContext *ctx, Request *request);
ExitStatus command_plan(RankContext *ctx, Request *request);
ExitStatus command_faults(RankContext *ctx, Request *request);
ExitStatus command_tune(RankContext *ctx, Request *request);

ExitStatus command_selftest(RankContext *ctx);
ExitStatus command_model(Job *job, const Request *request);
ExitStatus command_compare(Job *job, const Request *request);
ExitStatus command_report(Job *job, const Request *request);
ExitStatus command_cost(Job *job, const Request *request);

// Prints the reason once for the whole job.
static inline ExitStatus reject(const Job *job, const Error *why) {
    if (job->all.rank == 0)
        say(stderr, "hetlin: %s", why->text);
    return EXIT_BAD_INPUT;
}

static inline ExitStatus reject_with(ExitStatus status, const Job *job, const Error *why) {
    reject(job, why);
    return status;
}

// Collective. The record, and any stream, are on rank 0 alone.
void measure_figures(const RankContext *ctx, FILE *stream, Record *record);

static inline bool is_burn_in(const Request *request) {
    return request->guard != 0 && (request->repeat_count > 1 || request->repeat_seconds > 0);
}

bool has_enough_ranks(const Request *request, int ranks, Error *why);

// On standard error: what is amiss with the way that the job was started.
void print_warnings(const Request *request, const JobProfile *job);
// Of those, the ones about options and rules that have no effect on the job.
void print_ignored(const Request *request, JobOutline job);
void print_notes(FILE *stream, const Request *request);
