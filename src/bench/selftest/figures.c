// The part of hetlin selftest --json that measures the model's figures, prints and records them.
#include "findings.h"

#include "bench/model/model.h"

static void record_figures(Record *record, const Assumptions *figures, FILE *stream) {
    NamedAssumption named;
    record->figures.exists = true;
    for (int i = 0; assumption_at(figures, i, &named); i++) {
        if (!isfinite(named.value))
            continue;
        APPEND(&record->memory, record->figures, (NamedNumber){named.name, named.value});
        if (stream)
            say(stream, "  %-20s %7.6g", named.name, named.value);
    }
}

static RecordedTiming describe_timing(const OperationTiming *timing, bool simulated) {
    static const char *const loads[LOAD_COUNT] = {NULL, "fp64", "fp16", "fp16"};
    const Operation *operation = &timing->operation;
    return (RecordedTiming){
        .operation = timing->name,
        .under = loads[timing->load],
        .rows = operation->target.rows,
        .columns = operation->target.columns,
        .depth = operation->left.columns,
        .reserved_multiprocessors = timing->load == UNDER_FP16_WITH_RESERVE ? USUAL_RESERVE : 0,
        .aligned = timing->aligned,
        .seconds = simulated ? NAN : timing->seconds,
        .host_seconds = simulated ? NAN : timing->host_seconds,
        .load_seconds = simulated ? NAN : timing->load_seconds,
        .load_lost_seconds = simulated ? NAN : timing->load_lost_seconds,
    };
}

void measure_figures(const RankContext *ctx, FILE *stream, Recorder *recorder) {
    const Group all = ctx->job->all;
    Measurements *found = new_array(1, sizeof *found);
    if (stream) {
        say(stream, "The model's figures, as measured on rank 0:");
        fflush(stream);
    }
    if (all.rank == 0)
        measure_devices((Devices){.cpu = ctx->cpu, .gpu = ctx->gpu}, &ctx->profile, found);
    measure_network(all, ctx->node_index, &found->figures);
    if (all.rank == 0) {
        Record *record = recorder_head(recorder);
        record->timings.exists = true;
        for (int i = 0; i < found->timing_count; i++)
            APPEND(&record->memory, record->timings,
                   describe_timing(&found->timings[i], ctx->profile.simulated));
        record_figures(record, &found->figures, stream);
        if (stream && ctx->gpu && found->timing_count == 0)
            say(stream, "  The GPU's operations were not timed, for want of memory.");
    }
    free(found);
}
