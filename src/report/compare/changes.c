// What changed in the software, the machine and the settings. Keys are taken as they come, so one
// that is added to the record is compared too.
#include "compare.h"

#include <math.h>

enum { MAX_VALUES_LISTED = 3, LONGEST_VALUE = 120 };

// Facts are a JSON object of objects: facts[name][value] is the number of ranks with that value, or
// 0 for a fact that is not a rank's.
enum { OF_THE_JOB = 0, OF_A_RANK = 1 };

// Under "blas" in an object, "kernel" is named "blas.kernel".
static void note(json_t *facts, const char *name, json_t *value, int ranks) {
    if (json_is_object(value)) {
        const char *key;
        json_t *member;
        json_object_foreach(value, key, member) {
            String inner = {""};
            string_append(&inner, "", "%s%s%s", name, *name ? "." : "", key);
            note(facts, inner.text, member, ranks);
        }
    } else if (value && !json_is_null(value)) {
        char *dump = or_exit(json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(12)));
        const char *text = json_is_string(value) ? json_string_value(value) : dump;
        if (!json_object_get(facts, name))
            json_object_set_new_nocheck(facts, name, json_object());
        json_t *values = json_object_get(facts, name);
        json_object_set_new(
            values, text, json_integer(json_integer_value(json_object_get(values, text)) + ranks));
        free(dump);
    }
}

static void note_key(json_t *facts, const json_t *object, const char *key, int ranks) {
    note(facts, key, json_object_get(object, key), ranks);
}

static void note_new(json_t *facts, const char *name, json_t *value, int ranks) {
    note(facts, name, value, ranks);
    json_decref(value);
}

static const json_t *machine_ranks(const Side *side) {
    return json_object_get(json_object_get(side->record->json, "machine"), "ranks");
}

// Of each rank of each test.
static void note_test_ranks(json_t *facts, const Side *side, const char *key, const char *name) {
    size_t index;
    const json_t *rank;
    FOR_EACH(test, side->tests)
        json_array_foreach(json_object_get(test->json, "ranks"), index, rank)
            note(facts, name, json_object_get(rank, key), OF_THE_JOB);
}

static void note_software(json_t *facts, const Side *side) {
    note(facts, "", json_object_get(side->record->json, "software"), OF_THE_JOB);
    size_t index;
    const json_t *rank;
    json_array_foreach(machine_ranks(side), index, rank) {
        note_key(facts, rank, "blas", OF_A_RANK);
        note_key(facts, json_object_get(rank, "gpu"), "cuda", OF_A_RANK);
    }
    note_test_ranks(facts, side, "cpu_kernel", "cpu_kernel");
}

// Free memory and the routes' rates are left out: they differ from run to run.
static void note_machine(json_t *facts, const Side *side) {
    note_new(facts, "ranks", json_integer((json_int_t)json_array_size(machine_ranks(side))),
             OF_THE_JOB);
    note_key(facts, side->record->json, "simulated", OF_THE_JOB);
    size_t index;
    const json_t *rank;
    json_array_foreach(machine_ranks(side), index, rank) {
        const json_t *gpu = json_object_get(rank, "gpu");
        note_key(facts, rank, "host", OF_THE_JOB);
        note_key(facts, rank, "cpu", OF_A_RANK);
        note_key(facts, rank, "cores", OF_A_RANK);
        note_new(facts, "gpu", json_string(json_is_object(gpu) ? text_at(gpu, "model") : "none"),
                 OF_A_RANK);
        note(facts, "gpu.memory_bytes", json_object_get(gpu, "memory_bytes"), OF_A_RANK);
        note(facts, "gpu.ranks_sharing", json_object_get(gpu, "ranks_sharing"), OF_A_RANK);
    }
    FOR_EACH(route, side->record->machine.routes)
        if (route->pairs > 0)
            note_new(facts, string_printf("routes.%s", route->span).text, json_string(route->route),
                     OF_THE_JOB);
}

