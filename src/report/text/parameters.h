// The list of parameters that heads the report, as netlib HPL prints it.
#pragma once

#include "bench/options/input.h"

// The first test's values stand in for those that were left to hetlin.
void print_parameters(FILE *stream, const Request *request, const TestCase *first);
