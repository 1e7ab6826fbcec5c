// All that hetlin cost finds out, for the text and the JSON to show.
#pragma once

#include "bids.h"
#include "expectation.h"

struct Estimate {
    const char *record_path;
    const Market *market;
    double given_interval; // or AUTOMATIC
    Workload workload;
    bool has_on_demand, has_spot, has_history, has_given_interval;
    Outcome on_demand, spot, spot_as_given;
    History history;
    Bids bids;
};

// Sentences, as a JSON list that the caller frees.
json_t *list_assumptions(const Estimate *estimate);

typedef struct {
    char text[32];
} Instant;

// Such as 2026-01-31T14:05:00Z.
Instant format_instant(double time);
