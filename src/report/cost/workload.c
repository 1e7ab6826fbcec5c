#include "workload.h"

#include "record/results.h"

#include <math.h>

static const double SHORTEST_RUN = 1e-9, LONGEST_TIME = 1e9, SHORTEST_INTERVAL = 1e-3;

const char *origin_name(Origin origin) {
    static const char *const names[] = {
        [UNKNOWN] = "unknown", [MEASURED] = "measured", [GIVEN] = "given", [ASSUMED] = "assumed"};
    return names[origin];
}

Schedule schedule_every(const Workload *workload, double interval) {
    interval = fmax(interval, fmax(write_lag(workload), SHORTEST_INTERVAL));
    // A save is left out if no more work remains than it takes to write.
    const double saves = ceil((workload->run_seconds - workload->write.seconds) / interval) - 1;
    return saves > 0 ? (Schedule){interval, saves} : (Schedule){0};
}

// NULL if its times were measured.
static const char *unmeasured_kind(const SavedRecord *record) {
    const json_t *test = json_array_get(record->tests, 0);
    if (json_object_get(record->root, "assumptions") || saved_text_is(test, "status", "modelled"))
        return "modelled";
    if (test && !json_object_get(test, "status"))
        return "planned";
    return json_is_true(json_object_get(record->root, "simulated")) ? "simulated" : NULL;
}

static bool is_better(const json_t *test, const json_t *other) {
    return is_fp64_test(test) != is_fp64_test(other)
               ? is_fp64_test(test)
               : saved_number(test, "gflops") > saved_number(other, "gflops");
}

static bool choose_test(const SavedRecord *record, Workload *workload, Error *why) {
    const char *kind = unmeasured_kind(record);
    if (kind)
        return fail(why, "%.400s is of a %s run, so it has no measured time to price", record->path,
                    kind);
    size_t index;
    json_t *test;
    json_array_foreach(record->tests, index, test) {
        if (saved_text_is(test, "status", "passed") &&
            (!workload->test || is_better(test, workload->test))) {
            workload->test = test;
            workload->test_index = (int)index;
        }
    }
    return workload->test || fail(why, "%.400s holds no test that passed", record->path);
}

static bool check_times(const char *path, const Workload *workload, Error *why) {
    static const char *const keys[] = {"lost_seconds", "save_seconds", "write_seconds",
                                       "resume_seconds"};
    const json_t *checkpoint = json_object_get(workload->test, "checkpoint");
    for (int i = 0; i < COUNT_OF(keys); i++) {
        const double seconds = saved_number(checkpoint, keys[i]);
        if (seconds < 0 || seconds > LONGEST_TIME)
            return fail(why, "%.400s is damaged: tests[%d].checkpoint.%s is %g", path,
                        workload->test_index, keys[i], seconds);
    }
    const double n = saved_number(workload->test, "n"), seconds = workload->run_seconds;
    return (n > 0 && seconds >= SHORTEST_RUN && seconds <= LONGEST_TIME) ||
           fail(why, "%.400s cannot be priced: tests[%d] has N = %.0f and a run time of %g s", path,
                workload->test_index, n, seconds);
}

static int count_hosts(const SavedRecord *record) {
    json_t *hosts = json_object(), *rank;
    size_t index;
    json_array_foreach(machine_ranks(record), index, rank) {
        json_object_set_new(hosts, saved_text(rank, "host"), json_null());
    }
    const int count = (int)json_object_size(hosts);
    json_decref(hosts);
    return count;
}

static Duration first_known(double given, const json_t *measured, Duration otherwise) {
    if (given != AUTOMATIC)
        return (Duration){given, GIVEN};
    return json_is_number(measured) ? (Duration){json_number_value(measured), MEASURED} : otherwise;
}

static void settle_durations(const json_t *checkpoint, const Market *market, Workload *workload) {
    workload->restart = first_known(market->restart_seconds, NULL, (Duration){0, ASSUMED});
    workload->save = first_known(market->save_seconds, json_object_get(checkpoint, "save_seconds"),
                                 (Duration){0, UNKNOWN});
    if (!can_save(workload))
        return;
    const Duration like_save = {workload->save.seconds, ASSUMED};
    const Duration write =
        first_known(AUTOMATIC, json_object_get(checkpoint, "write_seconds"), like_save);
    workload->write = write.seconds >= like_save.seconds ? write : like_save;
    workload->resume =
        first_known(market->resume_seconds, json_object_get(checkpoint, "resume_seconds"),
                    (Duration){workload->write.seconds, ASSUMED});
}

bool workload_read(const SavedRecord *record, const Market *market, Workload *workload,
                   Error *why) {
    *workload = (Workload){.hosts = count_hosts(record)};
    if (!choose_test(record, workload, why))
        return false;
    const json_t *test = workload->test, *checkpoint = json_object_get(test, "checkpoint");
    workload->instances = market->instances == AUTOMATIC ? workload->hosts : market->instances;
    workload->flops = linpack_flops(json_integer_value(json_object_get(test, "n")));
    workload->run_seconds =
        saved_number(test, "seconds") - saved_number(checkpoint, "lost_seconds");
    settle_durations(checkpoint, market, workload);
    return check_times(record->path, workload, why);
}
