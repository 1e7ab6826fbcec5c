// A record, read back from its file.
#pragma once

#include "base/text.h"
#include "hetlin/basics.h"

#include <jansson.h>

typedef struct {
    const char *path; // not copied
    json_t *root, *tests;
} SavedRecord;

// Every key that docs/record.md describes then has its type, if it is there at all. False, naming
// the file and the cause, if the record is unreadable, damaged, foreign or of a newer format.
bool saved_open(const char *path, SavedRecord *record, Error *why);
// Also after a failure.
void saved_close(SavedRecord *record);

// The same of one test.
bool saved_test_is_sound(json_t *value);

// What is wrong with a text that jansson refused, in the user's terms.
String json_flaw(const json_error_t *error);

// 0 if the key is absent or null.
static inline double saved_number(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

// "" if the key is absent or null.
static inline const char *saved_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline bool saved_text_is(const json_t *object, const char *key, const char *text) {
    return strcmp(saved_text(object, key), text) == 0;
}

static inline const json_t *machine_ranks(const SavedRecord *record) {
    return json_object_get(json_object_get(record->root, "machine"), "ranks");
}

// A record's `machine` and `software` are those of the job that wrote it. A checkpoint lets other
// jobs, on any hardware, do some of its tests or the start of one.
bool saved_is_from_earlier_job(const json_t *test);
bool saved_is_resumed(const json_t *test);
// Neither of those, so that its score is the record's machine's.
bool saved_ran_here(const json_t *test);
// Of its last part, which is all that its ranks, steps, shares and energy cover.
double saved_last_seconds(const json_t *test);
// The test's own ranks, in whichever job. NULL if a long repeat has dropped them.
const json_t *saved_parts(const json_t *test);
// Of the job that finished it.
int64_t saved_rank_count(const SavedRecord *record, const json_t *test);
// How many of those sat out. Without its ranks, only those beyond the grid are known.
int64_t saved_idle_ranks(const SavedRecord *record, const json_t *test);
