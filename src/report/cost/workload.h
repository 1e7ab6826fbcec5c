// The job to be priced: its times, where each came from, and when it saves.
#pragma once

#include "cost.h"

enum { HOUR = 3600 };

typedef enum { UNKNOWN, MEASURED, GIVEN, ASSUMED } Origin;

typedef struct {
    double seconds; // 0 if unknown
    Origin origin;
} Duration;

typedef struct {
    const json_t *test;
    int test_index, hosts, instances;
    double flops;
    double run_seconds; // without saves
    Duration save;      // that computing stands still for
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

// Takes the record's best test that passed.
bool workload_read(const SavedRecord *record, const Market *market, Workload *workload, Error *why);
const char *origin_name(Origin origin);

// The interval is lengthened if a save would start before the last is on disk.
Schedule schedule_every(const Workload *workload, double interval);

static inline bool can_save(const Workload *workload) {
    return workload->save.origin != UNKNOWN;
}

static inline bool is_fp64_test(const json_t *test) {
    return saved_text_is(test, "precision", "fp64");
}

// How long a save is still being written after computing has gone on.
static inline double write_lag(const Workload *workload) {
    return workload->write.seconds - workload->save.seconds;
}

// (flops / seconds) / (dollars / hours), in which the time cancels.
static inline double tflops_per_dollar(const Workload *workload, const Outcome *outcome) {
    return workload->flops / 1e12 / HOUR / outcome->dollars;
}
