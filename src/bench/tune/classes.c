#include "classes.h"

#include <string.h>

double class_gpu_share(const JobProfile *job, const TestResult *result, const char *gpu_model) {
    double flops[PLACE_COUNT] = {0};
    for (int rank = 0; rank < result->rank_count; rank++) {
        const RankProfile *profile = &job->profiles[rank];
        if (profile->has_gpu && (!*gpu_model || strcmp(profile->gpu.model, gpu_model) == 0))
            for (Place place = 0; place < PLACE_COUNT; place++)
                flops[place] += result->ranks[rank].tally.of[place][PHASE_MULTIPLY].flops;
    }
    return flops[GPU] > 0 ? flops[GPU] / (flops[GPU] + flops[HOST]) : 0;
}

// A rank with a GPU belongs to that model's class, and any other to its CPU's.
static const char *class_of(const RankProfile *profile, RuleKey key) {
    return profile->has_gpu != (key == BY_GPU) ? NULL
           : key == BY_GPU                     ? profile->gpu.model
                                               : profile->cpu_model;
}

static void add_class(const JobProfile *job, const TestResult *result, RuleKey key,
                      const char *name, bool *counted, Rules *rules) {
    double thread = 0, gpu = 0, link = 0, count = 0;
    for (int rank = 0; rank < result->rank_count; rank++) {
        const char *own = class_of(&job->profiles[rank], key);
        const RankResult *part = &result->ranks[rank];
        if (!own || strcmp(own, name) != 0)
            continue;
        counted[rank] = true;
        thread += device_rate(part, HOST) / part->threads / 1e9;
        gpu += device_rate(part, GPU) / 1e9;
        link += part->planned_rates.link / 1e9;
        count++;
    }
    char option[96];
    if (key == BY_GPU)
        snprintf(option, sizeof option, "--rates %.3g:%.5g:%.3g", thread / count, gpu / count,
                 link / count);
    else
        snprintf(option, sizeof option, "--rates %.3g", thread / count);
    prepend_rule(rules, key, name, option);
}

// Rules for CPUs end up first, since they match the ranks with GPUs too.
void add_rate_rules(const JobProfile *job, const TestResult *result, Rules *rules) {
    bool *counted = new_array(result->rank_count, sizeof *counted);
    for (RuleKey key = BY_GPU; key >= BY_CPU; key--)
        for (int rank = 0; rank < result->rank_count && rules->count < MAX_RULES; rank++)
            if (!counted[rank] && class_of(&job->profiles[rank], key))
                add_class(job, result, key, class_of(&job->profiles[rank], key), counted, rules);
    free(counted);
}
