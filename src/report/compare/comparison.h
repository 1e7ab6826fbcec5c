// What the files of this folder share.
#pragma once

#include "base/say.h"
#include "base/text.h"
#include "compare.h"

enum { SIDES = 2, MAX_ORDERS_LISTED = 5 };

// The tests of each record that solved one system, at one precision. Each has an answer.
typedef struct {
    int64_t n;
    const char *precision;
    json_t *tests[SIDES];
} Pair;

typedef struct {
    const SavedRecord *records;
    int pair_count;
    Pair *pairs; // the largest order first
} Comparison;

static inline bool has_status(const json_t *test, const char *status) {
    return saved_text_is(test, "status", status);
}

// "N = 1000", with the precision unless that is FP64.
static inline String pair_name(const Pair *pair) {
    String name = {""};
    string_append(&name, "", "N = %lld", (long long)pair->n);
    if (strcmp(pair->precision, "fp64") != 0)
        string_append(&name, " in ", "%s", pair->precision);
    return name;
}

// These two need at least one pair.
ExitStatus print_answers(FILE *stream, const Comparison *comparison, Error *why);
void print_speed(FILE *stream, const Comparison *comparison);

void print_changes(FILE *stream, const Comparison *comparison);
