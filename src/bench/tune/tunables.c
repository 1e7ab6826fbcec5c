#include "tunables.h"

#include <math.h>
#include <string.h>

enum { MOST_GRIDS = 6 };

// A grid is one number, like every other value.
static double grid_value(int64_t p, int64_t q) {
    return p == AUTOMATIC ? AUTOMATIC : (double)(p * (MAX_RANKS + 1) + q);
}

static int64_t grid_rows(double value) {
    return value == AUTOMATIC ? AUTOMATIC : (int64_t)value / (MAX_RANKS + 1);
}

static int64_t grid_columns(double value) {
    return value == AUTOMATIC ? AUTOMATIC : (int64_t)value % (MAX_RANKS + 1);
}

static void offer(Knob *knob, double value) {
    RealList *list = &knob->values;
    for (int i = 0; i < list->count; i++)
        if (list->values[i] == value)
            return;
    list->values[list->count++] = value;
    knob->chosen = list->values[0];
}

// One value in a file is where the search starts. Any other value or list is all that is tried.
static bool is_open(const Knob *knob, bool from_file) {
    return knob->values.count == 1 && (from_file || knob->chosen == AUTOMATIC);
}

static Knob *add_knob(Knobs *knobs, KnobKind kind, const char *gpu_model) {
    Knob *knob = &knobs->of[knobs->count++];
    knob->kind = kind;
    snprintf(knob->gpu_model, sizeof knob->gpu_model, "%s", gpu_model);
    return knob;
}

static void add_block_sizes(Knobs *knobs, const RankContext *ctx, const Sweep *sweep) {
    static const double factors[] = {1, 0.75, 1.25, 1.5, 0.5};
    Knob *knob = add_knob(knobs, KNOB_NB, "");
    const int count = sweep->count[AXIS_NB];
    TestCase target = sweep_test(sweep, 0);
    const bool is_free = sweep->from_fields[AXIS_NB] || target.nb == AUTOMATIC;
    target.nb = AUTOMATIC;
    choose_defaults(&ctx->known->capacity, &target);
    for (int i = 0; i < count; i++)
        offer(knob, (double)(sweep->values[i].nb == AUTOMATIC ? target.nb : sweep->values[i].nb));
    if (count > 1 || !is_free)
        return;
    // Whole tiles of cuBLAS, or whole strips of the CPU's kernels.
    const double unit = target.nb >= 512 ? 128 : target.nb % 48 == 0 ? 48 : 16;
    for (int i = 0; i < COUNT_OF(factors); i++)
        offer(knob, fmax(round((double)target.nb * factors[i] / unit), 1) * unit);
    if (ctx->known->capacity.gpu_rate > ctx->known->capacity.cpu_rate)
        offer(knob, 2 * (double)target.nb);
}

static void add_grids(Knobs *knobs, const Sweep *sweep, int ranks) {
    Knob *knob = add_knob(knobs, KNOB_GRID, "");
    for (int i = 0; i < sweep->count[AXIS_GRID]; i++)
        offer(knob, grid_value(sweep->values[i].p, sweep->values[i].q));
    if (ranks == 1 || !is_open(knob, sweep->from_fields[AXIS_GRID]))
        return;
    for (int p = (int)sqrt(2.0 * ranks); p > 0 && knob->values.count < MOST_GRIDS; p--)
        if (ranks % p == 0)
            offer(knob, grid_value(p, ranks / p));
}

static void add_panels(Knobs *knobs, const Sweep *sweep, bool any_gpu) {
    static const double usual[] = {PANEL_ON_GPU, 64, PANEL_ON_CPU};
    Knob *knob = add_knob(knobs, KNOB_PANEL, "");
    for (int i = 0; i < sweep->count[AXIS_PANEL]; i++)
        offer(knob, (double)sweep->values[i].panel);
    if (any_gpu && is_open(knob, false))
        for (int i = 0; i < COUNT_OF(usual); i++)
            offer(knob, usual[i]);
}

static void add_gpu_class(Knobs *knobs, const Sweep *sweep, const char *model, int cores) {
    Knob *split = add_knob(knobs, KNOB_SPLIT, model);
    for (int i = 0; i < sweep->count[AXIS_SPLIT]; i++)
        offer(split, sweep->values[i].split);
    split->listed = !is_open(split, false);
    Knob *feeding = add_knob(knobs, KNOB_HOST_CORES, model);
    for (int i = 0; i < sweep->count[AXIS_HOST_CORES]; i++)
        offer(feeding, sweep->values[i].host_cores);
    for (int count = is_open(feeding, false) && cores > 1 ? 0 : cores; count < smaller(cores, 3);
         count++)
        offer(feeding, count);
}

