// A rank's part in a survey. Each node is a job of its own, and no collective spans two nodes, so a
// node that hangs holds up no other. The first rank of a node speaks for it, by mail.
#pragma once

#include "base/files.h"
#include "bench/rank/context.h"
#include "runtime/watchdog/watchdog.h"
#include "survey.h"

typedef struct {
    // The caller sets these, and leaves the rest as zeros.
    Job *job; // the whole one
    Watchdog *watchdog;
    Machine *machine;
    CommonOptions options;
    RankSetup setup;
    const char *baseline_path;

    time_t start;
    Survey survey; // only a collector's first rank has its nodes
    int node;      // this rank's
    int collector_ranks[COLLECTORS];
    Round round; // of the task in hand

    Job node_job;
    RankContext ctx;
    bool is_open;

    OutputFile record_file; // on the rank that leads
    double next_save;
    bool has_lost_messages; // of a link that carried none, so MPI cannot end in order
} Surveyor;

// setup.c. Collective over the job. The caller closes the survey, even if this fails.
bool surveyor_open(Surveyor *self, Repeat repeat, Error *why);

// rounds.c. Every rank calls it. If a node hangs, it ends them all, and does not return.
ExitStatus run_rounds(Surveyor *self);

// tasks.c. Collective over the node. On its first rank it returns the report, which the caller
// frees, and the report's length.
NodeReport *perform_task(Surveyor *self, const NodeTask *task, int64_t *bytes);

// probe.c. Collective over both nodes, but gives up if the partner is silent for the stall limit.
LinkTrial probe_link(Surveyor *self, const NodeTask *task);

// outputs.c, on the rank that leads.

// False if one of the files could not be written.
bool check_survey_outputs(Surveyor *self, Error *why);
// As a round begins: shows the progress, and saves the record if that is due.
void note_round(Surveyor *self);
// Prints the report, and writes the files. Returns the job's status.
ExitStatus finish_survey(Surveyor *self);
