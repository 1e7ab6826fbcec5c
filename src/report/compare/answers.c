// Whether two answers differ by more than rounding explains.
#include "compare.h"

#include <math.h>

static const double UNIT_ROUNDOFF = 0x1p-53;
// ‖x‖/‖b‖ is one random sample of what A⁻¹ does to a vector, and now and then a poor one.
static const double ALLOWANCE = 50;

// The worst first.
typedef enum { FAILED, BEYOND_ROUNDING, UNDECIDED, WITHIN_ROUNDING, IDENTICAL } Agreement;
static const char *const VERDICTS[] = {"wrong", "different beyond rounding", "not comparable",
                                       "the same within rounding", "identical"};

// Both relative to ‖x‖.
typedef struct {
    double found, allowed;
} Difference;

typedef struct {
    const Pair *pair;
    Agreement agreement;
    Difference difference;
    const char *culprit; // the record that failed, or that lacks projections
} Finding;

static bool has_projections(const RecordedTest *test) {
    bool complete = test->projections.count > 0 && !isnan(test->norm_a) && !isnan(test->norm2_x) &&
                    !isnan(test->norm2_b) && !isnan(test->norm2_r);
    FOR_EACH(projection, test->projections)
        complete &= !isnan(*projection);
    return complete;
}

// A projection is s·x for random signs s, and the mean of (s·d)² is ‖d‖².
static double distance(Numbers a, Numbers b) {
    const int64_t count = smaller(a.count, b.count);
    double length = 0;
    for (int64_t i = 0; i < count; i++)
        length = hypot(length, a.items[i] - b.items[i]);
    return length / sqrt((double)count);
}

// An answer is off by A⁻¹r, and A⁻¹ stretches r about as it does b: by ‖x‖/‖b‖. Each norm is the
// smaller of the two, so that a wrong answer cannot widen its own allowance.
static Difference difference_between(const RecordedTest *a, const RecordedTest *b) {
    const double norm_x = fmin(a->norm2_x, b->norm2_x), norm_b = fmin(a->norm2_b, b->norm2_b);
    const double apart = distance(a->projections, b->projections);
    // ‖r‖ is clamped to [1, N] ε‖A‖‖x‖: less is chance, and more is not caused by rounding.
    const double least = UNIT_ROUNDOFF * fmin(a->norm_a, b->norm_a) * norm_x;
    const double residual = fmin(fmax(fmin(a->norm2_r, b->norm2_r), least), (double)a->n * least);
    return (Difference){.found = apart > 0 ? apart / norm_x : 0,
                        .allowed = norm_b > 0 ? ALLOWANCE * residual / norm_b : 0};
}

static double share_used(Difference difference) {
    return difference.found > 0 ? difference.found / difference.allowed : 0;
}

static const RecordedTest *most_accurate(RecordedTests tests) {
    const RecordedTest *best = tests.items;
    FOR_EACH(test, tests)
        if (test->norm2_r < best->norm2_r)
            best = test;
    return best;
}

// Every answer of each record, against the other record's best.
static Difference widest_difference(const Pair *pair) {
    Difference widest = {0};
    for (int side = 0; side < SIDES; side++) {
        const RecordedTest *reference = most_accurate(pair->tests[!side]);
        FOR_EACH(test, pair->tests[side]) {
            const Difference difference = difference_between(test, reference);
            if (share_used(difference) >= share_used(widest))
                widest = difference;
        }
    }
    return widest;
}

// As sets, since each test of a sweep rounds in its own way.
static bool same_fingerprints(const Pair *pair) {
    json_t *sets[SIDES] = {json_object(), json_object()};
    for (int side = 0; side < SIDES; side++)
        FOR_EACH(test, pair->tests[side])
            json_object_set_new(sets[side], test->fingerprint, json_true());
    const bool same = json_equal(sets[0], sets[1]) && !json_object_get(sets[0], "");
    json_decref(sets[0]);
    json_decref(sets[1]);
    return same;
}

static Finding judge(const Pair *pair, const Side sides[SIDES]) {
    const char *failed[SIDES] = {0}, *unprojected = NULL;
    for (int side = 0; side < SIDES; side++)
        FOR_EACH(test, pair->tests[side]) {
            if (has_status(test, TEST_FAILED))
                failed[side] = sides[side].record->path;
            if (!has_projections(test))
                unprojected = sides[side].record->path;
        }
    if (failed[0] || failed[1])
        return (Finding){pair, FAILED,
                         .culprit = !failed[0]   ? failed[1]
                                    : !failed[1] ? failed[0]
                                                 : "both records"};
    const Agreement at_best = same_fingerprints(pair) ? IDENTICAL
                              : unprojected           ? UNDECIDED
                                                      : WITHIN_ROUNDING;
    if (unprojected)
        return (Finding){pair, at_best, .culprit = unprojected};
    const Difference difference = widest_difference(pair);
    return (Finding){pair, difference.found <= difference.allowed ? at_best : BEYOND_ROUNDING,
                     .difference = difference};
}

static int worst_first(const void *a, const void *b) {
    const Finding *first = a, *second = b;
    if (first->agreement != second->agreement)
        return compare_numbers(first->agreement, second->agreement);
    const int order =
        compare_numbers(share_used(second->difference), share_used(first->difference));
    return order ? order : (int)(first->pair - second->pair);
}

static void print_finding(FILE *stream, const Finding *finding) {
    const String name = pair_name(finding->pair);
    if (finding->agreement == FAILED)
        say(stream, "  %s: the residual check failed in %s", name.text, finding->culprit);
    else if (finding->agreement == UNDECIDED)
        say(stream, "  %s: the bits differ, and %s does not tell by how much", name.text,
            finding->culprit);
    else
        say(stream, "  %s: x differs by %.1e of its length; rounding explains up to %.1e",
            name.text, finding->difference.found, finding->difference.allowed);
}

ExitStatus print_answers(FILE *stream, const Comparison *comparison, Error *why) {
    const int count = comparison->pairs.count;
    Finding *findings = new_array(count, sizeof *findings);
    int counts[COUNT_OF(VERDICTS)] = {0};
    for (int i = 0; i < count; i++) {
        findings[i] = judge(&comparison->pairs.items[i], comparison->sides);
        counts[findings[i].agreement]++;
    }
    qsort(findings, count, sizeof *findings, worst_first);

    const String summary = sum_up_orders(VERDICTS, counts, COUNT_OF(VERDICTS));
    const int notable = count - counts[IDENTICAL];
    say(stream, "Answers: %s.%s", summary.text, notable > MAX_ORDERS_LISTED ? " The worst:" : "");
    for (int i = 0; i < smaller(notable, MAX_ORDERS_LISTED); i++)
        print_finding(stream, &findings[i]);

    const Finding worst = findings[0];
    free(findings);
    if (worst.agreement != UNDECIDED)
        return worst.agreement < UNDECIDED ? EXIT_WRONG_ANSWER : EXIT_PASSED;
    fail(why, "%s has no projections of x at %s: its test was unchecked, or its hetlin too old",
         worst.culprit, pair_name(worst.pair).text);
    return EXIT_BAD_INPUT;
}
