// What happened at a test's safe points, in the report and in the record.
#pragma once

#include "record/results.h"

#include <jansson.h>

void print_saves(FILE *stream, const TestResult *result, bool quiet);
void put_saves(json_t *test, const TestResult *result);

void print_faults(FILE *stream, const TestResult *result, bool quiet);
void put_faults(json_t *test, const TestResult *result);