static int find_gpu_classes(const JobProfile *job, const RankProfile **classes) {
    int count = 0;
    for (const RankProfile *rank = job->profiles; rank < job->profiles + job->ranks; rank++) {
        int known = 0;
        while (known < count && strcmp(classes[known]->gpu.model, rank->gpu.model) != 0)
            known++;
        if (rank->has_gpu && known == count && count < MAX_GPU_CLASSES)
            classes[count++] = rank;
    }
    return count;
}

void knobs_find(Knobs *knobs, const RankContext *ctx, const Sweep *sweep) {
    *knobs = (Knobs){.rules = ctx->options->rules};
    if (ctx->job->all.rank == 0) {
        const RankProfile *classes[MAX_GPU_CLASSES];
        const int count = find_gpu_classes(&ctx->job_profile, classes);
        add_block_sizes(knobs, ctx, sweep);
        for (int i = 0; i < count; i++)
            add_gpu_class(knobs, sweep, count > 1 ? classes[i]->gpu.model : "", classes[i]->cores);
        add_panels(knobs, sweep, count > 0);
        add_grids(knobs, sweep, ctx->job->all.size);
    }
    group_broadcast(ctx->job->all, knobs, sizeof *knobs, 0);
}

void knob_surround(Knob *split, double share) {
    const double step = fmax(fmin(share, 1 - share) / 4, 0.01);
    for (int i = -1; i <= 1; i++)
        offer(split, fmin(fmax(round(100 * (share + i * step)) / 100, 0), 1));
}

const char *knob_option(const Knob *knob) {
    return (const char *[]){"--nb", "--grid", "--panel", "--split", "--host-cores"}[knob->kind];
}

String knob_format(const Knob *knob, double value) {
    if (knob->kind == KNOB_GRID && value != AUTOMATIC)
        return string_printf("%dx%d", (int)grid_rows(value), (int)grid_columns(value));
    const char *word = value == AUTOMATIC ? "auto" : value == PANEL_ON_CPU ? "cpu" : "gpu";
    return value < 0 ? string_printf("%s", word) : string_printf("%.7g", value);
}

void prepend_rule(Rules *rules, RuleKey key, const char *model, const char *options) {
    if (rules->count == MAX_RULES)
        return;
    Rule *rule = rules->of;
    memmove(rule + 1, rule, rules->count++ * sizeof *rule);
    *rule = (Rule){.key = key};
    snprintf(rule->pattern, sizeof rule->pattern, "%s", model);
    snprintf(rule->options, sizeof rule->options, "%s", options);
    // The name must match itself alone, and must not seem to hold an option.
    for (char *letter = rule->pattern; *letter; letter++)
        if (strchr("*[\\", *letter) || strncmp(letter, "--", 2) == 0)
            *letter = '?';
}

static void apply_to_all(const Knob *knob, Sweep *sweep) {
    static const SweepAxis axes[] = {AXIS_NB, AXIS_GRID, AXIS_PANEL, AXIS_SPLIT, AXIS_HOST_CORES};
    TestCase *only = &sweep->values[0];
    sweep->count[axes[knob->kind]] = 1;
    if (knob->kind == KNOB_NB)
        only->nb = (int64_t)knob->chosen;
    else if (knob->kind == KNOB_PANEL)
        only->panel = (int64_t)knob->chosen;
    else if (knob->kind == KNOB_HOST_CORES)
        only->host_cores = (int)knob->chosen;
    else if (knob->kind == KNOB_SPLIT)
        only->split = knob->chosen;
    else {
        only->p = (int)grid_rows(knob->chosen);
        only->q = (int)grid_columns(knob->chosen);
    }
}

void knobs_apply(const Knobs *knobs, RankContext *ctx, Sweep *sweep, Rules *rules) {
    *rules = knobs->rules;
    apply_to_all(&(Knob){.kind = KNOB_SPLIT, .chosen = AUTOMATIC}, sweep);
    apply_to_all(&(Knob){.kind = KNOB_HOST_CORES, .chosen = AUTOMATIC}, sweep);
    for (const Knob *knob = knobs->of; knob < knobs->of + knobs->count; knob++) {
        char option[64];
        snprintf(option, sizeof option, "%s %.24s", knob_option(knob),
                 knob_format(knob, knob->chosen).text);
        if (!*knob->gpu_model)
            apply_to_all(knob, sweep);
        else if (knob->chosen != AUTOMATIC)
            prepend_rule(rules, BY_GPU, knob->gpu_model, option);
    }
    ctx->run_settings.fixes_grid = sweep->values[0].p != AUTOMATIC;
    rank_apply_rules(ctx, ctx->gpu ? ctx->profile.gpu.model : NULL);
}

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
