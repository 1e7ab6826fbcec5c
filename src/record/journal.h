// A list of JSON values in a temporary file, so that a run of any length takes no more memory.
#pragma once

#include "hetlin/basics.h"

#include <jansson.h>

typedef struct {
    FILE *file;
    int64_t count;
    json_t *overflow; // the last values, once the file's disk has been full; or NULL
} Journal;

// It may change the value, which it does not keep.
typedef bool JournalVisitor(void *context, int64_t index, json_t *value);

// These leave the cause of a failure in errno.
bool journal_open(Journal *journal);
// Ends at the first visit that gives false.
bool journal_visit(const Journal *journal, JournalVisitor *visit, void *context);

void journal_add(Journal *journal, const json_t *value);
// Also for one of zeros.
void journal_close(Journal *journal);
