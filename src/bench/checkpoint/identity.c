#include "identity.h"

#include "base/text.h"
#include "record/json.h"

#include <xxhash.h>

static const char *const SIZINGS[] = {"given", "memory_share", "seconds", "max", "best"};

// With the count of grids, the length fixes which tests have which N.
json_t *sweep_json(const Sweep *sweep) {
    json_t *precisions = json_array(), *orders = json_array();
    for (int i = 0; i < sweep->count[AXIS_PRECISION]; i++)
        json_array_append_new(precisions, json_string(format_name(sweep->values[i].precision)));
    for (int i = 0; i < sweep->count[AXIS_N]; i++)
        json_array_append_new(orders, json_pack("{sI ss sf}", "n", (json_int_t)sweep->values[i].n,
                                                "sizing", SIZINGS[sweep->values[i].sizing.kind],
                                                "amount", sweep->values[i].sizing.amount));
    return json_pack("{so so si sI}", "precisions", precisions, "orders", orders, "grids",
                     sweep->count[AXIS_GRID], "tests", (json_int_t)sweep_length(sweep));
}

uint32_t sweep_hash(const Sweep *sweep) {
    int64_t orders[MAX_LIST], precisions[MAX_LIST];
    for (int i = 0; i < MAX_LIST; i++) {
        orders[i] = sweep->values[i].n;
        precisions[i] = sweep->values[i].precision;
    }
    const uint64_t seed = XXH3_64bits(orders, sweep->count[AXIS_N] * sizeof *orders);
    return (uint32_t)XXH3_64bits_withSeed(precisions,
                                          sweep->count[AXIS_PRECISION] * sizeof *precisions, seed);
}

// An N that was found may be asked for again in the same way, or by its number.
static bool same_order(const json_t *saved, const json_t *asked) {
    const double n = number_at(saved, "n");
    if (same_string(text_at(asked, "sizing"), SIZINGS[SIZE_GIVEN]))
        return n == number_at(asked, "n");
    return n >= 0 && n <= MAX_ORDER &&
           same_string(text_at(saved, "sizing"), text_at(asked, "sizing")) &&
           number_at(saved, "amount") == number_at(asked, "amount");
}

static bool same_sweep(const json_t *saved, const json_t *asked) {
    static const char *const exact[] = {"precisions", "grids", "tests"};
    const json_t *orders = json_object_get(saved, "orders"),
                 *wanted = json_object_get(asked, "orders");
    bool same = json_array_size(orders) == json_array_size(wanted);
    for (int i = 0; i < COUNT_OF(exact); i++)
        same &= json_equal(json_object_get(saved, exact[i]), json_object_get(asked, exact[i]));
    for (size_t i = 0; same && i < json_array_size(orders); i++)
        same = same_order(json_array_get(orders, i), json_array_get(wanted, i));
    return same;
}

static bool fail_other(const Folder *folder, const json_t *sweep, Error *why) {
    String orders = {0}, precisions = {0};
    size_t index;
    const json_t *item;
    json_array_foreach(json_object_get(sweep, "orders"), index, item) {
        string_append(&orders, ",", "%.0f", number_at(item, "n"));
    }
    json_array_foreach(json_object_get(sweep, "precisions"), index, item) {
        string_append(&precisions, ",", "%s", json_is_string(item) ? json_string_value(item) : "?");
    }
    return fail(
        why,
        "%.300s holds the checkpoint of another problem: N = %.100s in %.40s, on %.0f grid(s), in "
        "%.0f test(s); finish that one, or use another folder",
        folder->path, orders.text, precisions.text, number_at(sweep, "grids"),
        number_at(sweep, "tests"));
}

bool adopt_sweep(const Folder *folder, const Manifest *manifest, Sweep *sweep, Error *why) {
    json_t *asked = sweep_json(sweep);
    const bool same = same_sweep(manifest->sweep, asked);
    json_decref(asked);
    if (!same)
        return fail_other(folder, manifest->sweep, why);
    const json_t *orders = json_object_get(manifest->sweep, "orders");
    for (int i = 0; i < sweep->count[AXIS_N]; i++)
        sweep->values[i].n = (int64_t)number_at(json_array_get(orders, i), "n");

    const TestCase next =
        sweep_test(sweep, manifest->bookmark.finished_tests % sweep_length(sweep));
    const json_t *test = manifest->unfinished;
    return !test ||
           (number_at(test, "n") == (double)next.n &&
            same_string(text_at(test, "precision"), format_name(next.precision))) ||
           folder_damaged(folder, MANIFEST_NAME, "its matrix is not the next test's", why);
}
