#include "identity.h"

#include "base/text.h"
#include "record/saved.h"

#include <xxhash.h>

static const char *const SIZINGS[] = {"given", "memory_share", "seconds", "max", "best"};

// With the count of grids, the length fixes which tests have which N.
json_t *sweep_json(const Request *request) {
    json_t *precisions = json_array(), *orders = json_array();
    for (int i = 0; i < request->precision.count; i++)
        json_array_append_new(precisions, json_string(format_name(request->precision.values[i])));
    for (int i = 0; i < request->n.count; i++)
        json_array_append_new(orders, json_pack("{sI ss sf}", "n", (json_int_t)request->n.values[i],
                                                "sizing", SIZINGS[request->sizings[i].kind],
                                                "amount", request->sizings[i].amount));
    return json_pack("{so so si sI}", "precisions", precisions, "orders", orders, "grids",
                     request->p.count, "tests", (json_int_t)sweep_length(request));
}

uint32_t sweep_hash(const Request *request) {
    const uint64_t orders = XXH3_64bits(request->n.values, request->n.count * sizeof(int64_t));
    return (uint32_t)XXH3_64bits_withSeed(request->precision.values,
                                          request->precision.count * sizeof(int64_t), orders);
}

// An N that was found may be asked for again in the same way, or by its number.
static bool same_order(const json_t *saved, const json_t *asked) {
    const double n = saved_number(saved, "n");
    if (saved_text_is(asked, "sizing", SIZINGS[SIZE_GIVEN]))
        return n == saved_number(asked, "n");
    return n >= 0 && n <= MAX_ORDER &&
           saved_text_is(saved, "sizing", saved_text(asked, "sizing")) &&
           saved_number(saved, "amount") == saved_number(asked, "amount");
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
        string_append(&orders, ",", "%.0f", saved_number(item, "n"));
    }
    json_array_foreach(json_object_get(sweep, "precisions"), index, item) {
        string_append(&precisions, ",", "%s", json_is_string(item) ? json_string_value(item) : "?");
    }
    return fail(
        why,
        "%.300s holds the checkpoint of another problem: N = %.100s in %.40s, on %.0f grid(s), in "
        "%.0f test(s); finish that one, or use another folder",
        folder->path, orders.text, precisions.text, saved_number(sweep, "grids"),
        saved_number(sweep, "tests"));
}

bool adopt_sweep(const Folder *folder, const Manifest *manifest, Request *request, Error *why) {
    json_t *asked = sweep_json(request);
    const bool same = same_sweep(manifest->sweep, asked);
    json_decref(asked);
    if (!same)
        return fail_other(folder, manifest->sweep, why);
    const json_t *orders = json_object_get(manifest->sweep, "orders");
    for (int i = 0; i < request->n.count; i++)
        request->n.values[i] = (int64_t)saved_number(json_array_get(orders, i), "n");

    const TestCase next =
        sweep_test(request, manifest->bookmark.finished_tests % sweep_length(request));
    const json_t *test = manifest->unfinished;
    return !test ||
           (saved_number(test, "n") == (double)next.n &&
            saved_text_is(test, "precision", format_name(next.precision))) ||
           folder_damaged(folder, MANIFEST_NAME, "its matrix is not the next test's", why);
}
