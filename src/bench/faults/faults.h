// A campaign injects one fault into each of many solves, and counts what became of them.
#pragma once

#include "bench/driver/test_run.h"
#include "record/campaign.h"

// Collective. Runs the test of `clean` again, with the fault that the seed and `number` choose, and
// on rank 0 counts the outcome. False if no fault could be injected.
bool campaign_try(RankContext *ctx, const TestResult *clean, int64_t seed, int64_t number,
                  Campaign *campaign, Error *why);

void print_campaign(FILE *stream, const Campaign *campaign);
void record_campaign(Record *record, const Campaign *campaign, int64_t seed);
// Over all precisions, sites and bits.
int64_t campaign_total(const Campaign *campaign, Count count);
