// What a test measured on each class of hardware. Rank 0 alone has the results for this.
#pragma once

#include "knobs.h"

// The GPUs' share of the update on the ranks with this model, or with any for "".
double class_gpu_share(const JobProfile *job, const TestResult *result, const char *gpu_model);
// Adds a --rates rule for each class, for --reproducible to plan with.
void add_rate_rules(const JobProfile *job, const TestResult *result, Rules *rules);
