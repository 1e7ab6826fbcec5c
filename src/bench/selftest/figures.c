// The part of hetlin selftest --json that measures the model's figures, prints and records them.
#include "findings.h"

#include "bench/model/model.h"

static json_t *figures_json(const Assumptions *figures, FILE *stream) {
    json_t *measured = json_object();
    NamedAssumption named;
    for (int i = 0; assumption_at(figures, i, &named); i++) {
        if (!isfinite(named.value))
            continue;
        json_object_set_new(measured, named.name, json_real(named.value));
        if (stream)
            say(stream, "  %-20s %7.6g", named.name, named.value);
    }
    return measured;
}

static json_t *timing_json(const OperationTiming *timing, bool simulated) {
    static const char *const loads[LOAD_COUNT] = {NULL, "fp64", "fp16", "fp16"};
    const Operation *operation = &timing->operation;
    json_t *json = json_pack("{ss sI sI sI sb ss? si}", "operation", timing->name, "rows",
                             (json_int_t)operation->target.rows, "columns",
                             (json_int_t)operation->target.columns, "depth",
                             (json_int_t)operation->left.columns, "aligned", timing->aligned,
                             "under", loads[timing->load], "reserved_multiprocessors",
                             timing->load == UNDER_FP16_WITH_RESERVE ? USUAL_RESERVE : 0);
    const char *const keys[] = {"seconds", "host_seconds", "load_seconds", "load_lost_seconds"};
    const double values[] = {timing->seconds, timing->host_seconds, timing->load_seconds,
                             timing->load_lost_seconds};
    for (int i = 0; i < COUNT_OF(keys); i++)
        json_object_set_new(json, keys[i], simulated ? json_null() : json_real(values[i]));
    return json;
}

void measure_figures(const RankContext *ctx, FILE *stream, Record *record) {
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
        json_t *timings = json_array();
        for (int i = 0; i < found->timing_count; i++)
            json_array_append_new(timings, timing_json(&found->timings[i], ctx->profile.simulated));
        record_set(record, "figures", figures_json(&found->figures, stream));
        record_set(record, "timings", timings);
        if (stream && ctx->gpu && found->timing_count == 0)
            say(stream, "  The GPU's operations were not timed, for want of memory.");
    }
    free(found);
}
