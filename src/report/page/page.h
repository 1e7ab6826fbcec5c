// What hetlin report makes of saved records: the HTML page, and TOP500's figures.
#pragma once

#include "record/record.h"

typedef struct {
    int record_count;
    const char *const *record_paths;
    double rpeak;            // in flop/s, or 0 to take each record's own
    double power_watts;      // a meter's reading, or 0
    const char *metered_run; // --power-of, or ""
    bool top500;
} PageOptions;

typedef struct Collection Collection;

// Reads the records. NULL, with the error, if one is unusable or --power-of names no run.
Collection *collection_open(PageOptions options, Error *why);
void collection_close(Collection *collection);
// As many as the options name, in their order.
const Record *collection_records(const Collection *collection);

// `path` may be "-", for standard output. A failure leaves an existing file as it was.
bool page_write(const Collection *collection, const char *path, Error *why);

// Prints nothing, and fails, if the runs are unfit for a submission.
bool top500_print(const Collection *collection, FILE *stream, Error *why);
