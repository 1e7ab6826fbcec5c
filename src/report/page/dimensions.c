#include "dimensions.h"

static const struct {
    const char *title, *name, *key;
    bool in_settings;
} axes[DIMENSION_COUNT] = {
    [DIMENSION_RECORD] = {"Record", "record", NULL, false},
    [DIMENSION_N] = {"N", "N", "n", false},
    [DIMENSION_NB] = {"NB", "NB", "nb", false},
    [DIMENSION_GRID] = {"Grid", "grid", NULL, false},
    [DIMENSION_SPLIT] = {"Split", "split", "split", true},
    [DIMENSION_PANEL] = {"Panel", "panel", "panel", true},
    [DIMENSION_HOST_CORES] = {"Host cores", "host cores", "host_cores", true},
    [DIMENSION_THREADS] = {"Threads", "threads", "threads", true},
    [DIMENSION_PRECISION] = {"Precision", "precision", "precision", false},
    [DIMENSION_VARIANT] = {"Variant", "variant", "variant", false},
};

enum { LONGEST_VALUE = 40 };

const char *dimension_title(Dimension dimension) {
    return axes[dimension].title;
}

const char *dimension_name(Dimension dimension) {
    return axes[dimension].name;
}

static const json_t *value_of(Dimension dimension, const Test *test) {
    const json_t *holder =
        axes[dimension].in_settings ? json_object_get(test->json, "settings") : test->json;
    return json_object_get(holder, axes[dimension].key);
}

// NULL for a number.
static const char *word_of(const json_t *value) {
    return value ? json_string_value(value) : "auto";
}

Phrase dimension_value(Dimension dimension, const Test *test) {
    if (dimension == DIMENSION_RECORD)
        return shortened(test->record->path, LONGEST_VALUE);
    if (dimension == DIMENSION_GRID)
        return phrase("%.0f×%.0f", saved_number(test->json, "p"), saved_number(test->json, "q"));
    const json_t *value = value_of(dimension, test);
    return word_of(value) ? shortened(word_of(value), LONGEST_VALUE)
                          : phrase("%.10g", json_number_value(value));
}

static int compare_grids(const json_t *a, const json_t *b) {
    const double rows[] = {saved_number(a, "p"), saved_number(b, "p")};
    const int order =
        compare_numbers(rows[0] * saved_number(a, "q"), rows[1] * saved_number(b, "q"));
    return order ? order : compare_numbers(rows[0], rows[1]);
}

int compare_along(Dimension dimension, const Test *a, const Test *b) {
    if (dimension == DIMENSION_RECORD)
        return (int)(a->record - b->record);
    if (dimension == DIMENSION_GRID)
        return compare_grids(a->json, b->json);
    const json_t *first = value_of(dimension, a), *second = value_of(dimension, b);
    const char *words[] = {word_of(first), word_of(second)};
    if (words[0] && words[1])
        return strcmp(words[0], words[1]);
    if (words[0] || words[1])
        return words[0] ? -1 : 1;
    return compare_numbers(json_number_value(first), json_number_value(second));
}

int compare_settings(const Test *a, const Test *b) {
    int order = 0;
    for (Dimension dimension = 0; dimension < DIMENSION_COUNT && order == 0; dimension++)
        order = compare_along(dimension, a, b);
    return order;
}

bool dimension_varies(Dimension dimension, const Collection *collection) {
    for (int i = 1; i < collection->test_count; i++)
        if (compare_along(dimension, collection->tests, &collection->tests[i]) != 0)
            return true;
    return false;
}
