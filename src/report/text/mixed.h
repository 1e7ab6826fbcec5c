// An HPL-MxP test, in the report and in the record.
#pragma once

#include "record/results.h"

#include <jansson.h>

// In place of netlib's header and row, which tools would take for an FP64 score.
void print_mixed_score(FILE *stream, const TestResult *result);
void print_refinement(FILE *stream, const TestResult *result);
json_t *refinement_json(const TestResult *result);
