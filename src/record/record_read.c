// From a test in a record back to a result, as far as netlib's lines and a resumed run need it.
#include "report/text/report.h"
#include "saved.h"

// Null stands for NaN.
static double real_in(const json_t *value) {
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static double real_at(const json_t *object, const char *key) {
    return real_in(json_object_get(object, key));
}

static int64_t count_at(const json_t *object, const char *key) {
    return smaller(larger(json_integer_value(json_object_get(object, key)), 0), INT32_MAX);
}

static time_t time_at(const json_t *test, const char *key) {
    struct tm moment = {0};
    return strptime(saved_text(test, key), "%Y-%m-%dT%H:%M:%SZ", &moment) ? timegm(&moment) : 0;
}

static void read_refinement(const json_t *test, TestResult *result) {
    const json_t *saved = json_object_get(test, "refinement");
    Refinement *refinement = &result->refinement;
    result->factor_seconds = saved_number(saved, "lu_seconds");
    refinement->iterations = (int)smaller(count_at(test, "iterations"), MAX_ITERATIONS);
    for (int i = 0; i <= refinement->iterations; i++)
        refinement->residuals[i] = real_in(json_array_get(json_object_get(saved, "residuals"), i));
    for (int i = 0; i < PROBE_COUNT; i++) {
        const json_t *check = json_array_get(json_object_get(saved, "factor_checks"), i);
        refinement->probes[i] = (Probe){real_at(check, "left"), real_at(check, "limit")};
    }
}

static SaveHistory read_saves(const json_t *test) {
    const json_t *saved = json_object_get(test, "checkpoint");
    const int64_t saves = count_at(saved, "saves");
    return (SaveHistory){.parts = count_at(saved, "parts"),
                         .saves = saves,
                         .failed_saves = count_at(saved, "failed_saves"),
                         .bytes = saved_number(saved, "bytes"),
                         .lost_seconds = saved_number(saved, "lost_seconds"),
                         .write_seconds = saved_number(saved, "write_seconds") * (double)saves,
                         .interval_seconds = saved_number(saved, "interval_seconds"),
                         .resume_seconds = saved_number(saved, "resume_seconds"),
                         .earlier_seconds = saved_number(saved, "earlier_seconds"),
                         .resumed_step = count_at(test, "resumed_from_step"),
                         .resumed_column = count_at(saved, "resumed_from_column")};
}

void record_read_test(const json_t *test, TestResult *result) {
    TestCase *problem = &result->test;
    problem->n = count_at(test, "n");
    problem->nb = count_at(test, "nb");
    problem->p = (int)count_at(test, "p");
    problem->q = (int)count_at(test, "q");
    snprintf(problem->variant, sizeof problem->variant, "%s", saved_text(test, "variant"));
    result->status = TEST_SKIPPED;
    for (TestStatus status = TEST_PASSED; status <= TEST_UNCHECKED; status++)
        if (saved_text_is(test, "status", status_name(status)))
            result->status = status;
    fail(&result->reason, "%s", saved_text(test, "reason"));
    result->start = time_at(test, "start");
    result->end = time_at(test, "end");
    result->seconds = saved_number(test, "seconds");
    result->gflops = saved_number(test, "gflops");
    result->verdict = (Verdict){.residual = real_at(test, "residual"),
                                .norm_r = NAN,
                                .norm_a = real_at(test, "norm_a"),
                                .norm_x = real_at(test, "norm_x"),
                                .norm_b = real_at(test, "norm_b")};
    read_refinement(test, result);
    result->saves = read_saves(test);
    const json_t *guard = json_object_get(test, "guard");
    result->lists = (FaultLists){json_deep_copy(json_object_get(test, "faults")),
                                 json_deep_copy(json_object_get(test, "injected"))};
    result->guard =
        (GuardHistory){count_at(guard, "checks"), (int64_t)json_array_size(result->lists.faults),
                       saved_number(guard, "seconds"), saved_number(guard, "closest")};
}
