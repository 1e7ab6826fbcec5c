#include "record_json.h"
#include "report/text/energy.h"
#include "report/text/mixed.h"
#include "report/text/report.h"
#include "report/text/safeguards.h"

#include <gnu/libc-version.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { RECORD_FORMAT = 1 };

static json_t *time_json(time_t moment) {
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&moment, &(struct tm){0}));
    return json_string(text);
}

static json_t *blas_json(const BlasIdentity *blas) {
    return json_pack("{so so so}", "library", text_json(blas->library), "configuration",
                     text_json(blas->configuration), "kernel", text_json(blas->kernel));
}

static json_t *cuda_json(const RankProfile *profile) {
    const GpuSoftware *cuda = &profile->gpu_software;
    return !profile->has_gpu ? json_null()
                             : json_pack("{ss ss ss ss ss}", "driver", cuda->driver, "runtime",
                                         cuda->runtime, "cublas", cuda->blas, "cusolver",
                                         cuda->solver, "math_mode", cuda->math_mode);
}

static json_t *profile_json(const RankProfile *profile) {
    json_t *rank = json_pack("{so so si sI so}", "host", text_json(profile->host), "cpu",
                             text_json(profile->cpu_model), "cores", profile->cores, "host_bytes",
                             (json_int_t)profile->host_bytes, "blas", blas_json(&profile->blas));
    json_object_set_new(rank, "gpu",
                        !profile->has_gpu
                            ? json_null()
                            : json_pack("{so ss ss sI ss sI si so}", "model",
                                        text_json(profile->gpu.model), "uuid", profile->gpu.uuid,
                                        "pci_address", profile->gpu.pci_address, "memory_bytes",
                                        (json_int_t)profile->gpu.memory_bytes, "memory_kind",
                                        memory_kind_name(profile->gpu.memory_kind), "usable_bytes",
                                        (json_int_t)profile->gpu_budget, "ranks_sharing",
                                        profile->gpu_sharers, "cuda", cuda_json(profile)));
    if (profile->cpu_quota > 0)
        json_object_set_new(rank, "cpu_quota", json_real(profile->cpu_quota));
    if (!profile->has_gpu)
        json_object_set_new(rank, "why_no_gpu", text_json(profile->why_no_gpu.text));
    return rank;
}

json_t *record_head_json(const RunSettings *settings, const JobProfile *job) {
    json_t *ranks = json_array();
    const RankProfile *with_gpu = &job->profiles[0];
    for (int rank = 0; rank < job->ranks; rank++) {
        json_array_append_new(ranks, profile_json(&job->profiles[rank]));
        if (!with_gpu->has_gpu)
            with_gpu = &job->profiles[rank];
    }
    json_t *software = json_pack("{ss ss ss so ss so so}", "hetlin", HETLIN_VERSION, "compiler",
                                 __VERSION__, "libc", gnu_get_libc_version(), "mpi",
                                 text_json(job->mpi_version), "hwloc", job->hwloc_version, "blas",
                                 blas_json(&job->profiles[0].blas), "cuda", cuda_json(with_gpu));
    return json_pack("{si so s{so} sf so sb}", "format", RECORD_FORMAT, "software", software,
                     "machine", "ranks", ranks, "threshold", settings->threshold, "output",
                     text_json(settings->report_name), "simulated", job_is_simulated(job));
}

static json_t *cpus_json(const CpuSet *set) {
    CpuList list;
    cpu_set_to_list(set, &list);
    json_t *cpus = json_array();
    for (int i = 0; i < list.count; i++)
        json_array_append_new(cpus, json_integer(list.cpus[i]));
    return cpus;
}

