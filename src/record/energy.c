// A test's energy and its GPUs' health, from the ranks' readings. docs/reference/energy.md has the
// rules.
#include "results.h"

// GF/s per watt is given only if the metered devices did this share of the update.
static const double LEAST_METERED_WORK = 0.9;

static const char *const SOURCE_NAMES[ENERGY_SOURCE_COUNT] = {
    [ENERGY_CPU_PACKAGES] = "CPU packages", [ENERGY_MEMORY] = "memory", [ENERGY_GPU] = "GPUs"};

// NVML's bits, from the second on. The first, for an idle GPU, is never sampled.
static const char *const THROTTLE_NAMES[] = {"application clocks", "power cap",
                                             "hardware slowdown",  "sync boost",
                                             "thermal slowdown",   "hardware thermal slowdown",
                                             "power brake",        "display clock",
                                             "board limit",        "reliability"};

// One source over the job. A unit is what has one counter: a node, or a GPU.
typedef struct {
    int units, units_read;
    double joules;
    int first_unreadable; // a rank, or -1
} SourceSum;

static String unit_of(const RankProfile *profile, EnergySource source) {
    return string_printf("%s %s", profile->host,
                         source == ENERGY_GPU ? profile->gpu.pci_address : "");
}

// A unit counts if any of its ranks takes part, and that need not be the one that reads it.
static SourceSum sum_source(const JobProfile *job, const TestResult *result, EnergySource source) {
    json_t *is_read = json_object();
    for (int rank = 0; rank < result->rank_count; rank++)
        if (result->ranks[rank].takes_part && (source != ENERGY_GPU || job->profiles[rank].has_gpu))
            json_object_set_new_nocheck(is_read, unit_of(&job->profiles[rank], source).text,
                                        json_false());
    SourceSum sum = {.units = (int)json_object_size(is_read), .first_unreadable = -1};
    for (int rank = 0; rank < result->rank_count; rank++) {
        const EnergyReading *reading = &result->ranks[rank].energy;
        if (reading->of[source].state == METER_NOT_MINE)
            continue;
        const String unit = unit_of(&job->profiles[rank], source);
        if (!json_is_false(json_object_get(is_read, unit.text)))
            continue;
        if (reading->of[source].state == METER_READ) {
            json_object_set_new_nocheck(is_read, unit.text, json_true());
            sum.units_read++;
            sum.joules += reading->of[source].joules;
        } else if (sum.first_unreadable < 0) {
            sum.first_unreadable = rank;
        }
    }
    json_decref(is_read);
    return sum;
}

// Why not all of its units were read.
static String explain_gap(const JobProfile *job, const TestResult *result, EnergySource source,
                          SourceSum sum) {
    const int rank = sum.first_unreadable;
    String gap = {""};
    if (sum.units_read > 0)
        string_append(&gap, "", "read on only %d of %d %s", sum.units_read, sum.units,
                      source == ENERGY_GPU ? "GPUs" : "nodes");
    if (rank < 0)
        string_append(&gap, "; ", "no rank read the counter");
    else if (sum.units_read > 0)
        string_append(&gap, "; ", "%s: %s", job->profiles[rank].host,
                      result->ranks[rank].energy.of[source].why_unreadable);
    else
        string_append(&gap, "", "%s", result->ranks[rank].energy.of[source].why_unreadable);
    return gap;
}

// Consecutive sources that are unreadable for the same reason are listed together.
static String list_gaps(const String gaps[ENERGY_SOURCE_COUNT]) {
    String list = {""}, names = {""};
    for (EnergySource source = 0; source < ENERGY_SOURCE_COUNT; source++) {
        if (!*gaps[source].text)
            continue;
        string_append(&names, " and ", "%s", SOURCE_NAMES[source]);
        if (source + 1 == ENERGY_SOURCE_COUNT ||
            strcmp(gaps[source].text, gaps[source + 1].text) != 0) {
            string_append(&list, ", ", "%s (%s)", names.text, gaps[source].text);
            *names.text = '\0';
        }
    }
    return list;
}

