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

bool competes(const Survey *survey, const Test *test) {
    return test->scored && test->basis == survey->best->basis;
}

const Test *find_test_with_ranks(const Survey *survey, const Test *test) {
    if (!test || saved_is_from_earlier_job(test->json))
        return NULL;
    if (saved_parts(test->json))
        return test;
    for (int i = survey->test_count - 1; i >= 0; i--) {
        const Test *other = &survey->tests[i];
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

double rpeak_gflops(const Survey *survey, const Test *test) {
    return survey->request->rpeak > 0
               ? survey->request->rpeak / 1e9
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

static void find_best(Survey *survey) {
    // A search tries several sizes, so its choice need not have the highest score.
    const json_t *choice =
        json_object_get(json_object_get(survey->records->root, "tuning"), "best");
    survey->tuned = survey->record_count == 1 && json_is_integer(choice) &&
                    survey->tests[json_integer_value(choice)].scored;
    if (survey->tuned) {
        survey->best = &survey->tests[json_integer_value(choice)];
        return;
    }
    for (const Test *test = survey->tests; test < survey->tests + survey->test_count; test++)
        if (test->scored && (!survey->best || is_better(test, survey->best)))
            survey->best = test;
}

static void mark_other_machines(Survey *survey) {
    for (Test *test = survey->tests; survey->best && test < survey->tests + survey->test_count;
         test++)
        test->of_other_machine = test->number > 1
                                     ? test[-1].of_other_machine
                                     : !same_machine(test->record, survey->best->record);
}

static void warn_of_unused_figures(const Survey *survey) {
    const Test *best = survey->best;
    if (survey->request->top500) // which refuses such records
        return;
    if (survey->request->rpeak > 0 && !(best && has_share_of_rpeak(best)))
        say(stderr, "hetlin: warning: --rpeak has no effect unless the best test is in fp64, and "
                    "neither simulated nor resumed");
    if (survey->request->power_watts > 0 && !(best && best->basis == MEASURED))
        say(stderr, "hetlin: warning: --power-watts has no effect without a measured score");
}

Survey *survey_open(const Request *request, Reason *why) {
    Survey *survey = new_array(1, sizeof *survey);
    survey->request = request;
    survey->record_count = request->record_count;
    survey->records = new_array(request->record_count, sizeof *survey->records);
    int64_t total = 0;
    for (int i = 0; i < request->record_count; i++) {
        if (!saved_open(request->record_paths[i], &survey->records[i], why)) {
            survey_close(survey);
            return NULL;
        }
        total += json_array_size(survey->records[i].tests);
    }
    survey->tests = new_array(total, sizeof *survey->tests);
    for (const SavedRecord *record = survey->records;
         record < survey->records + survey->record_count; record++)
        for (size_t i = 0; i < json_array_size(record->tests); i++, survey->test_count++)
            survey->tests[survey->test_count] =
                read_test(record, json_array_get(record->tests, i), (int)i + 1);
    find_best(survey);
    mark_other_machines(survey);
    warn_of_unused_figures(survey);
    if (find_metered_run(survey, why))
        return survey;
    survey_close(survey);
    return NULL;
}

void survey_close(Survey *survey) {
    for (int i = 0; i < survey->record_count; i++)
        saved_close(&survey->records[i]);
    free(survey->records);
    free(survey->tests);
    free(survey);
}
