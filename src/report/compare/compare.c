// Pairs the tests of two records.
#include "comparison.h"

static bool has_answer(const json_t *test) {
    return has_status(test, "passed") || has_status(test, "failed") ||
           has_status(test, "unchecked");
}

// A list of tests for each system and precision.
static json_t *group_by_problem(const SavedRecord *record) {
    json_t *groups = json_object(), *test;
    size_t index;
    json_array_foreach(record->tests, index, test) {
        if (!has_answer(test))
            continue;
        String key = {""};
        string_append(&key, "", "%.0f %.32s", saved_number(test, "n"),
                      saved_text(test, "precision"));
        if (!json_object_get(groups, key.text))
            json_object_set_new_nocheck(groups, key.text, json_array());
        json_array_append(json_object_get(groups, key.text), test);
    }
    return groups;
}

static int largest_first(const void *a, const void *b) {
    const Pair *first = a, *second = b;
    if (first->n != second->n)
        return first->n > second->n ? -1 : 1;
    return strcmp(second->precision, first->precision);
}

static Comparison pair_up(const SavedRecord *records, json_t *const groups[SIDES]) {
    Comparison comparison = {
        .records = records, .pairs = new_array((int64_t)json_object_size(groups[0]), sizeof(Pair))};
    const char *key;
    json_t *tests;
    json_object_foreach(groups[0], key, tests) {
        const json_t *test = json_array_get(tests, 0);
        json_t *others = json_object_get(groups[1], key);
        if (others)
            comparison.pairs[comparison.pair_count++] =
                (Pair){json_integer_value(json_object_get(test, "n")),
                       saved_text(test, "precision"),
                       {tests, others}};
    }
    qsort(comparison.pairs, comparison.pair_count, sizeof(Pair), largest_first);
    return comparison;
}

static void print_left_out(FILE *stream, const Comparison *comparison, int side) {
    const SavedRecord *record = &comparison->records[side];
    int unanswered = 0, unpaired = 0, failed = 0;
    size_t index;
    json_t *test;
    json_array_foreach(record->tests, index, test) {
        unanswered += !has_answer(test);
        unpaired += has_answer(test);
        failed += has_status(test, "failed");
    }
    for (int i = 0; i < comparison->pair_count; i++)
        json_array_foreach(comparison->pairs[i].tests[side], index, test) {
            unpaired--;
            failed -= has_status(test, "failed");
        }
    String line = {""};
    if (unpaired)
        string_append(&line, "", "%d test%s that the other record has no answer to", unpaired,
                      plural(unpaired));
    if (failed)
        string_append(&line, ", ", "of which %d failed", failed);
    if (unanswered)
        string_append(&line, "; ", "%d test%s that gave no answer", unanswered, plural(unanswered));
    if (*line.text)
        say(stream, "Left out of %s: %s.", record->path, line.text);
}

static void explain_no_pairs(const SavedRecord *records, json_t *const groups[SIDES], Error *why) {
    fail(why, "%s and %s have no order in common at one precision", records[0].path,
         records[1].path);
    for (int side = SIDES - 1; side >= 0; side--)
        if (json_object_size(groups[side]) == 0)
            fail(why, "%s holds no test that gave an answer", records[side].path);
}

ExitStatus compare_records(FILE *stream, const SavedRecord records[2], Error *why) {
    json_t *const groups[SIDES] = {group_by_problem(&records[0]), group_by_problem(&records[1])};
    const Comparison comparison = pair_up(records, groups);
    ExitStatus status = EXIT_BAD_INPUT;
    say(stream, "%s -> %s", records[0].path, records[1].path);
    if (comparison.pair_count > 0) {
        status = print_answers(stream, &comparison, why);
        for (int side = 0; side < SIDES; side++)
            print_left_out(stream, &comparison, side);
        print_speed(stream, &comparison);
    } else {
        explain_no_pairs(records, groups, why);
    }
    print_changes(stream, &comparison);
    free(comparison.pairs);
    json_decref(groups[0]);
    json_decref(groups[1]);
    return status;
}
