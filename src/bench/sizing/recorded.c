// plan --machine: the ranks of a record, under this command's options.
#include "sizing.h"

// One of the record's ranks, as the plan's options change it.
typedef struct {
    const RecordedTest *test;
    const RecordedRank *recorded;
    RankSummary resources;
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
                      .score_share = test->losses.score_share};
    FOR_EACH(part, test->losses.parts)
        for (Loss loss = 0; loss < LOSS_COUNT; loss++)
            if (same_string(part->name, loss_name(loss)))
                basis.shares[loss] = part->share;
    return basis;
}

static bool cpus_multiplied_bf16(const RecordedTest *test) {
    FOR_EACH(rank, test->ranks)
        if (rank->position.exists && !same_string(rank->cpu_arithmetic, format_name(BF16)))
            return false;
    return true;
}

static RankSummary summarise_rank(const RecordedRank *rank) {
    const RecordedRates *planned = &rank->planned_rates;
    const RecordedGpu *gpu = &rank->hardware->gpu;
    const int threads = (int)smaller(rank->threads, MAX_CPUS);
    const bool integrated = same_string(gpu->memory_kind, memory_kind_name(MEMORY_INTEGRATED));
    return (RankSummary){
        .rates = {{1e9 * threads * planned->thread_gflops, 1e9 * planned->gpu_gflops},
                  .link = 1e9 * planned->link_gbs},
        .threads = threads,
        .host_bytes = (double)rank->hardware->host_bytes,
        .gpu_bytes = (double)gpu->usable_bytes,
        .shared_bytes = integrated ? (double)gpu->usable_bytes : 0,
        .gpus = gpu->exists ? 1 / (double)larger(gpu->ranks_sharing, 1) : 0};
}

// It is all zeros if the test lacks that rank.
static PlannedRank read_rank(const RecordedTest *test, int index) {
    if (index >= test->ranks.count)
        return (PlannedRank){0};
    const RecordedRank *recorded = &test->ranks.items[index];
    PlannedRank rank = {test, recorded, .resources = summarise_rank(recorded)};
    const double reached[PLACE_COUNT] = {
        [HOST] = recorded->cpu_gflops, [GPU] = recorded->gpu_gflops};
    for (Place place = 0; place < PLACE_COUNT; place++)
        rank.multiply[place] =
            reached[place] > 0 ? 1e9 * reached[place] : rank.resources.rates.multiply[place];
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
    if (rank->resources.gpus == 0 || without_gpu.gpu == GPU_OFF)
        return without_gpu;
    names[BY_GPU] = hardware->gpu.model;
    return rank_settings(job, names);
}

// The record has the bytes that the rank was allowed. If that run had --gpu-memory, the card has
// more.
static double most_gpu_bytes(const PlannedRank *rank) {
    const json_t *limit = json_object_get(rank->test->settings, "gpu_memory");
    const double card = (double)rank->recorded->hardware->gpu.memory_bytes;
    const int64_t part = (int64_t)(card * rank->resources.gpus);
    return fmax(rank->resources.gpu_bytes,
                json_is_integer(limit) ? (double)(part - gpu_margin(part)) : 0);
}

static void set_gpu(PlannedRank *rank, const RankSettings *settings) {
    RankSummary *resources = &rank->resources;
    if (settings->gpu == GPU_OFF)
        resources->gpus = resources->gpu_bytes = resources->shared_bytes =
            resources->rates.multiply[GPU] = rank->multiply[GPU] = 0;
    if (resources->gpus == 0)
        return;
    if (settings->gpu_memory != AUTOMATIC) {
        resources->gpu_bytes = fmin((double)settings->gpu_memory, most_gpu_bytes(rank));
        resources->shared_bytes = resources->shared_bytes > 0 ? resources->gpu_bytes : 0;
    }
    if (settings->rates.gpu > 0)
        resources->rates.multiply[GPU] = rank->multiply[GPU] = settings->rates.gpu;
    if (settings->rates.link > 0)
        resources->rates.link = settings->rates.link;
}

// The cores that do not feed its GPU. Threads beyond those share them, and add no speed.
static double compute_cores(const PlannedRank *rank) {
    const double cores = (double)rank->recorded->hardware->cores;
    const double feeding = rank->resources.gpus > 0 ? rank->recorded->host_cpus.count : 0;
    return cores > 0 ? fmin(fmax(cores - feeding, 1), MAX_CPUS) : MAX_CPUS;
}

static void set_cpu(PlannedRank *rank, const RankSettings *settings) {
    RankSummary *resources = &rank->resources;
    const double cores = compute_cores(rank), recorded = fmin(resources->threads, cores);
    if (settings->threads != AUTOMATIC)
        resources->threads = settings->threads;
    const double working = fmin(resources->threads, cores);
    resources->rates.multiply[HOST] *= working / recorded;
    rank->multiply[HOST] *= working / recorded;
    if (settings->rates.thread > 0)
        resources->rates.multiply[HOST] = rank->multiply[HOST] = working * settings->rates.thread;
}

