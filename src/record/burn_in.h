// A burn-in repeats a sweep under ABFT, and gives a verdict on each node. Only running figures are
// kept, however long it lasts.
#pragma once

#include "results.h"

typedef struct BurnIn BurnIn;

BurnIn *burn_in_open(RunSettings settings, const JobProfile *job);
// `index` counts from the sweep's first pass.
void burn_in_add(BurnIn *self, int64_t index, const TestResult *result);
// Of a test that an earlier job ran, only the faults and the answer count.
void burn_in_add_earlier(BurnIn *self, int64_t index, const RecordedTest *test);
// On the tests so far.
RecordedBurnIn burn_in_verdict(const BurnIn *self, Arena *arena);
// It takes NULL too.
void burn_in_close(BurnIn *self);

// The ranks of one host, added up. It starts as zeros.
typedef struct {
    const RankProfile *first, *first_with_gpu; // the second may be NULL
    int ranks;
    int threads; // that compute or feed a GPU; 0 until a test has shown them
    double gpus;
    bool has_unlike_gpus;
} NodeHardware;

void node_add_rank(NodeHardware *node, const RankProfile *profile);
// For each node, how it differs from the rest, as one does that has lost a GPU or half its cores;
// or "" if it has peers, or is the only one. The caller frees them.
String *find_odd_nodes(const NodeHardware *nodes, int count);
