#include "knobs.h"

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

static void offer_all(Knob *knob, const IntegerList *list) {
    for (int i = 0; i < list->count; i++)
        offer(knob, (double)list->values[i]);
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

static void add_block_sizes(Knobs *knobs, const RankContext *ctx, TestCase target) {
    static const double factors[] = {1, 0.75, 1.25, 1.5, 0.5};
    Knob *knob = add_knob(knobs, KNOB_NB, "");
    const IntegerList *given = &ctx->request->nb;
    target.nb = AUTOMATIC;
    choose_defaults(&ctx->known->capacity, &target);
    for (int i = 0; i < given->count; i++)
        offer(knob, (double)(given->values[i] == AUTOMATIC ? target.nb : given->values[i]));
    if (given->count > 1 || !(ctx->request->block_sizes_from_file || given->values[0] == AUTOMATIC))
        return;
    // Whole tiles of cuBLAS, or whole strips of the CPU's kernels.
    const double unit = target.nb >= 512 ? 128 : target.nb % 48 == 0 ? 48 : 16;
    for (int i = 0; i < COUNT_OF(factors); i++)
        offer(knob, fmax(round((double)target.nb * factors[i] / unit), 1) * unit);
    if (ctx->known->capacity.gpu_rate > ctx->known->capacity.cpu_rate)
        offer(knob, 2 * (double)target.nb);
}

static void add_grids(Knobs *knobs, const Request *request, int ranks) {
    Knob *knob = add_knob(knobs, KNOB_GRID, "");
    for (int i = 0; i < request->p.count; i++)
        offer(knob, grid_value(request->p.values[i], request->q.values[i]));
    if (ranks == 1 || !is_open(knob, request->grids_from_file))
        return;
    for (int p = (int)sqrt(2.0 * ranks); p > 0 && knob->values.count < MOST_GRIDS; p--)
        if (ranks % p == 0)
            offer(knob, grid_value(p, ranks / p));
}

static void add_panels(Knobs *knobs, const Request *request, bool any_gpu) {
    Knob *knob = add_knob(knobs, KNOB_PANEL, "");
    offer_all(knob, &request->panel);
    if (any_gpu && is_open(knob, false))
        offer_all(knob, &(IntegerList){3, {PANEL_ON_GPU, 64, PANEL_ON_CPU}});
}

static void add_gpu_class(Knobs *knobs, const Request *request, const char *model, int cores) {
    Knob *split = add_knob(knobs, KNOB_SPLIT, model);
    for (int i = 0; i < request->split.count; i++)
        offer(split, request->split.values[i]);
    split->listed = !is_open(split, false);
    Knob *feeding = add_knob(knobs, KNOB_HOST_CORES, model);
    offer_all(feeding, &request->host_cores);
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

void knobs_find(Knobs *knobs, const RankContext *ctx, TestCase target) {
    const Request *request = ctx->request;
    *knobs = (Knobs){.rule_count = request->rule_count};
    memcpy(knobs->rules, request->rules, sizeof knobs->rules);
    if (ctx->job->all.rank == 0) {
        const RankProfile *classes[MAX_GPU_CLASSES];
        const int count = find_gpu_classes(&ctx->job_profile, classes);
        add_block_sizes(knobs, ctx, target);
        for (int i = 0; i < count; i++)
            add_gpu_class(knobs, request, count > 1 ? classes[i]->gpu.model : "",
                          classes[i]->cores);
        add_panels(knobs, request, count > 0);
        add_grids(knobs, request, ctx->job->all.size);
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

Amount knob_format(const Knob *knob, double value) {
    Amount amount = format_setting(value);
    if (knob->kind == KNOB_GRID && value != AUTOMATIC)
        snprintf(amount.text, sizeof amount.text, "%dx%d", (int)grid_rows(value),
                 (int)grid_columns(value));
    return amount;
}

void prepend_rule(Request *request, RuleKey key, const char *model, const char *options) {
    if (request->rule_count == MAX_RULES)
        return;
    Rule *rule = request->rules;
    memmove(rule + 1, rule, request->rule_count++ * sizeof *rule);
    *rule = (Rule){.key = key};
    snprintf(rule->pattern, sizeof rule->pattern, "%s", model);
    snprintf(rule->options, sizeof rule->options, "%s", options);
    // The name must match itself alone, and must not seem to hold an option.
    for (char *letter = rule->pattern; *letter; letter++)
        if (strchr("*[\\", *letter) || strncmp(letter, "--", 2) == 0)
            *letter = '?';
}

static void apply_to_all(const Knob *knob, Request *request) {
    const IntegerList only = {1, {(int64_t)knob->chosen}};
    if (knob->kind == KNOB_NB)
        request->nb = only;
    else if (knob->kind == KNOB_PANEL)
        request->panel = only;
    else if (knob->kind == KNOB_HOST_CORES)
        request->host_cores = only;
    else if (knob->kind == KNOB_SPLIT)
        request->split = (RealList){1, {knob->chosen}};
    else {
        request->p = (IntegerList){1, {grid_rows(knob->chosen)}};
        request->q = (IntegerList){1, {grid_columns(knob->chosen)}};
    }
}

void knobs_apply(const Knobs *knobs, RankContext *ctx, Request *request) {
    request->rule_count = knobs->rule_count;
    memcpy(request->rules, knobs->rules, sizeof knobs->rules);
    request->split = (RealList){1, {AUTOMATIC}};
    request->host_cores = (IntegerList){1, {AUTOMATIC}};
    for (const Knob *knob = knobs->of; knob < knobs->of + knobs->count; knob++) {
        char option[64];
        snprintf(option, sizeof option, "%s %s", knob_option(knob),
                 knob_format(knob, knob->chosen).text);
        if (!*knob->gpu_model)
            apply_to_all(knob, request);
        else if (knob->chosen != AUTOMATIC)
            prepend_rule(request, BY_GPU, knob->gpu_model, option);
    }
    rank_localise(ctx, ctx->gpu ? ctx->profile.gpu.model : NULL);
}
