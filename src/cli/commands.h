// Each command is collective over the job, and returns the same status on every rank.
#pragma once

#include "bench/rank/warnings.h"
#include "bench/sizing/sizing.h"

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
