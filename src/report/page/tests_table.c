// The tests, or of a long sweep the best ones and those that went wrong.
#include "dimensions.h"
#include "sections.h"

enum { MAX_ROWS = 30, MAX_LEADERS = 12 };

typedef struct {
    FILE *html;
    const Collection *collection;
    bool shows[DIMENSION_COUNT];
} Table;

static bool went_wrong(const Test *test) {
    return has_status(test, "failed") || has_any(test, "faults");
}

static Phrase score_of(const Collection *collection, const Test *test) {
    if (!test->scored)
        return phrase("–");
    if (test->basis != SIMULATED)
        return phrase("%s%s", rate(test->gflops).text, caveat(test->basis));
    return competes(collection, test)
               ? phrase("%s of the best (simulated)",
                        percent(test->gflops / collection->best->gflops).text)
               : phrase("simulated");
}

static void write_row(const Table *table, const Test *test) {
    FILE *html = table->html;
    const bool best = test == table->collection->best && table->collection->test_count > 1;
    const json_t *residual = json_object_get(test->json, "residual");
    const char *reason = saved_text(test->json, "reason");
    const int64_t idle = saved_idle_ranks(test->record, test->json);
    fputs(went_wrong(test) ? "<tr class=failed>" : best ? "<tr class=best>" : "<tr>", html);
    html_element(html, "td", "%d", test->number);
    for (Dimension dimension = 0; dimension < DIMENSION_COUNT; dimension++)
        if (table->shows[dimension])
            html_element(html, "td", "%s", dimension_value(dimension, test).text);
    html_element(html, "td", "%s",
                 test->seconds > 0 && test->basis != SIMULATED ? duration(test->seconds).text
                                                               : "–");
    html_element(html, "td", "%s", score_of(table->collection, test).text);
    html_element(html, "td", "%s",
                 json_is_number(residual) ? rounded(json_number_value(residual)).text : "–");
    html_element(html, "td class=words", "%s%s%s%s%s%s%s%s%s%s", status_of(test),
                 saved_is_from_earlier_job(test->json) ? ", in an earlier job" : "",
                 saved_is_resumed(test->json) ? ", resumed" : "",
                 idle > 0 ? phrase(", %s sat out", counted(idle, "rank").text).text : "",
                 has_any(test, "injected") ? ", fault planted" : "",
                 has_any(test, "faults") ? ", faults detected" : "",
                 json_is_false(json_object_get(test->json, "fits")) ? ", does not fit" : "",
                 !best                      ? ""
                 : table->collection->tuned ? ", chosen"
                                            : ", best",
                 *reason ? ": " : "", reason);
}

// Wrong answers come first, then tests with no score, the best, and the rest by score.
static int precedence(const Collection *collection, const Test *test) {
    return test == collection->best ? 2
           : went_wrong(test)       ? 0
           : !test->scored          ? 1
                                    : 3 + (int)test->basis;
}

static int by_interest(const void *a, const void *b, void *context) {
    const Collection *collection = context;
    const Test *first = &collection->tests[*(const int *)a],
               *second = &collection->tests[*(const int *)b];
    const int order = precedence(collection, first) - precedence(collection, second);
    if (order || !first->scored || !second->scored || first->gflops == second->gflops)
        return order ? order : (int)(first - second);
    return first->gflops > second->gflops ? -1 : 1;
}

static int write_selection(const Table *table) {
    const Collection *collection = table->collection;
    int *order = new_array(collection->test_count, sizeof *order), troubled = 0;
    for (int i = 0; i < collection->test_count; i++) {
        order[i] = i;
        troubled += precedence(collection, &collection->tests[i]) < 2;
    }
    qsort_r(order, collection->test_count, sizeof *order, by_interest, (void *)collection);
    const int leaders = (int)smaller(collection->test_count - troubled, MAX_LEADERS);
    const int others = (int)smaller(troubled, MAX_ROWS - leaders);
    for (int i = 0; i < leaders + others; i++)
        write_row(table, &collection->tests[order[i < leaders ? troubled + i : i - leaders]]);
    free(order);
    return leaders + others;
}

void write_tests(Page *page) {
    const Collection *collection = page->collection;
    if (collection->test_count == 0)
        return;
    Table table = {.html = page->html, .collection = collection};
    html_open_section(page->html, "tests", "Tests", "");
    html_open_table(page->html);
    fputs("<tr><th>Test", page->html);
    for (Dimension dimension = 0; dimension < DIMENSION_COUNT; dimension++) {
        table.shows[dimension] = (dimension >= DIMENSION_N && dimension <= DIMENSION_GRID) ||
                                 dimension_varies(dimension, collection);
        if (table.shows[dimension])
            html_element(page->html, "th", "%s", dimension_title(dimension));
    }
    fputs("<th>Time<th>Score<th>Residual<th class=words>Status\n", page->html);
    int shown = 0;
    if (collection->test_count > MAX_ROWS)
        shown = write_selection(&table);
    else
        while (shown < collection->test_count)
            write_row(&table, &collection->tests[shown++]);
    html_close_table(page->html);
    if (shown < collection->test_count)
        html_element(page->html, "p class=note",
                     "These are %d of %d tests: the highest scores, then any that went wrong or "
                     "have no score. The record lists the rest.",
                     shown, collection->test_count);
    html_close_section(page->html);
}
