// What jansson lacks: values from any text or number, and a list that is kept on disk.
#pragma once

#include "base/text.h"

#include <jansson.h>

// JSON strings are UTF-8, and paths and host names need not be: their other bytes become '?'.
json_t *text_json(const char *text);
// Null for NaN and infinity, which JSON lacks.
json_t *number_json(double value);

// 0 if the object has no such number.
static inline double number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

// "" if the object has no such text.
static inline const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline bool same_string(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

// What is wrong with a text that jansson refused, in the user's terms.
String json_flaw(const json_error_t *error);

// A list of JSON values in a temporary file, so that a run of any length takes no more memory.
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
// It takes a zeroed Journal too.
void journal_close(Journal *journal);
