// Runs the self-test's checks, and prints and records what they find. Every line is flushed, so
// that the log of a hang shows how far it got.
#pragma once

#include "bench/rank/warnings.h"
#include "selftest.h"

// Rank 0 alone has these.
typedef struct {
    Record *record;
    json_t *checks;
} Findings;

// Not where the record takes the report's place.
static inline bool reports(const RankContext *ctx) {
    return ctx->job->all.rank == 0 && strcmp(ctx->run_settings.record_path, "-") != 0;
}

// Collective. The rates, each operation and the solves, in one precision.
ExitStatus check_precision(RankContext *ctx, const Findings *findings, Format precision,
                           int host_cores);
// Collective. The record, and any stream, are on rank 0 alone.
void measure_figures(const RankContext *ctx, FILE *stream, Record *record);
