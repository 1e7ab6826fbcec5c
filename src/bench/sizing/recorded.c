// plan --machine: the ranks of a record, under this command's options.
#include "record/saved.h"
#include "sizing.h"

#include <math.h>
#include <string.h>

typedef struct {
    const json_t *test, *profile, *part; // the rank's, in the machine and in the test
    Means means;
    double multiply[PLACE_COUNT]; // flop/s that its devices reach
} RecordedRank;

static const json_t *longest_test(const SavedRecord *record, Format precision) {
    const json_t *longest = NULL;
    for (size_t i = 0; i < json_array_size(record->tests); i++) {
        const json_t *test = json_array_get(record->tests, i);
        if (strcmp(saved_text(test, "status"), "passed") == 0 &&
            strcmp(saved_text(test, "precision"), format_name(precision)) == 0 &&
            json_is_object(json_object_get(test, "losses")) && json_object_get(test, "ranks") &&
            saved_number(test, "seconds") > saved_number(longest, "seconds"))
            longest = test;
    }
    return longest;
}

static Forecast basis_of(const json_t *test) {
    const json_t *losses = json_object_get(test, "losses"),
                 *parts = json_object_get(losses, "parts");
    Forecast basis = {.n = (int64_t)fmin(saved_number(test, "n"), MAX_ORDER),
                      .ranks =
                          (int)fmin(saved_number(test, "p") * saved_number(test, "q"), MAX_RANKS),
                      .seconds = saved_number(test, "seconds"),
                      .mostly_on_gpus = saved_number(test, "gpu_share") > 0.5,
                      .chain.score_share = saved_number(losses, "score_share")};
    for (size_t i = 0; i < json_array_size(parts); i++)
        for (Loss loss = 0; loss < LOSS_COUNT; loss++)
            if (strcmp(saved_text(json_array_get(parts, i), "name"), loss_name(loss)) == 0)
                basis.chain.shares[loss] = saved_number(json_array_get(parts, i), "share");
    return basis;
}

static Means means_of(const json_t *profile, const json_t *part) {
    const json_t *planned = json_object_get(part, "planned_rates");
    const double threads = fmin(saved_number(part, "threads"), MAX_CPUS);
    const json_t *gpu = json_object_get(profile, "gpu");
    const double gpu_bytes = saved_number(gpu, "usable_bytes");
    const bool integrated =
        strcmp(saved_text(gpu, "memory_kind"), memory_kind_name(MEMORY_INTEGRATED)) == 0;
    return (Means){.rates = {{1e9 * threads * saved_number(planned, "thread_gflops"),
                              1e9 * saved_number(planned, "gpu_gflops")},
                             1e9 * saved_number(planned, "link_gbs")},
                   .threads = (int)threads,
                   .host_bytes = saved_number(profile, "host_bytes"),
                   .gpu_bytes = gpu_bytes,
                   .shared_bytes = integrated ? gpu_bytes : 0,
                   .gpus =
                       json_is_object(gpu) ? 1 / fmax(saved_number(gpu, "ranks_sharing"), 1) : 0};
}

static double reached_rate(const json_t *part, const char *key, double planned) {
    return saved_number(part, key) > 0 ? 1e9 * saved_number(part, key) : planned;
}

static RecordedRank read_rank(const SavedRecord *record, const json_t *test, int index) {
    RecordedRank rank = {.test = test,
                         .profile = json_array_get(machine_ranks(record), index),
                         .part = json_array_get(json_object_get(test, "ranks"), index)};
    rank.means = means_of(rank.profile, rank.part);
    rank.multiply[HOST] = reached_rate(rank.part, "cpu_gflops", rank.means.rates.multiply[HOST]);
    rank.multiply[GPU] = reached_rate(rank.part, "gpu_gflops", rank.means.rates.multiply[GPU]);
    return rank;
}

static double rate_in_test(const RecordedRank *rank) {
    const bool sat_out = json_is_null(json_object_get(rank->part, "position"));
    return sat_out ? 0 : rank->multiply[HOST] + rank->multiply[GPU];
}

// As in a run, a rule for a GPU model counts only once the rank has that GPU.
static RankSettings settings_of(const JobOptions *job, const RecordedRank *rank) {
    const char *names[RULE_KEY_COUNT] = {
        [BY_HOST] = saved_text(rank->profile, "host"), [BY_CPU] = saved_text(rank->profile, "cpu")};
    const RankSettings without_gpu = rank_settings(job, names);
    if (rank->means.gpus == 0 || without_gpu.gpu == GPU_OFF)
        return without_gpu;
    names[BY_GPU] = saved_text(json_object_get(rank->profile, "gpu"), "model");
    return rank_settings(job, names);
}

// The record has what the rank was allowed, which under its own --gpu-memory is not all.
static double most_gpu_bytes(const RecordedRank *rank) {
    const json_t *limit = json_object_get(json_object_get(rank->test, "settings"), "gpu_memory");
    const double card = saved_number(json_object_get(rank->profile, "gpu"), "memory_bytes");
    const int64_t part = (int64_t)fmin(fmax(card, 0) * rank->means.gpus, 0x1p60);
    return fmax(rank->means.gpu_bytes,
                json_is_integer(limit) ? (double)(part - gpu_margin(part)) : 0);
}

static void set_gpu(RecordedRank *rank, const RankSettings *settings) {
    Means *means = &rank->means;
    if (settings->gpu == GPU_OFF)
        means->gpus = means->gpu_bytes = means->shared_bytes = means->rates.multiply[GPU] =
            rank->multiply[GPU] = 0;
    if (means->gpus == 0)
        return;
    if (settings->gpu_memory != AUTOMATIC) {
        means->gpu_bytes = fmin((double)settings->gpu_memory, most_gpu_bytes(rank));
        means->shared_bytes = means->shared_bytes > 0 ? means->gpu_bytes : 0;
    }
    if (settings->rates.gpu > 0)
        means->rates.multiply[GPU] = rank->multiply[GPU] = settings->rates.gpu;
    if (settings->rates.link > 0)
        means->rates.link = settings->rates.link;
}