Texts throttle_names(uint64_t bits, Arena *arena) {
    Texts names = {.exists = true};
    for (int i = 0; i < COUNT_OF(THROTTLE_NAMES); i++) {
        const uint64_t bit = UINT64_C(2) << i;
        if (bits & bit)
            APPEND(arena, names, THROTTLE_NAMES[i]);
        bits &= ~bit;
    }
    if (bits)
        APPEND(arena, names,
               arena_text(arena, string_printf("reason 0x%llx", (unsigned long long)bits).text));
    return names;
}

static GpuHealth describe_gpus(const TestResult *result, Arena *arena) {
    GpuHealth all = {.least_mhz = INFINITY};
    uint64_t throttle_reasons = 0;
    for (int rank = 0; rank < result->rank_count; rank++) {
        const GpuCondition *gpu = &result->ranks[rank].energy.gpu;
        if (gpu->samples == 0 || gpu->most_celsius == 0 || !gpu->knows_reasons)
            continue;
        if (!all.exists || gpu->mean_mhz < all.slowest_mhz) {
            all.slowest_rank = rank;
            all.slowest_mhz = gpu->mean_mhz;
        }
        if (!all.exists || gpu->most_celsius > all.most_celsius)
            all.hottest_rank = rank;
        all.exists = true;
        all.count++;
        all.throttled_count += gpu->throttle_reasons != 0;
        all.mean_mhz += (gpu->mean_mhz - all.mean_mhz) / all.count;
        all.least_mhz = fmin(all.least_mhz, gpu->least_mhz);
        all.most_celsius = fmax(all.most_celsius, gpu->most_celsius);
        throttle_reasons |= gpu->throttle_reasons;
    }
    all.throttle_reasons = throttle_names(throttle_reasons, arena);
    return all;
}

static bool any_meter(const TestResult *result) {
    for (int rank = 0; rank < result->rank_count; rank++)
        for (EnergySource source = 0; source < ENERGY_SOURCE_COUNT; source++)
            if (result->ranks[rank].energy.of[source].state != METER_NOT_MINE)
                return true;
    return false;
}

// A source enters the sum only if all its units were read.
RecordedEnergy describe_energy(const JobProfile *job, const TestResult *result, Arena *arena) {
    const double work[ENERGY_SOURCE_COUNT] = {
        [ENERGY_CPU_PACKAGES] = 1 - gpu_share(result), [ENERGY_GPU] = gpu_share(result)};
    RecordedEnergy energy = {
        .exists = true, .gpus = describe_gpus(result, arena), .has_meters = any_meter(result)};
    String covers = {""}, gaps[ENERGY_SOURCE_COUNT] = {0};
    double metered_work = 0;
    for (EnergySource source = 0; source < ENERGY_SOURCE_COUNT; source++) {
        const SourceSum sum = sum_source(job, result, source);
        if (sum.units_read < sum.units) {
            gaps[source] = explain_gap(job, result, source, sum);
        } else if (sum.units > 0) {
            energy.joules += sum.joules;
            metered_work += work[source];
            string_append(&covers, " + ", "%s", SOURCE_NAMES[source]);
        }
    }
    energy.covers = arena_text(arena, covers.text);
    energy.unreadable = arena_text(arena, list_gaps(gaps).text);
    energy.joules = fmax(energy.joules, 0);
    energy.watts =
        seconds_in_this_job(result) > 0 ? energy.joules / seconds_in_this_job(result) : 0;
    if (was_resumed(result))
        energy.why_no_efficiency = "only the last part of the test was metered";
    else if (metered_work < LEAST_METERED_WORK)
        energy.why_no_efficiency = "other devices did much of the work";
    else if (energy.watts > 0)
        energy.gflops_per_watt = result->gflops / energy.watts;
    return energy;
}
