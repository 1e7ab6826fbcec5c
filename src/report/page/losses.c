// The chain from the peak to the score, as a waterfall.
#include "sections.h"

#include <math.h>

// A share that would be printed as 0.0%.
static const double NEGLIGIBLE = 0.0005;

typedef struct {
    Bar *bars;
    int count;
    double level;       // the share that is left
    double from_gflops; // 0 if no rate may be shown
} Waterfall;

static Phrase amount(const Waterfall *fall, const char *sign, double share) {
    if (fall->from_gflops <= 0)
        return phrase("%s%.1f%%", sign, 100 * share);
    const Unit unit = rate_unit(fall->from_gflops);
    const int decimals = fall->from_gflops / unit.gflops < 1000 ? 1 : 0;
    return phrase("%s%.1f%% · %.*f %s", sign, 100 * share, decimals,
                  share * fall->from_gflops / unit.gflops, unit.name);
}

static void add_total(Waterfall *fall, const char *label, double share, const char *colour) {
    fall->bars[fall->count++] =
        (Bar){phrase("%s", label), amount(fall, "", share), 0, share, colour};
}

static void add_loss(Waterfall *fall, const char *label, double share, const char *colour) {
    const double before = fall->level;
    fall->level -= share;
    if (fabs(share) >= NEGLIGIBLE)
        fall->bars[fall->count++] =
            (Bar){shortened(label, 60), amount(fall, share > 0 ? "−" : "+", fabs(share)),
                  fall->level, before, share > 0 ? colour : GREEN};
}

static void draw_chain(Page *page, const Test *test, const json_t *losses) {
    enum { OTHER_BARS = 3 };
    const json_t *parts = json_object_get(losses, "parts");
    const char *advised = saved_text(json_object_get(losses, "advice"), "loss");
    Waterfall fall = {.bars = new_array((int64_t)json_array_size(parts) + OTHER_BARS, sizeof(Bar)),
                      .level = 1,
                      .from_gflops =
                          test->basis == SIMULATED ? 0 : saved_number(losses, "from_gflops")};
    add_total(&fall, saved_text_is(losses, "from", "rpeak") ? "Rpeak" : "Measured rates", 1, GREY);
    size_t index;
    const json_t *part;
    json_array_foreach(parts, index, part) {
        add_loss(&fall, saved_text(part, "label"), saved_number(part, "share"),
                 saved_text_is(part, "name", advised) ? RED : AMBER);
    }
    add_loss(&fall, "Unaccounted for", saved_number(losses, "unaccounted_share"), GREY);
    add_total(&fall, "Score", saved_number(losses, "score_share"), BLUE);
    draw_bars(page,
              *advised ? "From the peak to the score; red is the largest loss that you can change"
                       : "From the peak to the score",
              fall.bars, fall.count);
    free(fall.bars);
}

static void write_advice(const Page *page, const json_t *losses) {
    const json_t *advice = json_object_get(losses, "advice"), *part;
    size_t index;
    json_array_foreach(json_object_get(losses, "parts"), index, part) {
        if (saved_text_is(part, "name", saved_text(advice, "loss"))) {
            html_element(page->html, "p class=advice", "To change first: %s: %s",
                         saved_text(part, "label"), saved_text(advice, "text"));
            return;
        }
    }
}

static void write_rpeak(const Page *page, const json_t *rpeak) {
    html_element(page->html, "p class=note", "The run's Rpeak, %s, was %s.",
                 rate(saved_number(rpeak, "gflops")).text, saved_text(rpeak, "source"));
    size_t index;
    const json_t *line;
    json_array_foreach(json_object_get(rpeak, "derivation"), index, line) {
        html_element(page->html, "div class=note", "%s", json_string_value(line));
    }
}

void write_losses(Page *page) {
    const Test *test = page->collection->best;
    const json_t *losses = test ? json_object_get(test->json, "losses") : NULL;
    if (!json_is_object(losses))
        return;
    const json_t *rpeak = json_object_get(test->json, "rpeak");
    html_open_section(page->html, "losses", "Where the peak went", caveat(test->basis));
    draw_chain(page, test, losses);
    write_advice(page, losses);
    if (json_is_object(rpeak) && test->basis != SIMULATED)
        write_rpeak(page, rpeak);
    write_scope(page, "The losses", test);
    html_close_section(page->html);
}
