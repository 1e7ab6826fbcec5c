// Refusals, warnings and notes that are printed once for the whole job.
#pragma once

#include "context.h"
#include "report/text/report.h"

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

static inline bool is_burn_in(const Request *request) {
    return request->guard != 0 && (request->repeat_count > 1 || request->repeat_seconds > 0);
}

bool has_enough_ranks(const Request *request, int ranks, Error *why);

// On standard error: what is amiss with the way that the job was started.
void print_warnings(const Request *request, const JobProfile *job);
// Of those, the ones about options and rules that have no effect on the job.
void print_ignored(const Request *request, JobOutline job);
void print_notes(FILE *stream, const Request *request);
