// A run's expected time and cost where interruptions are a Poisson process.
#pragma once

#include "workload.h"

enum { NEVER_YEARS = 100 }; // an expected time beyond this counts as infinite

// For one instance and hour.
typedef struct {
    double price, interruptions;
} Terms;

Outcome expect(const Workload *workload, Terms terms, Schedule schedule);
// The least of: no saves, every interval of three significant digits, and `also`.
Outcome expect_at_best(const Workload *workload, Terms terms, Schedule also);
