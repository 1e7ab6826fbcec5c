// The record's contents, as docs/record.md describes them.
#pragma once

#include "results.h"

#include <jansson.h>

// The whole record, with no tests yet.
json_t *record_head_json(const RunSettings *settings, const JobProfile *job);
// JSON strings are UTF-8, and paths and host names need not be.
json_t *text_json(const char *text);
// Null for NaN and infinity, which JSON lacks.
json_t *number_json(double value);

// Parts of a test.
json_t *rpeak_json(const RunSettings *settings, const JobProfile *job);
json_t *losses_json(const LossChain *chain, bool simulated);
json_t *steps_json(const TestResult *result, bool simulated);
