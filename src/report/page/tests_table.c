// The tests, or of a long sweep the best ones and those that went wrong.
#include "dimensions.h"
#include "sections.h"

enum { MAX_ROWS = 30, MAX_LEADERS = 12 };

typedef struct {
    FILE *html;
    const Survey *survey;
    bool shows[DIMENSION_COUNT];
} Table;

static bool went_wrong(const Test *test) {
    return has_status(test, "failed") || has_any(test, "faults");
}

static Phrase score_of(const Survey *survey, const Test *test) {
    if (!test->scored)
        return phrase("–");
    if (test->basis != SIMULATED)
        return phrase("%s%s", rate(test->gflops).text, caveat(test->basis));
    return competes(survey, test) ? phrase("%s of the best (simulated)",
                                           percent(test->gflops / survey->best->gflops).text)
                                  : phrase("simulated");
}

static void write_row(const Table *table, const Test *test) {
    FILE *html = table->html;
    const bool best = test == table->survey->best && table->survey->test_count > 1;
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
    html_element(html, "td", "%s", score_of(table->survey, test).text);
    html_element(html, "td", "%s",
                 json_is_number(residual) ? rounded(json_number_value(residual)).text : "–");
    html_element(html, "td class=words", "%s%s%s%s%s%s%s%s%s%s", status_of(test),
                 saved_is_from_earlier_job(test->json) ? ", in an earlier job" : "",
                 saved_is_resumed(test->json) ? ", resumed" : "",
                 idle > 0 ? phrase(", %s sat out", counted(idle, "rank").text).text : "",
                 has_any(test, "injected") ? ", fault planted" : "",
                 has_any(test, "faults") ? ", faults detected" : "",
                 json_is_false(json_object_get(test->json, "fits")) ? ", does not fit" : "",
                 !best                  ? ""
                 : table->survey->tuned ? ", chosen"
                                        : ", best",
                 *reason ? ": " : "", reason);
}

// Wrong answers come first, then tests with no score, the best, and the rest by score.
static int precedence(const Survey *survey, const Test *test) {
    return test == survey->best ? 2
           : went_wrong(test)   ? 0
           : !test->scored      ? 1
                                : 3 + (int)test->basis;
}

static int by_interest(const void *a, const void *b, void *context) {
    const Survey *survey = context;
    const Test *first = &survey->tests[*(const int *)a], *second = &survey->tests[*(const int *)b];
    const int order = precedence(survey, first) - precedence(survey, second);
    if (order || !first->scored || !second->scored || first->gflops == second->gflops)
        return order ? order : (int)(first - second);
    return first->gflops > second->gflops ? -1 : 1;
}

static int write_selection(const Table *table) {
    const Survey *survey = table->survey;
    int *order = new_array(survey->test_count, sizeof *order), troubled = 0;
    for (int i = 0; i < survey->test_count; i++) {
        order[i] = i;
        troubled += precedence(survey, &survey->tests[i]) < 2;
    }
    qsort_r(order, survey->test_count, sizeof *order, by_interest, (void *)survey);
    const int leaders = (int)smaller(survey->test_count - troubled, MAX_LEADERS);
    const int others = (int)smaller(troubled, MAX_ROWS - leaders);
    for (int i = 0; i < leaders + others; i++)
        write_row(table, &survey->tests[order[i < leaders ? troubled + i : i - leaders]]);
    free(order);
    return leaders + others;
}

void write_tests(Page *page) {
    const Survey *survey = page->survey;
    if (survey->test_count == 0)
        return;
    Table table = {.html = page->html, .survey = survey};
    html_open_section(page->html, "tests", "Tests", "");
    html_open_table(page->html);
    fputs("<tr><th>Test", page->html);
    for (Dimension dimension = 0; dimension < DIMENSION_COUNT; dimension++) {
        table.shows[dimension] = (dimension >= DIMENSION_N && dimension <= DIMENSION_GRID) ||
                                 dimension_varies(dimension, survey);
        if (table.shows[dimension])
            html_element(page->html, "th", "%s", dimension_title(dimension));
    }
    fputs("<th>Time<th>Score<th>Residual<th class=words>Status\n", page->html);
    int shown = 0;
    if (survey->test_count > MAX_ROWS)
        shown = write_selection(&table);
    else
        while (shown < survey->test_count)
            write_row(&table, &survey->tests[shown++]);
    html_close_table(page->html);
    if (shown < survey->test_count)
        html_element(page->html, "p class=note",
                     "These are %d of %d tests: the highest scores, then any that went wrong or "
                     "have no score. The record lists the rest.",
                     shown, survey->test_count);
    html_close_section(page->html);
}
