// The best result, and all that a reader must know before believing it.
#include "dimensions.h"
#include "inventory.h"
#include "nodes.h"
#include "sections.h"

static void write_tile(FILE *html, const char *name, Phrase value) {
    fputs("<div>", html);
    html_fact(html, name, value.text);
    fputs("</div>", html);
}

static void write_tiles(const Page *page, const Test *test) {
    FILE *html = page->html;
    const double rpeak = rpeak_gflops(page->collection, test);
    const bool resumed = saved_is_resumed(test->json);
    fputs("<dl class=tiles>\n", html);
    for (Dimension dimension = DIMENSION_N; dimension <= DIMENSION_GRID; dimension++)
        write_tile(html, dimension_title(dimension), dimension_value(dimension, test));
    if (test->basis != SIMULATED)
        write_tile(html, phrase("Time%s", caveat(test->basis)).text, duration(test->seconds));
    if (rpeak > 0 && has_share_of_rpeak(test))
        write_tile(html, phrase("Of Rpeak, %s", rate(rpeak).text).text,
                   percent(test->gflops / rpeak));
    if (saved_number(test->json, "gpu_share") > 0)
        write_tile(html, resumed ? "GPUs' share, last part" : "GPUs' share",
                   percent(saved_number(test->json, "gpu_share")));
    if (has_status(test, "passed"))
        write_tile(html, "Residual",
                   phrase("%s, passed", rounded(saved_number(test->json, "residual")).text));
    fputs("</dl>\n", html);
}

static void write_result(const Page *page, const Test *best) {
    const Collection *collection = page->collection;
    if (best->basis == SIMULATED)
        html_element(page->html, "h1", "Simulated run");
    else
        html_element(page->html, "h1", "%s%s", rate(best->gflops).text, caveat(best->basis));
    const Phrase kind = is_fp64(best)
                            ? phrase("Linpack")
                            : phrase("HPL-MxP in %.20s", saved_text(best->json, "precision"));
    const Phrase among =
        collection->test_count == 1
            ? kind
            : phrase("%s, the %s of %d tests,", kind.text,
                     collection->tuned ? "tuner's choice" : "best", collection->test_count);
    const char *start = saved_text(best->json, "start");
    html_element(page->html, "p class=note", "%s %s %s%s%s. From %s.", among.text,
                 saved_is_resumed(best->json) ? "finished on" : "on",
                 counted(saved_rank_count(best->record, best->json), "rank").text,
                 *start ? ", started " : "", start, best->record->path);
    write_tiles(page, best);
}

static void write_cautions(FILE *html, const Collection *collection) {
    const Test *best = collection->best;
    static const char *const bases[] = {
        [MODELLED] = "These figures are modelled from assumed rates. Nothing was run or measured.",
        [PREDICTED] = "These figures are a plan's predictions. Nothing was run.",
        [SIMULATED] = "A GPU was simulated, so the times say nothing of any hardware's speed, and "
                      "no rate is shown.",
    };
    const char *tag = "p class=caution";
    if (bases[best->basis])
        html_element(html, tag, "%s", bases[best->basis]);
    if (has_status(best, "unchecked"))
        html_element(html, tag, "The answer was not checked.");
    if (!is_fp64(best))
        html_element(html, tag, "This is an HPL-MxP run in %s, not a Linpack score.",
                     saved_text(best->json, "precision"));
    if (has_any(best, "injected"))
        html_element(html, tag, "A fault was planted in this run.");
    if (saved_is_resumed(best->json))
        html_element(html, tag,
                     "This run was resumed from a checkpoint, at step %.0f. Its earlier parts may "
                     "have run on other hardware.",
                     saved_number(best->json, "resumed_from_step"));
    if (saved_is_from_earlier_job(best->json))
        html_element(
            html, tag,
            "An earlier job ran this test, perhaps on other hardware than this page lists.");
    const String idle = idle_ranks(collection, best);
    if (*idle.text)
        html_element(html, tag, "%s.", idle.text);
}

static void write_troubles(FILE *html, const Collection *collection) {
    int failed = 0, faulty = 0, unfinished = 0, apart = 0;
    for (const Test *test = collection->tests; test < collection->tests + collection->test_count;
         test++) {
        failed += has_status(test, "failed");
        faulty += has_any(test, "faults");
        unfinished += has_no_result(test);
        apart += test->scored && !competes(collection, test);
    }
    if (failed)
        html_element(html, "p class=alarm", "%s gave a wrong answer.",
                     counted(failed, "test").text);
    if (faulty)
        html_element(html, "p class=alarm", "Faults were detected in %s.",
                     counted(faulty, "test").text);
    write_node_alarms(html, collection);
    if (unfinished)
        html_element(html, "p class=caution", "%s did not run to the end.",
                     counted(unfinished, "test").text);
    if (apart)
        html_element(html, "p class=caution",
                     "The plots leave out %s whose figures are simulated, modelled or predicted.",
                     counted(apart, "test").text);
    if (find_other_machine(collection, collection->records))
        html_element(html, "p class=caution", "The records are of different machines.");
}

void write_headline(Page *page) {
    const Collection *collection = page->collection;
    fputs("<section id=headline>\n", page->html);
    if (collection->best) {
        write_result(page, collection->best);
        write_cautions(page->html, collection);
    } else {
        html_element(page->html, "h1", "No score");
        html_element(page->html, "p class=note", "%s, and none with a valid rate.",
                     counted(collection->test_count, "test").text);
    }
    write_troubles(page->html, collection);
    html_close_section(page->html);
}
