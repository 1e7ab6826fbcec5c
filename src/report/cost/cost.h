// What a recorded run would cost on rented instances. docs/cost.md gives the model.
#pragma once

#include "record/saved.h"

#include <limits.h>

enum { MAX_PRICES = 100000, MAX_ZONES = 64, MAX_MARKET_NAME = 64 };

// A price holds until the next change.
typedef struct {
    double time;  // seconds since 1970, in UTC
    double price; // of an instance for an hour
    int zone;     // numbered as the file first names them
    int line;
} PriceChange;

typedef struct {
    char name[MAX_MARKET_NAME]; // "" if the file names none
    const PriceChange *changes; // at least one, oldest first
    int count;
} Zone;

typedef struct {
    PriceChange *changes;
    Zone zones[MAX_ZONES]; // by name
    int count, zone_count;
    char instance_type[MAX_MARKET_NAME], product[MAX_MARKET_NAME]; // or ""
    bool has_more_pages;
    bool assumes_utc; // some time had no offset
} History;

// AWS's JSON or a CSV. False, with the cause and its line, if it is damaged, ambiguous or past a
// limit.
bool history_read(const char *path, History *history, Error *why);
// Also after a failure.
void history_free(History *history);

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
Estimate *estimate_open(const SavedRecord *record, const Market *market, double save_interval,
                        Error *why);
void estimate_close(Estimate *estimate);
// False if a history was replayed and no bid met the deadline.
bool estimate_check_deadline(const Estimate *estimate, Error *why);
void estimate_print(FILE *stream, const Estimate *estimate);
// A Writer.
bool estimate_write_json(FILE *stream, const void *estimate);
