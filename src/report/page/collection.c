#include "collection.h"

#include "base/say.h"
#include "dimensions.h"
#include "inventory.h"
#include "meter.h"

const char *status_of(const Test *test) {
    return json_object_get(test->json, "status") ? saved_text(test->json, "status") : "planned";
}

bool has_status(const Test *test, const char *status) {
    return strcmp(status_of(test), status) == 0;
}

bool has_no_result(const Test *test) {
    return has_status(test, "skipped") || has_status(test, "error") || has_status(test, "stopped");
}

bool has_any(const Test *test, const char *key) {
    const json_t *value = json_object_get(test->json, key);
    if (json_is_array(value))
        return json_array_size(value) > 0;
    return value && !json_is_null(value) && !json_is_false(value);
}

bool competes(const Collection *collection, const Test *test) {
    return test->scored && test->basis == collection->best->basis;
}

const Test *find_test_with_ranks(const Collection *collection, const Test *test) {
    if (!test || saved_is_from_earlier_job(test->json))
        return NULL;
    if (saved_parts(test->json))
        return test;
    for (int i = collection->test_count - 1; i >= 0; i--) {
        const Test *other = &collection->tests[i];
        if (other->scored && !saved_is_from_earlier_job(other->json) && saved_parts(other->json) &&
            compare_settings(test, other) == 0)
            return other;
    }
    return NULL;
}

// The earlier parts of a resumed test may have had another peak.
bool has_share_of_rpeak(const Test *test) {
    return test->basis != SIMULATED && is_fp64(test) && !saved_is_resumed(test->json);
}

double rpeak_gflops(const Collection *collection, const Test *test) {
    return collection->options.rpeak > 0
               ? collection->options.rpeak / 1e9
               : saved_number(json_object_get(test->json, "rpeak"), "gflops");
}

static Basis basis_of(const Test *test) {
    if (json_object_get(test->record->root, "assumptions") || has_status(test, "modelled"))
        return MODELLED;
    if (json_is_true(json_object_get(test->record->root, "simulated")))
        return SIMULATED;
    return has_status(test, "planned") ? PREDICTED : MEASURED;
}

static Test read_test(const SavedRecord *record, const json_t *json, int number) {
    Test test = {.record = record, .json = json, .number = number};
    const bool planned = has_status(&test, "planned");
    const json_t *figures = planned ? json_object_get(json, "prediction") : json;
    test.basis = basis_of(&test);
    test.seconds = saved_number(figures, "seconds");
    test.gflops = saved_number(figures, "gflops");
    test.scored = test.gflops > 0 && !json_is_false(json_object_get(json, "fits")) &&
                  (planned || has_status(&test, "passed") || has_status(&test, "unchecked") ||
                   has_status(&test, "modelled"));
    return test;
}

static bool is_better(const Test *test, const Test *other) {
    if (test->basis != other->basis)
        return test->basis < other->basis;
    if (has_status(test, "passed") != has_status(other, "passed"))
        return has_status(test, "passed");
    return is_fp64(test) != is_fp64(other) ? is_fp64(test) : test->gflops > other->gflops;
}

static void find_best(Collection *collection) {
    // A search tries several sizes, so its choice need not have the highest score.
    const json_t *choice =
        json_object_get(json_object_get(collection->records->root, "tuning"), "best");
    collection->tuned = collection->record_count == 1 && json_is_integer(choice) &&
                        collection->tests[json_integer_value(choice)].scored;
    if (collection->tuned) {
        collection->best = &collection->tests[json_integer_value(choice)];
        return;
    }
    for (const Test *test = collection->tests; test < collection->tests + collection->test_count;
         test++)
        if (test->scored && (!collection->best || is_better(test, collection->best)))
            collection->best = test;
}

static void mark_other_machines(Collection *collection) {
    for (Test *test = collection->tests;
         collection->best && test < collection->tests + collection->test_count; test++)
        test->of_other_machine = test->number > 1
                                     ? test[-1].of_other_machine
                                     : !same_machine(test->record, collection->best->record);
}

static void warn_of_unused_figures(const Collection *collection) {
    const Test *best = collection->best;
    if (collection->options.top500) // which refuses such records
        return;
    if (collection->options.rpeak > 0 && !(best && has_share_of_rpeak(best)))
        say(stderr, "hetlin: warning: --rpeak has no effect unless the best test is in fp64, and "
                    "neither simulated nor resumed");
    if (collection->options.power_watts > 0 && !(best && best->basis == MEASURED))
        say(stderr, "hetlin: warning: --power-watts has no effect without a measured score");
}

Collection *collection_open(PageOptions options, Error *why) {
    Collection *collection = new_array(1, sizeof *collection);
    collection->options = options;
    collection->record_count = options.record_count;
    collection->records = new_array(options.record_count, sizeof *collection->records);
    int64_t total = 0;
    for (int i = 0; i < options.record_count; i++) {
        if (!saved_open(options.record_paths[i], &collection->records[i], why)) {
            collection_close(collection);
            return NULL;
        }
        total += json_array_size(collection->records[i].tests);
    }
    collection->tests = new_array(total, sizeof *collection->tests);
    for (const SavedRecord *record = collection->records;
         record < collection->records + collection->record_count; record++)
        for (size_t i = 0; i < json_array_size(record->tests); i++, collection->test_count++)
            collection->tests[collection->test_count] =
                read_test(record, json_array_get(record->tests, i), (int)i + 1);
    find_best(collection);
    mark_other_machines(collection);
    warn_of_unused_figures(collection);
    if (find_metered_run(collection, why))
        return collection;
    collection_close(collection);
    return NULL;
}

void collection_close(Collection *collection) {
    for (int i = 0; i < collection->record_count; i++)
        saved_close(&collection->records[i]);
    free(collection->records);
    free(collection->tests);
    free(collection);
}
