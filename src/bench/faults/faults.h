// Runs and reports a campaign.
#pragma once

#include "bench/driver/test_run.h"
#include "record/campaign.h"

// Collective. Plants the fault that the seed and `number` choose, in a test that has run clean as
// `clean`, and on rank 0 counts the outcome. False, with the reason, if it cannot.
bool campaign_try(RankContext *ctx, const TestResult *clean, int64_t seed, int64_t number,
                  Campaign *campaign, Error *why);

// HPL's scaled residual of x, by plain serial loops that share nothing with the solver or its
// check.
double referee_residual(const double *x, int64_t n, bool dominant);

void print_campaign(FILE *stream, const Campaign *campaign);
void record_campaign(Record *record, const Campaign *campaign, int64_t seed);
// Over all precisions, sites and bits.
int64_t campaign_total(const Campaign *campaign, Count count);
