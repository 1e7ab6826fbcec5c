// plan --machine: the ranks of a record, under this command's options.
#include "sizing.h"

#include <math.h>
#include <string.h>

// One of the record's ranks, as the plan's options change it.
typedef struct {
    const RecordedTest *test;
    const RecordedRank *recorded;
    Means means;
    double multiply[PLACE_COUNT]; // flop/s that its devices reach
} PlannedRank;

static const RecordedTest *longest_test(const Record *record, Format precision) {
    const RecordedTest *longest = NULL;
    FOR_EACH(test, record->tests)
        if (has_status(test, TEST_PASSED) && same_string(test->precision, format_name(precision)) &&
            test->losses.exists && test->ranks.exists &&
            test->seconds > (longest ? longest->seconds : 0))
            longest = test;
    return longest;
}

static Forecast basis_of(const RecordedTest *test) {
    Forecast basis = {.n = smaller(test->n, MAX_ORDER),
                      .ranks = (int)smaller(test->p * test->q, MAX_RANKS),
                      .seconds = test->seconds,
                      .mostly_on_gpus = test->gpu_share > 0.5,
                      .chain.score_share = test->losses.score_share};
    FOR_EACH(part, test->losses.parts)
        for (Loss loss = 0; loss < LOSS_COUNT; loss++)
            if (same_string(part->name, loss_name(loss)))
                basis.chain.shares[loss] = part->share;
    return basis;
}

static Means means_of(const RecordedRank *rank) {
    const RecordedRates *planned = &rank->planned_rates;
    const RecordedGpu *gpu = &rank->hardware->gpu;
    const int threads = (int)smaller(rank->threads, MAX_CPUS);
    const bool integrated = same_string(gpu->memory_kind, memory_kind_name(MEMORY_INTEGRATED));
    return (Means){.rates = {{1e9 * threads * planned->thread_gflops, 1e9 * planned->gpu_gflops},
                             1e9 * planned->link_gbs},
                   .threads = threads,
                   .host_bytes = (double)rank->hardware->host_bytes,
                   .gpu_bytes = (double)gpu->usable_bytes,
                   .shared_bytes = integrated ? (double)gpu->usable_bytes : 0,
                   .gpus = gpu->exists ? 1 / (double)larger(gpu->ranks_sharing, 1) : 0};
}

// It has no means if the test lacks that rank.
static PlannedRank read_rank(const RecordedTest *test, int index) {
    if (index >= test->ranks.count)
        return (PlannedRank){0};
    const RecordedRank *recorded = &test->ranks.items[index];
    PlannedRank rank = {test, recorded, .means = means_of(recorded)};
    const double reached[PLACE_COUNT] = {
        [HOST] = recorded->cpu_gflops, [GPU] = recorded->gpu_gflops};
    for (Place place = 0; place < PLACE_COUNT; place++)
        rank.multiply[place] =
            reached[place] > 0 ? 1e9 * reached[place] : rank.means.rates.multiply[place];
    return rank;
}

static double rate_in_test(const PlannedRank *rank) {
    return rank->recorded->position.exists ? rank->multiply[HOST] + rank->multiply[GPU] : 0;
}

// As in a run, a rule for a GPU model counts only once the rank has that GPU.
static RankSettings settings_of(const JobOptions *job, const PlannedRank *rank) {
    const MachineRank *hardware = rank->recorded->hardware;
    const char *names[RULE_KEY_COUNT] = {[BY_HOST] = hardware->host, [BY_CPU] = hardware->cpu};
    const RankSettings without_gpu = rank_settings(job, names);
    if (rank->means.gpus == 0 || without_gpu.gpu == GPU_OFF)
        return without_gpu;
    names[BY_GPU] = hardware->gpu.model;
    return rank_settings(job, names);
}

// The record has what the rank was allowed, which under its own --gpu-memory is not all.
static double most_gpu_bytes(const PlannedRank *rank) {
    const json_t *limit = json_object_get(rank->test->settings, "gpu_memory");
    const double card = (double)rank->recorded->hardware->gpu.memory_bytes;
    const int64_t part = (int64_t)(card * rank->means.gpus);
    return fmax(rank->means.gpu_bytes,
                json_is_integer(limit) ? (double)(part - gpu_margin(part)) : 0);
}

static void set_gpu(PlannedRank *rank, const RankSettings *settings) {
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
static double compute_cores(const PlannedRank *rank) {
    const double cores = (double)rank->recorded->hardware->cores;
    const double feeding = rank->means.gpus > 0 ? rank->recorded->host_cpus.count : 0;
    return cores > 0 ? fmin(fmax(cores - feeding, 1), MAX_CPUS) : MAX_CPUS;
}

static void set_cpu(PlannedRank *rank, const RankSettings *settings) {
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

static bool add_ranks(const Record *record, const RecordedTest *test, const JobOptions *job,
                      Sketch *sketch, Error *why) {
    double recorded_rate = 0, planned_rate = 0;
    for (int index = 0; index < sketch->count; index++) {
        PlannedRank rank = read_rank(test, index);
        const Means *means = &rank.means;
        if (!(means->threads > 0 && means->rates.multiply[HOST] > 0 && means->rates.link > 0 &&
              means->host_bytes > 0))
            return fail(why, "%s lacks the memory or the rates of some rank", record->path);
        const RankSettings settings = settings_of(job, &rank);
        if (settings.gpu == GPU_REQUIRE && means->gpus == 0)
            return fail(why, "--gpu require, but rank %d of %.300s, on %.64s, has no GPU", index,
                        record->path, rank.recorded->hardware->host);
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

static bool sketch_of_record(const Record *record, const JobOptions *job, const Sweep *sweep,
                             Sketch *sketch, Error *why) {
    const Format precision = sweep->values[0].precision;
    const RecordedTest *test = longest_test(record, precision);
    if (!test)
        return fail(why,
                    "%s has no passed test long enough to predict from; make one with: "
                    "hetlin -n 30s --precision %s --json FILE",
                    record->path, format_name(precision));
    *sketch = (Sketch){.count = record->machine.ranks.count, .basis = basis_of(test)};
    if (sketch->basis.n <= 0 || sketch->basis.ranks <= 0)
        return fail(why, "%s lacks the memory or the rates of some rank", record->path);
    sketch->ranks = new_array(sketch->count, sizeof *sketch->ranks);
    if (record->simulated)
        sketch->basis.n = 0;
    return add_ranks(record, test, job, sketch, why) &&
           has_expected_gpus(sketch, record->path, job->expected_gpus, sweep, why);
}

bool sketch_read(const char *path, const JobOptions *job, const Sweep *sweep, Sketch *sketch,
                 Error *why) {
    Record record;
    const bool read =
        record_read(path, &record, why) && sketch_of_record(&record, job, sweep, sketch, why);
    record_free(&record);
    return read;
}
