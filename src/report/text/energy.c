#include "energy.h"

#include "base/text.h"
#include "record/record_json.h"
#include "report.h"

#include <math.h>
#include <string.h>

// The metered devices must have done this share of the update, for the score to be called theirs.
static const double LEAST_METERED_WORK = 0.9;

static const char *const SOURCE_NAMES[ENERGY_SOURCE_COUNT] = {
    [ENERGY_CPU_PACKAGES] = "CPU packages", [ENERGY_MEMORY] = "memory", [ENERGY_GPU] = "GPUs"};

// NVML's bits. The first, for an idle GPU, is never sampled.
static const struct {
    uint64_t bit;
    const char *name;
} THROTTLES[] = {{0x2, "application clocks"}, {0x4, "power cap"},
                 {0x8, "hardware slowdown"},  {0x10, "sync boost"},
                 {0x20, "thermal slowdown"},  {0x40, "hardware thermal slowdown"},
                 {0x80, "power brake"},       {0x100, "display clock"}};

// One source over the job. Its units are nodes, or GPUs.
typedef struct {
    int units, units_read;
    double joules;
    int first_unreadable; // a rank, or -1
} SourceSum;

static String unit_of(const RankProfile *profile, EnergySource source) {
    String name = {""};
    string_append(&name, "", "%s %s", profile->host,
                  source == ENERGY_GPU ? profile->gpu.pci_address : "");
    return name;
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

// A figure that cannot be given is 0.
typedef struct {
    double joules, watts, gflops_per_watt;
    const char *why_no_efficiency;
    String covers, unreadable;
} Energy;

// Neighbours with the same gap share its text.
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

static bool any_simulated(const JobProfile *job) {
    for (int rank = 0; rank < job->ranks; rank++)
        if (job->profiles[rank].simulated)
            return true;
    return false;
}

// A source enters the sum only if all its units were read.
static Energy add_up(const JobProfile *job, const TestResult *result) {
    const double work[ENERGY_SOURCE_COUNT] = {
        [ENERGY_CPU_PACKAGES] = 1 - gpu_share(result), [ENERGY_GPU] = gpu_share(result)};
    Energy energy = {0};
    String gaps[ENERGY_SOURCE_COUNT] = {0};
    double metered_work = 0;
    for (EnergySource source = 0; source < ENERGY_SOURCE_COUNT; source++) {
        const SourceSum sum = sum_source(job, result, source);
        if (sum.units_read < sum.units) {
            gaps[source] = explain_gap(job, result, source, sum);
        } else if (sum.units > 0) {
            energy.joules += sum.joules;
            metered_work += work[source];
            string_append(&energy.covers, " + ", "%s", SOURCE_NAMES[source]);
        }
    }
    energy.unreadable = list_gaps(gaps);
    energy.watts = seconds_here(result) > 0 ? energy.joules / seconds_here(result) : 0;
    if (any_simulated(job))
        energy.why_no_efficiency = "a GPU is simulated";
    else if (was_resumed(result))
        energy.why_no_efficiency = "only the last part of the test was metered";
    else if (metered_work < LEAST_METERED_WORK)
        energy.why_no_efficiency = "other devices did much of the work";
    else if (energy.watts > 0)
        energy.gflops_per_watt = result->gflops / energy.watts;
    return energy;
}

typedef struct {
    int gpus, throttled_gpus;
    double mean_megahertz, least_megahertz, most_celsius;
    uint64_t throttle_reasons;
    int slowest, hottest; // ranks; the first by its mean clock
} Condition;

static Condition survey_gpus(const TestResult *result) {
    Condition all = {.least_megahertz = INFINITY};
    for (int rank = 0; rank < result->rank_count; rank++) {
        const EnergyReading *gpu = &result->ranks[rank].energy;
        if (!gpu->has_gpu_condition)
            continue;
        if (!all.gpus || gpu->mean_megahertz < result->ranks[all.slowest].energy.mean_megahertz)
            all.slowest = rank;
        if (!all.gpus || gpu->most_celsius > all.most_celsius)
            all.hottest = rank;
        all.gpus++;
        all.throttled_gpus += gpu->throttle_reasons != 0;
        all.mean_megahertz += (gpu->mean_megahertz - all.mean_megahertz) / all.gpus;
        all.least_megahertz = fmin(all.least_megahertz, gpu->least_megahertz);
        all.most_celsius = fmax(all.most_celsius, gpu->most_celsius);
        all.throttle_reasons |= gpu->throttle_reasons;
    }
    return all;
}

static json_t *throttle_names(uint64_t bits) {
    json_t *names = json_array();
    for (int i = 0; i < COUNT_OF(THROTTLES); i++)
        if (bits & THROTTLES[i].bit) {
            json_array_append_new(names, json_string(THROTTLES[i].name));
            bits &= ~THROTTLES[i].bit;
        }
    if (bits)
        json_array_append_new(names, json_sprintf("reason 0x%llx", (unsigned long long)bits));
    return names;
}

static void print_condition(FILE *stream, const JobProfile *job, const TestResult *result) {
    const Condition all = survey_gpus(result);
    if (all.gpus == 0)
        return;
    String throttles = {""}, details = {""};
    json_t *names = throttle_names(all.throttle_reasons);
    for (size_t i = 0; i < json_array_size(names); i++)
        string_append(&throttles, ", ", "%s", json_string_value(json_array_get(names, i)));
    json_decref(names);
    if (!all.throttled_gpus)
        string_append(&details, "", "not throttled");
    else if (all.gpus == 1)
        string_append(&details, "", "throttled by %s", throttles.text);
    else
        string_append(&details, "", "%d of %d throttled by %s", all.throttled_gpus, all.gpus,
                      throttles.text);
    if (all.gpus > 1)
        string_append(&details, ". ", "Slowest: rank %d on %s, %.0f MHz; hottest: rank %d on %s",
                      all.slowest, job->profiles[all.slowest].host,
                      result->ranks[all.slowest].energy.mean_megahertz, all.hottest,
                      job->profiles[all.hottest].host);
    say(stream, "GPU clocks: mean %.0f MHz, least %.0f MHz; at most %.0f C; %s.",
        all.mean_megahertz, all.least_megahertz, all.most_celsius, details.text);
}

static bool any_meter(const TestResult *result) {
    for (int rank = 0; rank < result->rank_count; rank++)
        for (EnergySource source = 0; source < ENERGY_SOURCE_COUNT; source++)
            if (result->ranks[rank].energy.of[source].state != METER_NOT_MINE)
                return true;
    return false;
}

void print_energy(FILE *stream, const JobProfile *job, const TestResult *result) {
    if (!any_meter(result))
        return;
    const Energy energy = add_up(job, result);
    String figures = {""};
    if (energy.joules > 0) {
        string_append(&figures, "", "Energy of %s: %.1f J, %.1f W", energy.covers.text,
                      energy.joules, energy.watts);
        if (energy.why_no_efficiency)
            string_append(&figures, "; ", "no GF/s per watt, as %s", energy.why_no_efficiency);
        else
            string_append(&figures, ", ", "%.3g GF/s per watt", energy.gflops_per_watt);
    }
    if (energy.joules <= 0)
        say(stream, "Energy not measured: %s.", energy.unreadable.text);
    else if (*energy.unreadable.text)
        say(stream, "%s. Not measured: %s.", figures.text, energy.unreadable.text);
    else
        say(stream, "%s.", figures.text);
    print_condition(stream, job, result);
}

static json_t *figure_json(double value) {
    return value > 0 && isfinite(value) ? json_real(value) : json_null();
}

json_t *energy_json(const JobProfile *job, const TestResult *result) {
    const Energy energy = add_up(job, result);
    const Condition all = survey_gpus(result);
    json_t *gpus = all.gpus == 0
                       ? json_null()
                       : json_pack("{sf sf sf so}", "mean_mhz", all.mean_megahertz, "least_mhz",
                                   all.least_megahertz, "most_celsius", all.most_celsius,
                                   "throttle_reasons", throttle_names(all.throttle_reasons));
    return json_pack(
        "{so so so ss so so}", "joules", figure_json(energy.joules), "watts",
        figure_json(energy.watts), "gflops_per_watt", figure_json(energy.gflops_per_watt), "covers",
        energy.covers.text, "unreadable",
        *energy.unreadable.text ? text_json(energy.unreadable.text) : json_null(), "gpus", gpus);
}
