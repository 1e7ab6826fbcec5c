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

// On standard error: what is amiss with the way that the job was started.
void print_warnings(CommonOptions options, const JobProfile *job);
// How the HPL.dat was read, and the Ns that were found.
void print_notes(FILE *stream, CommonOptions options);
