// What a recorded run would cost on rented instances. docs/internals/cost.md gives the model.
#pragma once

#include "record/record.h"

#include <limits.h>

// What hetlin cost is told. Prices and the rate are for one instance and hour. Each number is
// AUTOMATIC where it was not given.
typedef struct {
    double on_demand_price, spot_price, interruption_rate;
    int instances;
    double save_seconds, resume_seconds, restart_seconds, deadline_seconds;
    char history_path[PATH_MAX]; // or ""
} Market;

typedef struct Estimate Estimate;

// NULL if the record, the options or the history allow none. The record and the market must
// outlive the estimate. `save_interval` is --checkpoint-every, or AUTOMATIC.
Estimate *estimate_open(const Record *record, const Market *market, double save_interval,
                        Error *why);
void estimate_close(Estimate *estimate);
// False if a history was replayed and no bid met the deadline.
bool estimate_check_deadline(const Estimate *estimate, Error *why);
void estimate_print(FILE *stream, const Estimate *estimate);
// A Printer, for output_file_write().
bool estimate_write_json(FILE *stream, const void *estimate);
