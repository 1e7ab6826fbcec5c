// What differs between two records, and whether it matters. docs/reference/compare.md has the
// rules.
#pragma once

#include "base/units.h"
#include "record/figures.h"

enum { SIDES = 2, MAX_ORDERS_LISTED = 5 };

// Prints the answers' verdict, the change of speed and what else changed. EXIT_BAD_INPUT comes with
// an error that says why some answers cannot be compared.
ExitStatus compare_records(FILE *stream, const Record records[SIDES], Error *why);

// The same, where either record is a survey.
ExitStatus compare_surveys(FILE *stream, const Record records[SIDES], Error *why);

// The tests of each record that solved one problem: one N at one precision. Each has an answer.
typedef struct {
    RecordedTests tests[SIDES];
} Pair;

typedef struct {
    const Record *record;
    RecordedTests tests; // those in the pairs, or all if there are no pairs
} Side;

typedef struct {
    Side sides[SIDES];
    LIST_OF(Pair) pairs; // the largest order first
} Comparison;

// "N = 1000", with the precision unless that is FP64.
String pair_name(const Pair *pair);
// Such as "slower at 1 order, faster at 2 orders", from a count for each verdict.
String sum_up_orders(const char *const *verdicts, const int *counts, int verdict_count);

// These two need at least one pair.
ExitStatus print_answers(FILE *stream, const Comparison *comparison, Error *why);
void print_speed(FILE *stream, const Comparison *comparison);

void print_changes(FILE *stream, const Side sides[SIDES]);