// The cores that do not feed its GPU. Threads beyond those share them, and add no speed.
static double compute_cores(const RecordedRank *rank) {
    const double cores = saved_number(rank->profile, "cores");
    const double feeding = rank->means.gpus > 0
                               ? (double)json_array_size(json_object_get(rank->part, "host_cpus"))
                               : 0;
    return cores > 0 ? fmin(fmax(cores - feeding, 1), MAX_CPUS) : MAX_CPUS;
}

static void set_cpu(RecordedRank *rank, const RankSettings *settings) {
    Means *means = &rank->means;
    const double cores = compute_cores(rank), recorded = fmin(means->threads, cores);
    if (settings->threads != AUTOMATIC)
        means->threads = settings->threads;
    const double working = fmin(means->threads, cores);
    means->rates.multiply[HOST] *= working / recorded;
    rank->multiply[HOST] *= working / recorded;
    if (settings->rates.thread > 0)
        means->rates.multiply[HOST] = rank->multiply[HOST] = working * settings->rates.thread;
}

// Only the multiplies follow the rates. The basis's other parts keep their seconds.
static void speed_up(Forecast *basis, double speedup) {
    double others = 0, *multiplies = &basis->chain.score_share;
    for (Loss loss = LOSS_DEVICE_IMBALANCE; loss < LOSS_COUNT; loss++)
        others += basis->chain.shares[loss];
    if (others > 0 && *multiplies > 0) {
        basis->seconds *= (*multiplies / speedup + others) / (*multiplies + others);
        *multiplies /= speedup;
    } else {
        basis->seconds /= speedup;
    }
}

static bool add_ranks(const SavedRecord *record, const json_t *test, const JobOptions *job,
                      Sketch *sketch, Error *why) {
    double recorded_rate = 0, planned_rate = 0;
    for (int index = 0; index < sketch->count; index++) {
        RecordedRank rank = read_rank(record, test, index);
        const Means *means = &rank.means;
        if (!(means->threads > 0 && means->rates.multiply[HOST] > 0 && means->rates.link > 0 &&
              means->host_bytes > 0))
            return fail(why, "%s lacks the memory or the rates of some rank", record->path);
        const RankSettings settings = settings_of(job, &rank);
        if (settings.gpu == GPU_REQUIRE && means->gpus == 0)
            return fail(why, "--gpu require, but rank %d of %.300s, on %.64s, has no GPU", index,
                        record->path, saved_text(rank.profile, "host"));
        recorded_rate += rate_in_test(&rank);
        set_gpu(&rank, &settings);
        set_cpu(&rank, &settings);
        planned_rate += rate_in_test(&rank);
        if (settings.threads > compute_cores(&rank))
            sketch->crowded_cores = (int)compute_cores(&rank);
        outline_add_rank(&sketch->outline, &job->rules, means->gpus > 0, settings.rules_matched);
        sketch->ranks[index] = *means;
    }
    sketch->speedup = recorded_rate > 0 ? planned_rate / recorded_rate : 1;
    sketch->basis.mostly_on_gpus &= sketch->outline.has_gpu;
    speed_up(&sketch->basis, sketch->speedup);
    return true;
}

// The job is the record's, repeated as far as the largest grid needs.
static bool has_expected_gpus(const Sketch *sketch, const char *path, int expected,
                              const Sweep *sweep, Error *why) {
    const int64_t ranks = larger(sketch->count, sweep_most_ranks(sweep, sketch->count));
    double gpus = 0;
    for (int64_t rank = 0; rank < ranks; rank++)
        gpus += sketch->ranks[rank % sketch->count].gpus;
    const double driven = ceil(gpus - 1e-3); // a part of a GPU needs a whole one
    return expected == AUTOMATIC || driven == expected ||
           fail(why, "--expect-gpus %d, but a job of %lld rank%s like those of %.300s drives %.0f",
                expected, (long long)ranks, plural(ranks), path, fabs(driven));
}

static bool sketch_of_record(const SavedRecord *record, const JobOptions *job, const Sweep *sweep,
                             Sketch *sketch, Error *why) {
    const Format precision = sweep->values[0].precision;
    const json_t *test = longest_test(record, precision);
    if (!test)
        return fail(why,
                    "%s has no passed test long enough to predict from; make one with: "
                    "hetlin -n 30s --precision %s --json FILE",
                    record->path, format_name(precision));
    *sketch =
        (Sketch){.count = (int)json_array_size(machine_ranks(record)), .basis = basis_of(test)};
    if (sketch->count == 0 || sketch->basis.n <= 0 || sketch->basis.ranks <= 0)
        return fail(why, "%s lacks the memory or the rates of some rank", record->path);
    sketch->ranks = new_array(sketch->count, sizeof *sketch->ranks);
    if (json_is_true(json_object_get(record->root, "simulated")))
        sketch->basis.n = 0;
    return add_ranks(record, test, job, sketch, why) &&
           has_expected_gpus(sketch, record->path, job->expected_gpus, sweep, why);
}

bool sketch_read(const char *path, const JobOptions *job, const Sweep *sweep, Sketch *sketch,
                 Error *why) {
    SavedRecord record;
    const bool read =
        saved_open(path, &record, why) && sketch_of_record(&record, job, sweep, sketch, why);
    saved_close(&record);
    return read;
}
