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

static const SavedRecord *find_record(const Survey *survey, const char *path) {
    for (const SavedRecord *record = survey->records;
         record < survey->records + survey->record_count; record++)
        if (strcmp(record->path, path) == 0 || is_same_file(record->path, path))
            return record;
    return NULL;
}

static const Test *tests_of(const Survey *survey, const SavedRecord *record) {
    const Test *tests = survey->tests;
    for (const SavedRecord *before = survey->records; before < record; before++)
        tests += json_array_size(before->tests);
    return tests;
}

// `number` is the text after the colon, or NULL.
static bool choose_run(Survey *survey, const SavedRecord *record, const char *number, Reason *why) {
    const Test *tests = tests_of(survey, record);
    const long long count = (long long)json_array_size(record->tests);
    if (count == 0)
        return refuse(why, "--power-of: %.400s holds no test", record->path);
    if (!number && count > 1) {
        survey->metered = only_candidate(tests, count);
        return survey->metered ||
               refuse(why, "--power-of: %.400s holds %lld tests; add :1 to :%lld to name one",
                      record->path, count, count);
    }
    char *end = NULL;
    const long long chosen = number ? strtoll(number, &end, 10) : 1;
    if ((end && *end) || chosen < 1 || chosen > count)
        return refuse(why, "--power-of: %.400s has no test '%.40s'; its tests are 1 to %lld",
                      record->path, number, count);
    survey->metered = &tests[chosen - 1];
    return has_measured_score(survey->metered) ||
           refuse(why, "--power-of: %.500s has no measured score", test_name(survey->metered).text);
}

bool find_metered_run(Survey *survey, Reason *why) {
    const Request *request = survey->request;
    if (request->power_watts <= 0)
        return !*request->metered_run ||
               refuse(why, "--power-of needs the reading too; give it with --power-watts W");
    if (!*request->metered_run) {
        survey->metered = only_candidate(survey->tests, survey->test_count);
        return true;
    }
    // A file's own name may have a colon in it.
    char path[MAX_PATH];
    snprintf(path, sizeof path, "%s", request->metered_run);
    char *colon = find_record(survey, path) ? NULL : strrchr(path, ':');
    if (colon)
        *colon = '\0';
    const SavedRecord *record = find_record(survey, path);
    return record
               ? choose_run(survey, record, colon ? colon + 1 : NULL, why)
               : refuse(why, "--power-of: %.400s is not among the records", request->metered_run);
}

Phrase ask_for_metered_run(const Survey *survey) {
    return phrase("the reading of %s W is not used, as it could be of another run than the best; "
                  "name its run with --power-of RECORD[:TEST], where TEST counts from 1",
                  rounded(survey->request->power_watts).text);
}
