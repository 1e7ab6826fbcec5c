// Pairs the tests of two records.
#include "compare.h"

String pair_name(const Pair *pair) {
    String name = string_printf("N = %lld", (long long)pair->n);
    if (!is_fp64(pair->tests[0].items))
        string_append(&name, " in ", "%s", pair->precision);
    return name;
}

static int compare_problems(const RecordedTest *a, const RecordedTest *b) {
    return a->n != b->n ? compare_numbers((double)b->n, (double)a->n)
                        : strcmp(b->precision, a->precision);
}

static int largest_first(const void *a, const void *b) {
    const RecordedTest *first = a, *second = b;
    const int order = compare_problems(first, second);
    return order ? order : first->number - second->number;
}

// Those of one problem lie together.
static RecordedTests sorted_answers(const Record *record, Arena *arena) {
    RecordedTests tests = {.items = arena_array(arena, record->tests.count, sizeof(RecordedTest))};
    FOR_EACH(test, record->tests)
        if (has_answer(test))
            tests.items[tests.count++] = *test;
    qsort(tests.items, tests.count, sizeof(RecordedTest), largest_first);
    return tests;
}

// Cuts the tests of its first problem off a sorted list.
static RecordedTests take_problem(RecordedTests *rest) {
    RecordedTests taken = {.items = rest->items};
    while (taken.count < rest->count &&
           compare_problems(taken.items, &taken.items[taken.count]) == 0)
        taken.count++;
    rest->items += taken.count;
    rest->count -= taken.count;
    return taken;
}

static Comparison pair_up(const Record *records, RecordedTests before, RecordedTests after,
                          Arena *arena) {
    Comparison comparison = {.records = records};
    while (before.count > 0 && after.count > 0) {
        const RecordedTest *first = before.items;
        const int order = compare_problems(first, after.items);
        if (order == 0)
            APPEND(
                arena, comparison.pairs,
                (Pair){first->n, first->precision, {take_problem(&before), take_problem(&after)}});
        else
            take_problem(order < 0 ? &before : &after);
    }
    return comparison;
}

static void print_left_out(FILE *stream, const Comparison *comparison, int side) {
    const Record *record = &comparison->records[side];
    int unanswered = 0, unpaired = 0, failed = 0;
    FOR_EACH(test, record->tests) {
        unanswered += !has_answer(test);
        unpaired += has_answer(test);
        failed += has_status(test, TEST_FAILED);
    }
    FOR_EACH(pair, comparison->pairs)
        FOR_EACH(test, pair->tests[side]) {
            unpaired--;
            failed -= has_status(test, TEST_FAILED);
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

static void explain_no_pairs(const Record *records, const RecordedTests answers[SIDES],
                             Error *why) {
    fail(why, "%s and %s have no order in common at one precision", records[0].path,
         records[1].path);
    for (int side = SIDES - 1; side >= 0; side--)
        if (answers[side].count == 0)
            fail(why, "%s holds no test that gave an answer", records[side].path);
}

ExitStatus compare_records(FILE *stream, const Record records[SIDES], Error *why) {
    Arena arena = {0};
    const RecordedTests answers[SIDES] = {sorted_answers(&records[0], &arena),
                                          sorted_answers(&records[1], &arena)};
    const Comparison comparison = pair_up(records, answers[0], answers[1], &arena);
    ExitStatus status = EXIT_BAD_INPUT;
    say(stream, "%s -> %s", records[0].path, records[1].path);
    if (comparison.pairs.count > 0) {
        status = print_answers(stream, &comparison, why);
        for (int side = 0; side < SIDES; side++)
            print_left_out(stream, &comparison, side);
        print_speed(stream, &comparison);
    } else {
        explain_no_pairs(records, answers, why);
    }
    print_changes(stream, &comparison);
    arena_free(&arena);
    return status;
}
