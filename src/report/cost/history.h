// A history of spot prices, and what its two readers share.
#pragma once

#include "base/files.h"
#include "record/json.h"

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

typedef struct {
    const char *path;
    int line; // that an error names
    // A CSV's first decimal mark, which the rest must share, and its line.
    char decimal_mark;
    int decimal_mark_line;
    History *history;
    Error *why;
} HistoryReader;

#define fail_here(reader, ...)                                                                     \
    fail_at_line((reader)->why, (reader)->path, (reader)->line, __VA_ARGS__)

bool fail_too_many(const HistoryReader *reader);
// The lines that end from `text` up to `end`, in LF, CRLF or CR.
int count_line_ends(const char *text, const char *end);
// Fills in the change's zone and line.
bool add_change(HistoryReader *reader, const char *zone, PriceChange change);

// What an entry may have. The first two are its traits, which all entries must share, since the
// record is of one kind of instance.
enum { KEY_INSTANCE_TYPE, KEY_PRODUCT, KEY_TIME, KEY_PRICE, KEY_ZONE, KEY_ZONE_ID, KEY_COUNT };
enum { TRAIT_COUNT = KEY_TIME };
static const char *const AWS_KEYS[KEY_COUNT] = {"InstanceType",     "ProductDescription",
                                                "Timestamp",        "SpotPrice",
                                                "AvailabilityZone", "AvailabilityZoneId"};

// Returns the history's instance type or product, which the first entry's `name` sets.
const char *keep_trait(HistoryReader *reader, int trait, const char *name);
bool fail_mixture(const HistoryReader *reader, int trait, const char *names);
bool fail_name(const HistoryReader *reader, int key);

// Each reads the whole of `text`.
bool read_time(HistoryReader *reader, const char *text, double *time);
// The decimal mark may be a point or a comma.
bool read_price(const HistoryReader *reader, const char *text, double *price);
bool looks_like_date(const char *text);

// These add the changes in the file's order.
bool read_aws_history(HistoryReader *reader, const char *text);
bool read_csv_history(HistoryReader *reader, char *text);
