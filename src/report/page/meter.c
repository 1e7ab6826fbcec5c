#include "meter.h"

#include "base/output_file.h"
#include "record/results.h"

// Beside a run with this many times its operations, a run is taken not to be the metered one.
static const double MUCH_MORE_WORK = 2;

static bool drew_power(const Test *test) {
    return test->basis == MEASURED && !has_status(test, "skipped");
}

static bool has_measured_score(const Test *test) {
    return test->basis == MEASURED && test->scored;
}

// The one run that a reading can be of: it has the highest score, and the rest are small beside it.
static const Test *only_candidate(const Test *tests, int64_t count) {
    const Test *largest = NULL;
    for (const Test *test = tests; test < tests + count; test++)
        if (drew_power(test) && (!largest || order_of(test) > order_of(largest)))
            largest = test;
    if (!largest || !has_measured_score(largest))
        return NULL;
    for (const Test *test = tests; test < tests + count; test++)
        if (test != largest && drew_power(test) &&
            (test->gflops > largest->gflops ||
             MUCH_MORE_WORK * linpack_flops(order_of(test)) > linpack_flops(order_of(largest))))
            return NULL;
    return largest;
}

static const SavedRecord *find_record(const Collection *collection, const char *path) {
    for (const SavedRecord *record = collection->records;
         record < collection->records + collection->record_count; record++)
        if (strcmp(record->path, path) == 0 || is_same_file(record->path, path))
            return record;
    return NULL;
}

static const Test *tests_of(const Collection *collection, const SavedRecord *record) {
    const Test *tests = collection->tests;
    for (const SavedRecord *before = collection->records; before < record; before++)
        tests += json_array_size(before->tests);
    return tests;
}

// `number` is the text after the colon, or NULL.
static bool choose_run(Collection *collection, const SavedRecord *record, const char *number,
                       Error *why) {
    const Test *tests = tests_of(collection, record);
    const long long count = (long long)json_array_size(record->tests);
    if (count == 0)
        return fail(why, "--power-of: %.400s holds no test", record->path);
    if (!number && count > 1) {
        collection->metered = only_candidate(tests, count);
        return collection->metered ||
               fail(why, "--power-of: %.400s holds %lld tests; add :1 to :%lld to name one",
                    record->path, count, count);
    }
    char *end = NULL;
    const long long chosen = number ? strtoll(number, &end, 10) : 1;
    if ((end && *end) || chosen < 1 || chosen > count)
        return fail(why, "--power-of: %.400s has no test '%.40s'; its tests are 1 to %lld",
                    record->path, number, count);
    collection->metered = &tests[chosen - 1];
    return has_measured_score(collection->metered) ||
           fail(why, "--power-of: %.500s has no measured score",
                test_name(collection->metered).text);
}

bool find_metered_run(Collection *collection, Error *why) {
    const PageOptions *options = &collection->options;
    if (options->power_watts <= 0)
        return !*options->metered_run ||
               fail(why, "--power-of needs the reading too; give it with --power-watts W");
    if (!*options->metered_run) {
        collection->metered = only_candidate(collection->tests, collection->test_count);
        return true;
    }
    // A file's own name may have a colon in it.
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", options->metered_run);
    char *colon = find_record(collection, path) ? NULL : strrchr(path, ':');
    if (colon)
        *colon = '\0';
    const SavedRecord *record = find_record(collection, path);
    return record ? choose_run(collection, record, colon ? colon + 1 : NULL, why)
                  : fail(why, "--power-of: %.400s is not among the records", options->metered_run);
}

Phrase ask_for_metered_run(const Collection *collection) {
    return phrase("the reading of %s W is not used, as it could be of another run than the best; "
                  "name its run with --power-of RECORD[:TEST], where TEST counts from 1",
                  rounded(collection->options.power_watts).text);
}
