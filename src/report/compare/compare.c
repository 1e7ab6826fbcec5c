// Pairs the tests of two records.
#include "compare.h"

String pair_name(const Pair *pair) {
    const RecordedTest *test = pair->tests[0].items;
    String name = string_printf("N = %lld", (long long)test->n);
    if (!is_fp64(test))
        string_append(&name, " in ", "%s", test->precision);
    return name;
}

String sum_up_orders(const char *const *verdicts, const int *counts, int verdict_count) {
    String summary = {""};
    for (int i = 0; i < verdict_count; i++)
        if (counts[i])
            string_append(&summary, ", ", "%s at %d order%s", verdicts[i], counts[i],
                          plural(counts[i]));
    return summary;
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

static Comparison pair_up(const Record records[SIDES], Arena *arena) {
    Comparison comparison = {.sides = {{.record = &records[0]}, {.record = &records[1]}}};
    RecordedTests before = sorted_answers(&records[0], arena);
    RecordedTests after = sorted_answers(&records[1], arena);
    while (before.count > 0 && after.count > 0) {
        const int order = compare_problems(before.items, after.items);
        if (order == 0)
            APPEND(arena, comparison.pairs, (Pair){{take_problem(&before), take_problem(&after)}});
        else
            take_problem(order < 0 ? &before : &after);
    }
    for (int side = 0; side < SIDES; side++) {
        FOR_EACH(pair, comparison.pairs)
            FOR_EACH(test, pair->tests[side])
                APPEND(arena, comparison.sides[side].tests, *test);
        if (comparison.pairs.count == 0)
            comparison.sides[side].tests = records[side].tests;
    }
    return comparison;
}

static int count_answers(const Record *record) {
    int count = 0;
    FOR_EACH(test, record->tests)
        count += has_answer(test);
    return count;
}

static void print_left_out(FILE *stream, const Side *side) {
    const Record *record = side->record;
    const int unanswered = record->tests.count - count_answers(record);
    const int unpaired = count_answers(record) - side->tests.count;
    int failed = 0;
    FOR_EACH(test, record->tests)
        failed += has_status(test, TEST_FAILED);
    FOR_EACH(test, side->tests)
        failed -= has_status(test, TEST_FAILED);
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

static bool fail_without_pairs(const Record records[SIDES], Error *why) {
    for (int side = 0; side < SIDES; side++)
        if (count_answers(&records[side]) == 0)
            return fail(why, "%s holds no test that gave an answer", records[side].path);
    return fail(why, "%s and %s have no order in common at one precision", records[0].path,
                records[1].path);
}

ExitStatus compare_records(FILE *stream, const Record records[SIDES], Error *why) {
    if (records[0].survey.exists || records[1].survey.exists)
        return compare_surveys(stream, records, why);
    Arena arena = {0};
    const Comparison comparison = pair_up(records, &arena);
    ExitStatus status = EXIT_BAD_INPUT;
    say(stream, "%s -> %s", records[0].path, records[1].path);
    if (comparison.pairs.count > 0) {
        status = print_answers(stream, &comparison, why);
        for (int side = 0; side < SIDES; side++)
            print_left_out(stream, &comparison.sides[side]);
        print_speed(stream, &comparison);
    } else {
        fail_without_pairs(records, why);
    }
    print_changes(stream, comparison.sides);
    arena_free(&arena);
    return status;
}
