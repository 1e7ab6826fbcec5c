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
