// Whether a change of speed exceeds the spread of repeats.
#include "comparison.h"

#include <math.h>

// Two runs can agree by luck.
enum { FEWEST_REPEATS = 3 };

// The rates of tests that differ in nothing, in GF/s.
typedef struct {
    int count;
    double median, spread;
    int64_t idle_ranks; // the most that sat out of one
} Repeats;

typedef enum { SLOWER, FASTER, WITHIN_SPREAD, TOO_FEW_REPEATS, UNTIMED, KINDS } Trend;

typedef struct {
    const Pair *pair;
    Trend trend;
    Repeats of[SIDES];
    int settings_tried; // the most in either record
    double spread;      // the wider one, as a share of the first median
} Change;

static int ascending(const void *a, const void *b) {
    return compare_numbers(*(const double *)a, *(const double *)b);
}

// The spread leaves out the fastest and the slowest tenth, or it would grow with the count.
static Repeats summarise(const SavedRecord *record, const json_t *list) {
    const int count = (int)json_array_size(list), tenth = count / 10;
    double *rates = new_array(count, sizeof *rates);
    int64_t idle = 0;
    for (int i = 0; i < count; i++) {
        rates[i] = saved_number(json_array_get(list, i), "gflops");
        idle = larger(idle, saved_idle_ranks(record, json_array_get(list, i)));
    }
    qsort(rates, count, sizeof *rates, ascending);
    const Repeats repeats = {count, (rates[(count - 1) / 2] + rates[count / 2]) / 2,
                             rates[count - 1 - tenth] - rates[tenth], idle};
    free(rates);
    return repeats;
}

// A fault's repair is timed with the test.
static bool is_disturbed(const json_t *test) {
    return json_array_size(json_object_get(test, "faults")) > 0 ||
           json_array_size(json_object_get(test, "injected")) > 0;
}

// For each setting of a sweep, a list of the tests whose rates count.
static json_t *tests_by_setting(const json_t *tests) {
    json_t *lists = json_object(), *test;
    size_t index;
    json_array_foreach(tests, index, test) {
        if (has_status(test, "failed") || !(saved_number(test, "gflops") > 0) ||
            !saved_ran_here(test) || is_disturbed(test))
            continue;
        json_t *setting =
            json_pack("[s O?]", saved_text(test, "variant"), json_object_get(test, "settings"));
        char *key = or_exit(json_dumps(setting, JSON_COMPACT | JSON_SORT_KEYS));
        if (!json_object_get(lists, key))
            json_object_set_new(lists, key, json_array());
        json_array_append(json_object_get(lists, key), test);
        free(key);
        json_decref(setting);
    }
    return lists;
}

// Each record is represented by its fastest setting.
static Change measure_change(const SavedRecord *records, const Pair *pair) {
    Change change = {.pair = pair, .trend = UNTIMED};
    for (int side = 0; side < SIDES; side++) {
        json_t *lists = tests_by_setting(pair->tests[side]), *list;
        const char *key;
        json_object_foreach(lists, key, list) {
            const Repeats repeats = summarise(&records[side], list);
            if (repeats.median > change.of[side].median)
                change.of[side] = repeats;
        }
        change.settings_tried = (int)larger(change.settings_tried, json_object_size(lists));
        json_decref(lists);
    }
    const Repeats before = change.of[0], after = change.of[1];
    if (!before.count || !after.count)
        return change;
    const double spread = fmax(before.spread, after.spread), gain = after.median - before.median;
    change.spread = spread / before.median;
    change.trend = larger(before.count, after.count) < FEWEST_REPEATS ? TOO_FEW_REPEATS
                   : fabs(gain) <= spread                             ? WITHIN_SPREAD
                   : gain > 0                                         ? FASTER
                                                                      : SLOWER;
    return change;
}

static void print_change(FILE *stream, const Change *change) {
    const Repeats before = change->of[0], after = change->of[1];
    String line = pair_name(change->pair);
    if (change->settings_tried > 1)
        string_append(&line, ", ", "fastest settings");
    string_append(&line, ": ", "%.*f -> %.*f GF/s (%+.1f%%)", before.median < 10 ? 3 : 1,
                  before.median, after.median < 10 ? 3 : 1, after.median,
                  100 * (after.median / before.median - 1));
    if (change->trend != TOO_FEW_REPEATS)
        string_append(&line, ", ", "%s the %.1f%% spread of %d and %d runs",
                      change->trend == WITHIN_SPREAD ? "within" : "beyond", 100 * change->spread,
                      before.count, after.count);
    if (before.idle_ranks || after.idle_ranks)
        string_append(&line, "; ", "ranks that sat out: %lld -> %lld", (long long)before.idle_ranks,
                      (long long)after.idle_ranks);
    say(stream, "  %s", line.text);
}

static void print_trends(FILE *stream, const int tally[KINDS]) {
    static const char *const verdicts[KINDS] = {[SLOWER] = "slower",
                                                [FASTER] = "faster",
                                                [WITHIN_SPREAD] = "within the spread of repeats",
                                                [TOO_FEW_REPEATS] = "too few repeats to tell",
                                                [UNTIMED] = "no valid rate"};
    String summary = {""};
    for (Trend trend = 0; trend < KINDS; trend++)
        if (tally[trend])
            string_append(&summary, ", ", "%s at %d order%s", verdicts[trend], tally[trend],
                          plural(tally[trend]));
    if (tally[TOO_FEW_REPEATS])
        string_append(&summary, "; ", "run with --repeat %d or more", FEWEST_REPEATS);
    say(stream, "Speed: %s.", summary.text);
}

static void print_untimed(FILE *stream, const Comparison *comparison, int side) {
    int elsewhere = 0, disturbed = 0;
    size_t index;
    const json_t *test;
    for (int i = 0; i < comparison->pair_count; i++)
        json_array_foreach(comparison->pairs[i].tests[side], index, test) {
            elsewhere += !saved_ran_here(test);
            disturbed += saved_ran_here(test) && is_disturbed(test);
        }
    String line = {""};
    if (elsewhere)
        string_append(&line, "", "%d test%s resumed or from an earlier job", elsewhere,
                      plural(elsewhere));
    if (disturbed)
        string_append(&line, "; ", "%d test%s with a fault", disturbed, plural(disturbed));
    if (*line.text)
        say(stream, "  Not counted in %s: %s", comparison->records[side].path, line.text);
}

void print_speed(FILE *stream, const Comparison *comparison) {
    for (const SavedRecord *record = comparison->records; record < comparison->records + SIDES;
         record++)
        if (json_is_true(json_object_get(record->root, "simulated"))) {
            say(stream, "Speed: not compared, as %s is of a simulated run.", record->path);
            return;
        }
    const int count = comparison->pair_count;
    Change *changes = new_array(count, sizeof *changes);
    int tally[KINDS] = {0}, listed = 0;
    for (int i = 0; i < count; i++) {
        changes[i] = measure_change(comparison->records, &comparison->pairs[i]);
        tally[changes[i].trend]++;
    }
    print_trends(stream, tally);
    for (Trend trend = 0; trend < UNTIMED; trend++)
        for (int i = 0; i < count && listed < MAX_ORDERS_LISTED; i++)
            if (changes[i].trend == trend) {
                print_change(stream, &changes[i]);
                listed++;
            }
    for (int side = 0; side < SIDES; side++)
        print_untimed(stream, comparison, side);
    free(changes);
}
