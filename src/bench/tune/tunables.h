// The options that tune may set, and the values that it tries.
#pragma once

#include "tune.h"

enum { MAX_GPU_CLASSES = 4, MAX_KNOBS = 3 + 2 * MAX_GPU_CLASSES };

typedef struct {
    int count;
    double values[MAX_LIST];
} RealList;

typedef enum { KNOB_NB, KNOB_GRID, KNOB_PANEL, KNOB_SPLIT, KNOB_HOST_CORES } KnobKind;

typedef struct {
    KnobKind kind;
    char gpu_model[96]; // of the ranks that it is for, or "" for all
    RealList values;    // the first is the one to beat
    bool listed;        // by the user
    double chosen;
} Knob;

typedef struct {
    int count;
    Knob of[MAX_KNOBS];
    Rules rules; // the user's own
} Knobs;

// Collective. The sweep has its one N.
void knobs_find(Knobs *knobs, const RankContext *ctx, const Sweep *sweep);
// Not collective. Offers splits around the share that the balancer has settled on.
void knob_surround(Knob *split, double share);
// Not collective. Writes the chosen values into the sweep and the rules, and applies them to this
// rank.
void knobs_apply(const Knobs *knobs, RankContext *ctx, Sweep *sweep, Rules *rules);

const char *knob_option(const Knob *knob);
String knob_format(const Knob *knob, double value);

// Puts a rule for this model's ranks before the others, which thereby override it.
void prepend_rule(Rules *rules, RuleKey key, const char *model, const char *options);

// The GPUs' share of the update on the ranks with this model, or with any for "".
double class_gpu_share(const JobProfile *job, const TestResult *result, const char *gpu_model);
// Adds a --rates rule for each class, for --reproducible to plan with.
void add_rate_rules(const JobProfile *job, const TestResult *result, Rules *rules);
