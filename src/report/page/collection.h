// The tests of all records in one list, and the best of them.
#pragma once

#include "page.h"

#include <string.h>

// Where a test's figures come from, the most telling first. Unlike ones are never compared.
typedef enum { MEASURED, MODELLED, PREDICTED, SIMULATED } Basis;

typedef struct {
    const SavedRecord *record;
    const json_t *json;
    int number; // from 1, within its record
    Basis basis;
    bool scored;           // it has a rate, and no wrong answer
    bool of_other_machine; // its record is, beside the best test's
    double seconds, gflops;
} Test;

struct Collection {
    PageOptions options;
    int record_count, test_count;
    SavedRecord *records;
    Test *tests;
    const Test *best;    // NULL if none is scored
    bool tuned;          // `best` is hetlin tune's choice
    const Test *metered; // the run that --power-watts is of; NULL if that is not known
};

// "planned" for a test of hetlin plan.
const char *status_of(const Test *test);
bool has_status(const Test *test, const char *status);
// It did not run to the end.
bool has_no_result(const Test *test);
// Whether the key holds anything: `injected` and `faults` may be absent, null or empty.
bool has_any(const Test *test, const char *key);
// Whether its score may stand beside the best's.
bool competes(const Collection *collection, const Test *test);
// Itself; or, since a long repeat keeps the ranks of only some passes, a repeat of it in the same
// job that has them; or NULL. They are always those of the record's machine.
const Test *find_test_with_ranks(const Collection *collection, const Test *test);
bool has_share_of_rpeak(const Test *test);
// From --rpeak, else from the record; 0 if unknown.
double rpeak_gflops(const Collection *collection, const Test *test);

static inline long long order_of(const Test *test) {
    return json_integer_value(json_object_get(test->json, "n"));
}

static inline bool is_fp64(const Test *test) {
    return saved_text_is(test->json, "precision", "fp64");
}
