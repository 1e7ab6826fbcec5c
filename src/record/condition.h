// What a surveyed node's CPU and GPUs say of their state, and which of that could make it slow.
// docs/reference/node-condition.md has the rules.
#pragma once

#include "condition_keys.h"
#include "results.h"

typedef struct {
    char pci_address[24];
    GpuCondition is;
} NodeGpu;

// It holds no pointers, so it can be sent as bytes. It is all zeros if nothing is known.
typedef struct {
    CpuCondition cpu;
    int gpu_count; // of those of which anything is known
    NodeGpu gpus[MAX_GPUS];
} NodeCondition;

// From a test that ran on this node alone.
NodeCondition node_condition(const JobProfile *node, const TestResult *result);
// Adds a later pass, and keeps the throttling and the errors of the earlier ones.
void condition_merge(NodeCondition *so_far, const NodeCondition *pass);
// The uncorrected ECC errors from the start of the first pass to the end of the last.
int64_t uncorrected_errors(const NodeCondition *node);
// It points only into the arena.
RecordedCondition describe_condition(const NodeCondition *node, Arena *arena);

// condition_causes.c has the rest.

typedef enum {
    CPU_MHZ,
    CPU_LIMIT_MHZ,
    CPU_CELSIUS,
    CPU_THROTTLE_EVENTS,
    GPU_MHZ,
    GPU_MEMORY_MHZ,
    GPU_CELSIUS,
    GPU_LIMIT_WATTS,
    GPU_LINK_SPEED,
    CONDITION_FIGURE_COUNT
} ConditionFigure;

// What most of some like nodes have. It is 0 or "" where half of them or more do not say.
typedef struct {
    int nodes;
    char governor[16];
    double medians[CONDITION_FIGURE_COUNT]; // a GPU's figure is that of each node's worst
    PcieLink link;                          // one of the median speed
    uint64_t throttle_reasons;              // those that most nodes have on some GPU
} TypicalCondition;

// The nodes should have like hardware. For one that has no peers, pass it alone.
TypicalCondition typical_condition(const NodeCondition *const *nodes, int count);
// Clauses such as "its CPU governor is powersave, where most have performance", the likeliest
// cause first. The list exists, and is empty if the node says nothing amiss.
Texts explain_condition(const NodeCondition *node, const TypicalCondition *typical, Arena *arena);
