// From a test's measurements to its loss chain. Rank 0 has all that this needs.
#pragma once

#include "results.h"

enum { MAX_DERIVATION_LINES = 8 };

typedef struct {
    double rate; // flop/s; 0 if unknown
    bool given;
    int line_count;
    String lines[MAX_DERIVATION_LINES]; // how it was derived, or why it could not be
} Rpeak;

// `given` is --rpeak in flop/s, or 0.
Rpeak find_rpeak(double given, const JobProfile *job);
// For a test that has run.
LossChain explain_losses(RunSettings settings, const JobProfile *job, const TestResult *result);
Forecast forecast_from(const TestResult *result);
