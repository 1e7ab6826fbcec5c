// The headline, with all that a reader must know before believing it, and the table of tests.
#include "sections.h"

#include <math.h>

// Of a longer sweep, the table has the best tests and those that went wrong.
enum { MAX_ROWS = 30, MAX_LEADERS = 12 };

// N, NB and the grid, which the page shows even where all tests share them.
static bool is_always_shown(const Dimension *dimension) {
    return dimension->kind >= DIMENSION_N && dimension->kind <= DIMENSION_GRID;
}

static void write_tile(FILE *html, const char *name, String value) {
    fputs("<div>", html);
    html_fact(html, name, "%s", value.text);
    fputs("</div>", html);
}

static void write_tiles(const Page *page, const RecordedTest *test) {
    FILE *html = page->html;
    const double rpeak = rpeak_gflops(page->collection, test);
    const bool resumed = is_resumed(test);
    fputs("<dl class=tiles>\n", html);
    FOR_EACH(dimension, page->collection->dimensions)
        if (is_always_shown(dimension))
            write_tile(html, dimension_title(dimension).text, dimension_value(dimension, test));
    if (shown_speed(test, test->seconds) != 0)
        write_tile(html, string_printf("Time%s", basis_label(test)).text,
                   format_run_time(test->seconds));
    if (rpeak > 0 && has_share_of_rpeak(test))
        write_tile(html, string_printf("Of Rpeak, %s", format_rate(rpeak).text).text,
                   format_percent(test->gflops / rpeak));
    if (test->gpu_share > 0)
        write_tile(html, resumed ? "GPUs' share, last part" : "GPUs' share",
                   format_percent(test->gpu_share));
    if (has_status(test, TEST_PASSED))
        write_tile(html, "Residual",
                   string_printf("%s, passed", format_number(fmax(test->residual, 0)).text));
    fputs("</dl>\n", html);
}

static void write_result(const Page *page, const RecordedTest *best) {
    const Collection *collection = page->collection;
    if (best->basis == BASIS_SIMULATED)
        html_element(page->html, "h1", "Simulated run");
    else
        html_element(page->html, "h1", "%s%s", format_rate(best->gflops).text, basis_label(best));
    const String kind =
        is_fp64(best) ? (String){"Linpack"} : string_printf("HPL-MxP in %.20s", best->precision);
    const String among =
        collection->tests.count == 1
            ? kind
            : string_printf("%s, the %s of %d tests,", kind.text,
                            collection->tuned ? "tuner's choice" : "best", collection->tests.count);
    html_note(page->html, "%s %s %s%s%s. From %s.", among.text,
              is_resumed(best) ? "finished on" : "on",
              format_count(count_job_ranks(best), "rank").text, *best->start ? ", started " : "",
              best->start, best->record->path);
    write_tiles(page, best);
}

static void write_cautions(FILE *html, const Collection *collection) {
    const RecordedTest *best = collection->best;
    static const char *const bases[] = {
        [BASIS_MODELLED] =
            "These figures are modelled from assumed rates. Nothing was run or measured.",
        [BASIS_PREDICTED] = "These figures are a plan's predictions. Nothing was run.",
        [BASIS_SIMULATED] =
            "A GPU was simulated, so the times say nothing of any hardware's speed, and "
            "no rate is shown.",
    };
    if (bases[best->basis])
        html_caution(html, "%s", bases[best->basis]);
    if (has_status(best, TEST_UNCHECKED))
        html_caution(html, "The answer was not checked.");
    if (!is_fp64(best))
        html_caution(html, "This is an HPL-MxP run in %s, not a Linpack score.", best->precision);
    if (best->injected.count > 0)
        html_caution(html, "A fault was planted in this run.");
    if (is_resumed(best))
        html_caution(html,
                     "This run was resumed from a checkpoint, at step %lld. Its earlier parts may "
                     "have run on other hardware.",
                     (long long)best->resumed_from_step);
    if (best->from_earlier_job)
        html_caution(
            html, "An earlier job ran this test, perhaps on other hardware than this page lists.");
    const String idle = idle_ranks(collection, best);
    if (*idle.text)
        html_caution(html, "%s.", idle.text);
}

static void write_troubles(FILE *html, const Collection *collection) {
    int failed = 0, faulty = 0, unfinished = 0, apart = 0;
    FOR_EACH(test, collection->tests) {
        failed += has_status(test, TEST_FAILED);
        faulty += test->faults.count > 0;
        unfinished += was_cut_short(test);
        apart += has_score(test) && !competes_with_best(collection, test);
    }
    if (failed)
        html_alarm(html, "%s gave a wrong answer.", format_count(failed, "test").text);
    if (faulty)
        html_alarm(html, "Faults were detected in %s.", format_count(faulty, "test").text);
    write_node_alarms(html, collection);
    if (unfinished)
        html_caution(html, "%s did not run to the end.", format_count(unfinished, "test").text);
    if (apart)
        html_caution(html,
                     "The plots leave out %s whose figures are simulated, modelled or predicted.",
                     format_count(apart, "test").text);
    if (find_other_machine(collection))
        html_caution(html, "The records are of different machines.");
}

void write_headline(Page *page) {
    const Collection *collection = page->collection;
    fputs("<section id=headline>\n", page->html);
    if (collection->best) {
        write_result(page, collection->best);
        write_cautions(page->html, collection);
    } else {
        html_element(page->html, "h1", "No score");
        html_note(page->html, "%s, and none with a valid rate.",
                  format_count(collection->tests.count, "test").text);
    }
    write_troubles(page->html, collection);
    html_close_section(page->html);
}

