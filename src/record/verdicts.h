// How a node is judged, in a survey and in a burn-in alike.
#pragma once

#include "results.h"

// The ranks of one node, added up. It starts as zeros.
typedef struct {
    const RankProfile *first, *first_with_gpu; // the second may be NULL
    int ranks, cores;
    int threads; // that compute or feed a GPU; 0 until a test has shown them
    double gpus;
    bool has_unlike_gpus;
} NodeSum;

void node_add_rank(NodeSum *node, const RankProfile *profile);
#define SEVERAL_MODELS "several models"

// It points into the profiles.
NodeHardware node_hardware(const NodeSum *node);

// The nodes that have one node's hardware, itself included.
typedef struct {
    int index; // of one of them, the same for all
    int count;
} NodeKind;

// For each node. One whose hardware does not exist has a count of 0. The caller frees the list.
NodeKind *sort_into_kinds(const NodeHardware *nodes, int count);
// Such as "it has 4 threads and no GPU, where 7 nodes have 8 threads and 1 GPU".
String describe_difference(const NodeHardware *node, const NodeHardware *usual, int usual_count);

// What speaks against a node, under the verdict that each reason would give. It starts as zeros.
typedef struct {
    Texts reasons[NODE_SOUND];
    bool is_suspect; // its rate is short of a yardstick, or too close to one to tell
} Findings;

__attribute__((format(printf, 4, 5))) void
add_finding(Findings *findings, Arena *arena, NodeVerdict verdict, const char *format, ...);
NodeVerdict verdict_from(const Findings *findings);
// The gravest first.
Texts all_reasons(const Findings *findings, Arena *arena);

// A rate, held against a yardstick.
typedef struct {
    const char *subject, *yardstick; // such as "it" and "its peers' rate"
    double share;                    // of the yardstick; NaN if there is none
    double error;                    // the standard error of that share, or 0 if it is unknown
    bool is_confirmed;               // it has been run often enough to be blamed
} Comparison;

// In standard errors. Noise alone puts one healthy node in 30,000 four of them under its peers.
enum { CLOSE_TO_TOLERANCE = 2, BEYOND_NOISE = 4 };

// It is slow if its shortfall exceeds the tolerance, and is too large to be noise.
void judge_comparison(Findings *findings, Arena *arena, Comparison comparison, double tolerance);
