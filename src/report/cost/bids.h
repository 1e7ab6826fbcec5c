// The search for the bid that costs least within the deadline.
#pragma once

#include "replay.h"

typedef struct {
    const Zone *zone;
    double bid;
    Replayed result;
} Offer;

typedef struct {
    Period period;
    Offer of_zone[MAX_ZONES], best;
    Offer as_given; // the best with the given interval
    bool thinned;   // some zone had too many different prices to try each
} Bids;

// `given` may be NULL.
void find_bids(const Workload *workload, const History *history, double deadline,
               const Schedule *given, Bids *bids);
bool meets_deadline(const Offer *offer);
