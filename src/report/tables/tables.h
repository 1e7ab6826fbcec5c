// The files for scripts: a CSV, and the lists of good and bad hosts. docs/reference/tables.md has
// their formats.
#pragma once

#include "record/record.h"

// Each is "" for none.
typedef struct {
    const char *csv, *good_hosts, *bad_hosts;
} TablePaths;

static inline bool has_tables(TablePaths paths) {
    return *paths.csv || *paths.good_hosts || *paths.bad_hosts;
}

// It leaves the files as they are.
bool tables_can_be_written(TablePaths paths, Error *why);
// Each file is replaced whole. None is written if the records do not suit one of them.
bool write_tables(TablePaths paths, const Record *records, int count, Error *why);
