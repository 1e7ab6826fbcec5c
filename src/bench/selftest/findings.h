// Runs the self-test's checks, and prints and records what they find. Every line is flushed, so
// that the log of a hang shows how far it got.
#pragma once

#include "bench/rank/warnings.h"
#include "record/recorder.h"
#include "selftest.h"

// Not where the record takes the report's place.
static inline bool reports(const RankContext *ctx) {
    return ctx->job->all.rank == 0 && strcmp(ctx->run_settings.record_path, "-") != 0;
}

// Collective. The rates, each operation and the solves, in one precision. Only rank 0 has a
// recorder.
ExitStatus check_precision(RankContext *ctx, Recorder *recorder, Format precision, int host_cores);
// Collective. The recorder, and any stream, are on rank 0 alone.
void measure_figures(const RankContext *ctx, FILE *stream, Recorder *recorder);
