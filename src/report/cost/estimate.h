// All that hetlin cost finds out, for the text and the JSON to show.
#pragma once

#include "base/units.h"
#include "cost.h"
#include "history.h"
#include "record/figures.h"

enum { NEVER_YEARS = 100 }; // an expected time beyond this counts as infinite

typedef enum { ORIGIN_UNKNOWN, ORIGIN_MEASURED, ORIGIN_GIVEN, ORIGIN_ASSUMED } Origin;
static const char *const ORIGIN_NAMES[] = {"unknown", "measured", "given", "assumed"};

typedef struct {
    double seconds; // 0 if unknown
    Origin origin;
} Duration;

// The run to be priced.
typedef struct {
    const RecordedTest *test;
    int hosts, instances;
    double flops;
    double run_seconds; // without saves
    Duration save;      // for which computing stands still
    Duration write;     // from a save's start until it can be resumed from; no less than `save`
    Duration resume, restart;
} Workload;

typedef struct {
    double interval; // seconds of computing between saves, or 0 if there are none
    double saves;    // in a run that is not interrupted
} Schedule;

// Of one run, or the mean of many. Infinite if the run practically never finishes.
typedef struct {
    Schedule schedule;
    double seconds, dollars, interruptions;
} Outcome;

// The interval is lengthened if a save would start before the last is on disk.
Schedule schedule_every(const Workload *workload, double interval);

static inline bool can_save(const Workload *workload) {
    return workload->save.origin != ORIGIN_UNKNOWN;
}

// How long a save is still being written after computing has gone on.
static inline double write_lag(const Workload *workload) {
    return workload->write.seconds - workload->save.seconds;
}

// (flops / seconds) / (dollars / hours), in which the time cancels.
static inline double tflops_per_dollar(const Workload *workload, const Outcome *outcome) {
    return workload->flops / 1e12 / SECONDS_PER_HOUR / outcome->dollars;
}

// The part of a history that every zone has prices for, and the starts within it.
typedef struct {
    double from, until, deadline;
    int starts;
    double spacing;
} Period;

// One bid and schedule, played against a zone's prices from every start.
typedef struct {
    const Zone *zone;
    double bid;
    Outcome mean; // infinite if any start misses the deadline
    double longest_seconds;
} Offer;

typedef struct {
    Period period;
    Offer of_zone[MAX_ZONES], best;
    Offer as_given; // the best with the given interval
    bool thinned;   // some zone had too many different prices to try each
} Bids;

// Finds the bid that costs least within the deadline. `given` may be NULL.
Bids find_bids(const Workload *workload, const History *history, double deadline,
               const Schedule *given);
bool meets_deadline(const Offer *offer);

struct Estimate {
    const Market *market;
    double given_interval; // or AUTOMATIC
    Workload workload;
    bool has_on_demand, has_spot, has_history, has_interval;
    Outcome on_demand, spot, spot_as_given;
    History history;
    Bids bids;
};