static json_t *seconds_json(const RankResult *part, double test_seconds) {
    const Tally *tally = &part->tally;
    static const char *const devices[DEVICE_COUNT] = {"cpu", "gpu", "network"};
    json_t *seconds = json_pack("{sf}", "waiting", waiting_seconds(part, test_seconds));
    for (DeviceIndex device = 0; device < DEVICE_COUNT; device++) {
        json_t *phases = json_object();
        for (Phase phase = 0; phase < PHASE_SETUP; phase++)
            if (tally->of[device][phase].seconds > 0)
                json_object_set_new(phases, phase_name(phase),
                                    json_real(tally->of[device][phase].seconds));
        json_object_set_new(seconds, devices[device], phases);
    }
    return seconds;
}

static json_t *rate_json(const Tally *tally, Place place, bool simulated) {
    const Effort effort = tally->of[place][PHASE_MULTIPLY];
    return effort.flops > 0 && !simulated ? number_json(effort_gflops(effort)) : json_null();
}

static json_t *rank_json(const RankProfile *profile, const RankResult *part,
                         const TestResult *result, bool ran) {
    static const char *const absences[] = {
        [SITS_BEYOND_GRID] = "beyond the grid", [SITS_TOO_SLOW] = "too slow"};
    json_t *rank = json_pack(
        "{so so so si so so sf sf sI sI}", "host", text_json(profile->host), "device",
        text_json(profile->has_gpu ? profile->gpu.model : "cpu"), "position",
        part->takes_part ? json_pack("[ii]", part->row, part->column) : json_null(), "threads",
        part->threads, "compute_cpus", cpus_json(&part->compute_cpus), "host_cpus",
        cpus_json(&part->host_cpus), "matrix_share", part->matrix_share, "stored_on_gpu",
        part->stored_on_gpu, "host_bytes", (json_int_t)part->memory_bytes[HOST], "gpu_bytes",
        (json_int_t)part->memory_bytes[GPU]);
    json_object_update_new(rank, json_pack("{sf ss?}", "share_wanted", part->share_wanted,
                                           "sits_out", absences[part->sits_out]));
    if (part->cores > 0)
        json_object_set_new(rank, "cores", json_integer(part->cores));
    const Rates planned = part->planned_rates;
    if (part->threads > 0 && result->status != TEST_MODELLED)
        json_object_set_new(rank, "planned_rates",
                            json_pack("{sf sf sf}", "thread_gflops",
                                      planned.multiply[HOST] / part->threads / 1e9, "gpu_gflops",
                                      planned.multiply[GPU] / 1e9, "link_gbs", planned.link / 1e9));
    if (ran && part->takes_part)
        json_object_update_new(rank, json_pack("{ss so so so s{sI sI sI}}", "cpu_kernel",
                                               part->multiply_kernel, "cpu_gflops",
                                               rate_json(&part->tally, HOST, false), "gpu_gflops",
                                               rate_json(&part->tally, GPU, profile->simulated),
                                               "seconds", seconds_json(part, seconds_here(result)),
                                               "panels", "cpu", (json_int_t)part->panels.on_cpu,
                                               "handed_over", (json_int_t)part->panels.handed_over,
                                               "gpu", (json_int_t)part->panels.on_gpu));
    if (part->takes_part && profile->has_gpu)
        json_object_set_new(rank, "reserved_multiprocessors", json_integer(part->reserved));
    return rank;
}

static json_t *projections_json(const TestResult *result) {
    if (result->status == TEST_UNCHECKED || !isfinite(result->verdict.norm2_x))
        return json_null();
    json_t *projections = json_array();
    for (int i = 0; i < PROJECTION_COUNT; i++)
        json_array_append_new(projections, json_real(result->verdict.projections[i]));
    return projections;
}

