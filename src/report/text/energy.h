// A test's energy and its GPUs' condition, from the ranks' readings. docs/energy.md has the rules.
#pragma once

#include "record/results.h"

#include <jansson.h>

// A line for the energy, and one for the GPUs if they were sampled. Nothing if no rank has a meter.
void print_energy(FILE *stream, const JobProfile *job, const TestResult *result);
json_t *energy_json(const JobProfile *job, const TestResult *result);