// Only the multiplies get faster. The rest of the basis takes as long as it did.
static void speed_up(Forecast *basis, double speedup) {
    double others = 0, *multiplies = &basis->score_share;
    for (Loss loss = LOSS_DEVICE_IMBALANCE; loss < LOSS_COUNT; loss++)
        others += basis->shares[loss];
    if (others > 0 && *multiplies > 0) {
        basis->seconds *= (*multiplies / speedup + others) / (*multiplies + others);
        *multiplies /= speedup;
    } else {
        basis->seconds /= speedup;
    }
}

static bool add_ranks(const Record *record, const RecordedTest *test, const JobOptions *job,
                      JobSummary *summary, Error *why) {
    double recorded_rate = 0, planned_rate = 0;
    for (int index = 0; index < summary->count; index++) {
        PlannedRank rank = read_rank(test, index);
        const RankSummary *resources = &rank.resources;
        if (!(resources->threads > 0 && resources->rates.multiply[HOST] > 0 &&
              resources->rates.link > 0 && resources->host_bytes > 0))
            return fail(why, "%s lacks the memory or the rates of some rank", record->path);
        const RankSettings settings = settings_of(job, &rank);
        if (settings.gpu == GPU_REQUIRE && resources->gpus == 0)
            return fail(why, "--gpu require, but rank %d of %.300s, on %.64s, has no GPU", index,
                        record->path, rank.recorded->hardware->host);
        recorded_rate += rate_in_test(&rank);
        set_gpu(&rank, &settings);
        set_cpu(&rank, &settings);
        planned_rate += rate_in_test(&rank);
        if (settings.threads > compute_cores(&rank))
            summary->crowded_cores = (int)compute_cores(&rank);
        outline_add_rank(&summary->outline, &job->rules, resources->gpus > 0,
                         settings.rules_matched);
        summary->ranks[index] = *resources;
    }
    summary->speedup = recorded_rate > 0 ? planned_rate / recorded_rate : 1;
    summary->basis.mostly_on_gpus &= summary->outline.has_gpu;
    speed_up(&summary->basis, summary->speedup);
    return true;
}

// The job is the record's, repeated as far as the largest grid needs.
static bool has_expected_gpus(const JobSummary *summary, const char *path, int expected,
                              const Sweep *sweep, Error *why) {
    const int64_t ranks = larger(summary->count, sweep_most_ranks(sweep, summary->count));
    double gpus = 0;
    for (int64_t rank = 0; rank < ranks; rank++)
        gpus += summary->ranks[rank % summary->count].gpus;
    const double driven = ceil(gpus - 1e-3); // a part of a GPU needs a whole one
    return expected == AUTOMATIC || driven == expected ||
           fail(why, "--expect-gpus %d, but a job of %lld rank%s like those of %.300s drives %.0f",
                expected, (long long)ranks, plural(ranks), path, fabs(driven));
}

static bool summarise_record(const Record *record, const JobOptions *job, const Sweep *sweep,
                             JobSummary *summary, Error *why) {
    const Format precision = sweep->values[0].precision;
    if (record->survey.exists)
        return fail(why,
                    "%.400s is a survey, and a plan needs a run to predict from; make one with: "
                    "hetlin -n 30s --precision %s --json FILE",
                    record->path, format_name(precision));
    const RecordedTest *test = longest_test(record, precision);
    if (!test)
        return fail(why,
                    "%s has no passed test long enough to predict from; make one with: "
                    "hetlin -n 30s --precision %s --json FILE",
                    record->path, format_name(precision));
    *summary = (JobSummary){.count = record->machine.ranks.count,
                            .cpus_multiply_bf16 = cpus_multiplied_bf16(test),
                            .basis = basis_of(test)};
    if (summary->basis.n <= 0 || summary->basis.ranks <= 0)
        return fail(why, "%s lacks the memory or the rates of some rank", record->path);
    summary->ranks = new_array(summary->count, sizeof *summary->ranks);
    if (!record_has_speeds(record))
        summary->basis.n = 0;
    return add_ranks(record, test, job, summary, why) &&
           (precision != FP64_EMULATED || summary->outline.has_gpu ||
            fail(why, "fp64-emulated needs a GPU, and no rank would have one")) &&
           has_expected_gpus(summary, record->path, job->expected_gpus, sweep, why);
}

bool summary_read(const char *path, const JobOptions *job, const Sweep *sweep, JobSummary *summary,
                  Error *why) {
    Record record;
    const bool read =
        record_read(path, &record, why) && summarise_record(&record, job, sweep, summary, why);
    record_free(&record);
    return read;
}