typedef struct {
    FILE *html;
    const Collection *collection;
    bool *shows; // for each dimension
} Table;

static bool went_wrong(const RecordedTest *test) {
    return has_status(test, TEST_FAILED) || test->faults.count > 0;
}

static String score_of(const Collection *collection, const RecordedTest *test) {
    if (!has_score(test))
        return (String){"–"};
    if (shown_speed(test, test->gflops) > 0)
        return string_printf("%s%s", format_rate(test->gflops).text, basis_label(test));
    return competes_with_best(collection, test)
               ? string_printf("%s of the best%s",
                               format_percent(test->gflops / collection->best->gflops).text,
                               basis_label(test))
               : (String){"simulated"};
}

// Each starts with a comma.
static String remarks_on(const Collection *collection, const RecordedTest *test) {
    const int64_t idle = count_idle_ranks(test);
    const String sat_out = string_printf("%s sat out", format_count(idle, "rank").text);
    const bool is_best = test == collection->best && collection->tests.count > 1;
    const char *const remarks[] = {
        test->from_earlier_job ? "in an earlier job" : NULL,
        is_resumed(test) ? "resumed" : NULL,
        idle > 0 ? sat_out.text : NULL,
        test->injected.count > 0 ? "fault planted" : NULL,
        test->faults.count > 0 ? "faults detected" : NULL,
        json_is_false(test->fits) ? "does not fit" : NULL,
        is_best ? collection->tuned ? "chosen" : "best" : NULL,
    };
    String text = {""};
    for (int i = 0; i < COUNT_OF(remarks); i++)
        if (remarks[i])
            string_append(&text, "", ", %s", remarks[i]);
    return text;
}

static void write_row(const Table *table, const RecordedTest *test) {
    FILE *html = table->html;
    const bool best = test == table->collection->best && table->collection->tests.count > 1;
    const double seconds = shown_speed(test, test->seconds);
    fputs(went_wrong(test) ? "<tr class=failed>" : best ? "<tr class=best>" : "<tr>", html);
    html_element(html, "td", "%d", test->number);
    FOR_EACH(dimension, table->collection->dimensions)
        if (table->shows[dimension - table->collection->dimensions.items])
            html_element(html, "td", "%s", dimension_value(dimension, test).text);
    html_element(html, "td", "%s", seconds > 0 ? format_run_time(seconds).text : "–");
    html_element(html, "td", "%s", score_of(table->collection, test).text);
    html_element(html, "td", "%s",
                 isnan(test->residual) ? "–" : format_number(test->residual).text);
    html_element(html, "td class=words", "%s%s%s%s", status_word(test),
                 remarks_on(table->collection, test).text, *test->reason ? ": " : "", test->reason);
}

// Wrong answers come first, then tests with no score, the best, and the rest by score.
static int precedence(const Collection *collection, const RecordedTest *test) {
    return test == collection->best ? 2
           : went_wrong(test)       ? 0
           : !has_score(test)       ? 1
                                    : 3 + (int)test->basis;
}

static int by_interest(const void *a, const void *b, void *context) {
    const Collection *collection = context;
    const RecordedTest *first = &collection->tests.items[*(const int *)a],
                       *second = &collection->tests.items[*(const int *)b];
    const int order = precedence(collection, first) - precedence(collection, second);
    if (order || !has_score(first) || !has_score(second) || first->gflops == second->gflops)
        return order ? order : (int)(first - second);
    return first->gflops > second->gflops ? -1 : 1;
}

static int write_selection(const Table *table) {
    const Collection *collection = table->collection;
    int *order = new_array(collection->tests.count, sizeof *order), troubled = 0;
    for (int i = 0; i < collection->tests.count; i++) {
        order[i] = i;
        troubled += precedence(collection, &collection->tests.items[i]) < 2;
    }
    qsort_r(order, collection->tests.count, sizeof *order, by_interest, (void *)collection);
    const int leaders = (int)smaller(collection->tests.count - troubled, MAX_LEADERS);
    const int others = (int)smaller(troubled, MAX_ROWS - leaders);
    for (int i = 0; i < leaders + others; i++)
        write_row(table, &collection->tests.items[order[i < leaders ? troubled + i : i - leaders]]);
    free(order);
    return leaders + others;
}

void write_tests(Page *page) {
    const Collection *collection = page->collection;
    if (collection->tests.count == 0)
        return;
    Table table = {.html = page->html,
                   .collection = collection,
                   .shows = new_array(collection->dimensions.count, sizeof(bool))};
    html_open_section(page->html, "tests", "Tests", "");
    html_open_table(page->html);
    fputs("<tr><th>Test", page->html);
    for (int i = 0; i < collection->dimensions.count; i++) {
        const Dimension *dimension = &collection->dimensions.items[i];
        table.shows[i] = is_always_shown(dimension) || dimension_varies(dimension, collection);
        if (table.shows[i])
            html_element(page->html, "th", "%s", dimension_title(dimension).text);
    }
    fputs("<th>Time<th>Score<th>Residual<th class=words>Status\n", page->html);
    int shown = 0;
    if (collection->tests.count > MAX_ROWS)
        shown = write_selection(&table);
    else
        while (shown < collection->tests.count)
            write_row(&table, &collection->tests.items[shown++]);
    html_close_table(page->html);
    if (shown < collection->tests.count)
        html_note(page->html,
                  "These are %d of %d tests: the highest scores, then any that went wrong or "
                  "have no score. The record lists the rest.",
                  shown, collection->tests.count);
    html_close_section(page->html);
    free(table.shows);
}