static void add_outcome(json_t *test, const TestResult *result) {
    const Verdict *verdict = &result->verdict;
    json_object_update_new(test,
                           json_pack("{sf so sf}", "seconds", result->seconds, "gflops",
                                     number_json(result->gflops), "gpu_share", gpu_share(result)));
    if (result->status == TEST_MODELLED)
        return;
    json_object_update_new(test, json_pack("{so so so}", "start", time_json(result->start), "end",
                                           time_json(result->end), "fingerprint",
                                           json_sprintf("%016" PRIx64, result->fingerprint)));
    const struct {
        const char *key;
        double value;
    } checks[] = {{"residual", verdict->residual}, {"norm_a", verdict->norm_a},
                  {"norm_x", verdict->norm_x},     {"norm_b", verdict->norm_b},
                  {"norm2_x", verdict->norm2_x},   {"norm2_b", verdict->norm2_b},
                  {"norm2_r", verdict->norm2_r}};
    for (int i = 0; i < COUNT_OF(checks); i++)
        json_object_set_new(test, checks[i].key,
                            number_json(result->status == TEST_UNCHECKED ? NAN : checks[i].value));
    json_object_set_new(test, "projections", projections_json(result));
    if (is_mixed(result->test.precision))
        json_object_update_new(test,
                               json_pack("{si so}", "iterations", result->refinement.iterations,
                                         "refinement", refinement_json(result)));
}

static void add_explanation(json_t *test, const RunSettings *settings, const JobProfile *job,
                            const TestResult *result) {
    const bool simulated = job_is_simulated(job);
    json_object_update_new(
        test, json_pack("{so so so so}", "rpeak",
                        is_mixed(result->test.precision) ? json_null() : rpeak_json(settings, job),
                        "losses", losses_json(&result->losses, simulated), "steps",
                        is_telling(result) ? steps_json(result, simulated) : json_array(), "energy",
                        energy_json(job, result)));
}

static json_t *prediction_json(const TestResult *result) {
    const double seconds = result->predicted_seconds;
    return seconds > 0 ? json_pack("{sf sf}", "seconds", seconds, "gflops",
                                   linpack_flops(result->test.n) / seconds / 1e9)
                       : json_null();
}

json_t *record_test_json(RunSettings run, const JobProfile *job, const TestResult *result) {
    const RunSettings *settings = &run;
    const TestCase *problem = &result->test;
    const TestStatus status = result->status;
    json_t *test = json_pack("{sI sI si si ss ss so sI}", "n", (json_int_t)problem->n, "nb",
                             (json_int_t)problem->nb, "p", problem->p, "q", problem->q, "variant",
                             problem->variant, "precision", format_name(problem->precision),
                             "settings", settings->options_json(settings->options, problem),
                             "memory_bytes", (json_int_t)result->memory_bytes);
    if (settings->is_plan)
        json_object_update_new(test, json_pack("{so so}", "fits",
                                               result->fit == FIT_NOT_CHECKED
                                                   ? json_null()
                                                   : json_boolean(result->fit == FIT_YES),
                                               "prediction", prediction_json(result)));
    else
        json_object_set_new(test, "status", json_string(status_name(status)));
    const bool cut_short = status == TEST_SKIPPED || status == TEST_ERROR || status == TEST_STOPPED;
    if (cut_short || (status == TEST_FAILED && *result->reason.text))
        json_object_set_new(test, "reason", text_json(result->reason.text));
    if (status == TEST_STOPPED)
        json_object_update_new(test,
                               json_pack("{so so sf}", "start", time_json(result->start), "end",
                                         time_json(result->end), "seconds", result->seconds));
    put_saves(test, result);
    put_faults(test, result);
    const bool ran = status != TEST_PLANNED && !cut_short;
    if (ran)
        add_outcome(test, result);
    if (ran && status != TEST_MODELLED)
        add_explanation(test, settings, job, result);

    json_object_set_new(test, "layout",
                        json_string(result->weighted ? "weighted" : "block-cyclic"));
    json_t *ranks = json_array();
    for (int rank = 0; rank < result->rank_count; rank++)
        json_array_append_new(ranks,
                              rank_json(&job->profiles[rank], &result->ranks[rank], result, ran));
    json_object_set_new(test, "ranks", ranks);
    return test;
}