static void note_settings(json_t *facts, const Side *side) {
    note_key(facts, side->record->json, "threshold", OF_THE_JOB);
    note(facts, "", side->record->survey.settings, OF_THE_JOB);
    FOR_EACH(test, side->tests) {
        note(facts, "", test->settings, OF_THE_JOB);
        note_key(facts, test->json, "precision", OF_THE_JOB);
        // To a tenth, since the split moves it a little from run to run.
        if (test->emulation.exists)
            note_new(facts, "emulation.share", json_real(round(10 * test->emulation.share) / 10),
                     OF_THE_JOB);
        note_key(facts, test->json, "variant", OF_THE_JOB);
        note_key(facts, test->json, "layout", OF_THE_JOB);
    }
    note_test_ranks(facts, side, "threads", "threads used");
}

// If all ranks of each record share one value, the counts differ only as the number of ranks does.
static bool same_values(json_t *before, json_t *after) {
    if (json_object_size(before) == 1 && json_object_size(after) == 1)
        return json_object_get(after, json_object_iter_key(json_object_iter(before)));
    return json_equal(before, after);
}

// Of many values, only those that set the two records apart.
static String list_values(json_t *values, const json_t *others) {
    const bool many =
        larger(json_object_size(values), json_object_size(others)) > MAX_VALUES_LISTED;
    String list = {""};
    int listed = 0, shared = 0;
    const char *value;
    json_t *ranks;
    json_object_foreach(values, value, ranks) {
        const long long count = json_integer_value(ranks);
        if (many && json_equal(ranks, json_object_get(others, value))) {
            shared++;
        } else if (listed++ < MAX_VALUES_LISTED) {
            string_append(&list, ", ", "%.*s%s", LONGEST_VALUE, value,
                          strlen(value) > LONGEST_VALUE ? "..." : "");
            if (count > 0 && json_object_size(values) > 1)
                string_append(&list, " ", "(%lld rank%s)", count, plural(count));
        }
    }
    if (listed > MAX_VALUES_LISTED)
        string_append(&list, " and ", "%d more", listed - MAX_VALUES_LISTED);
    if (shared)
        string_append(&list, " and ", "%d in common", shared);
    return *list.text ? list : (String){"none"};
}

static void print_section(FILE *stream, const char *title, const Side sides[SIDES],
                          void (*note_facts)(json_t *facts, const Side *side)) {
    json_t *before = json_object(), *after = json_object(), *ignored;
    note_facts(before, &sides[0]);
    note_facts(after, &sides[1]);
    json_t *names = json_copy(before);
    json_object_update(names, after);
    int changes = 0;
    const char *name;
    json_object_foreach(names, name, ignored) {
        json_t *old = json_object_get(before, name), *new = json_object_get(after, name);
        if (same_values(old, new))
            continue;
        if (changes++ == 0)
            say(stream, "%s:", title);
        say(stream, "  %s: %s -> %s", name, list_values(old, new).text, list_values(new, old).text);
    }
    if (changes == 0)
        say(stream, "%s: no change.", title);
    json_decref(before);
    json_decref(after);
    json_decref(names);
}

static void print_other_jobs(FILE *stream, const Side *side) {
    int count = 0;
    FOR_EACH(test, side->tests)
        count += !ran_in_this_job(test);
    if (count > 0)
        say(stream,
            "An earlier job ran all or part of %d test%s of %s. Its software and machine are not "
            "recorded, and may differ from those below.",
            count, plural(count), side->record->path);
}

void print_changes(FILE *stream, const Side sides[SIDES]) {
    for (int side = 0; side < SIDES; side++)
        print_other_jobs(stream, &sides[side]);
    print_section(stream, "Software", sides, note_software);
    // The nodes of surveys have been compared one by one.
    if (!sides[0].record->survey.exists)
        print_section(stream, "Machine", sides, note_machine);
    print_section(stream, "Settings", sides, note_settings);
}
