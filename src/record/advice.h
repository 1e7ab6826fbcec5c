#pragma once

#include "explain.h"

// Names the largest loss that the user can change, and how.
void advise(const RunSettings *settings, const JobProfile *job, const TestResult *result,
            LossChain *chain);
