// What the readers of a price history share.
#pragma once

#include "base/text_file.h"
#include "cost.h"

typedef struct {
    const char *path;
    int line; // that a refusal names
    History *history;
    Error *why;
} Reading;

#define fail_here(reading, ...)                                                                    \
    fail_at_line((reading)->why, (reading)->path, (reading)->line, __VA_ARGS__)

bool fail_too_many(const Reading *reading);
// The lines that end from `text` up to `end`, in LF, CRLF or CR.
int count_line_ends(const char *text, const char *end);
// Fills in the change's zone and line.
bool add_change(Reading *reading, const char *zone, PriceChange change);

// What all the prices of a history must share, since the record is of one kind of instance.
typedef enum { TRAIT_INSTANCE_TYPE, TRAIT_PRODUCT, TRAIT_COUNT } Trait;
// As AWS spells it.
const char *trait_key(Trait trait);
// The first entry sets it. Returns the history's, which this entry's `name` may differ from.
const char *keep_trait(Reading *reading, Trait trait, const char *name);
bool fail_mixture(const Reading *reading, Trait trait, const char *names);
bool fail_name(const Reading *reading, const char *key);

// Each reads the whole of `text`.
bool read_time(Reading *reading, const char *text, double *time);
// The decimal mark may be a point or a comma.
bool read_price(const Reading *reading, const char *text, double *price);
bool looks_like_date(const char *text);

// These add the changes in the file's order.
bool read_aws_history(Reading *reading, const char *text);
bool read_csv_history(Reading *reading, char *text);
