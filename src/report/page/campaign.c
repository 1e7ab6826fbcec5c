// What became of a campaign's faults, by format and by the part of the number that was hit.
#include "record/campaign.h"
#include "sections.h"

static const struct {
    const char *label, *colour;
} FATES[FATE_COUNT] = {{"harmless", GREY},
                       {"absorbed by refinement", GREEN},
                       {"caught by the guard", BLUE},
                       {"caught only by the residual", AMBER},
                       {"silent wrong answer", RED}};

typedef struct {
    Phrase name;
    double counts[FATE_COUNT], trials;
} Row;

static Row row_of(const Collection *collection, Format precision, Bits bits) {
    Row row = {phrase("%s %s", format_name(precision), bits_name(bits)), {0}, 0};
    size_t index;
    const json_t *cell;
    for (const SavedRecord *record = collection->records;
         record < collection->records + collection->record_count; record++)
        json_array_foreach(json_object_get(json_object_get(record->root, "campaign"), "cells"),
                           index, cell) {
            if (!saved_text_is(cell, "precision", format_name(precision)) ||
                !saved_text_is(cell, "bits", bits_name(bits)))
                continue;
            for (Count fate = 0; fate < FATE_COUNT; fate++) {
                const double count = fmin(
                    fmax(saved_number(json_object_get(cell, "counts"), count_name(fate)), 0), 1e12);
                row.counts[fate] += count;
                row.trials += count;
            }
        }
    return row;
}

static void draw_fates(Page *page, const Row *rows, int count) {
    enum { ROW_HEIGHT = 22, AXIS_HEIGHT = 70 };
    Plot plot;
    plot_open(&plot, page, FULL_WIDTH, count * ROW_HEIGHT + AXIS_HEIGHT,
              "The fate of each flipped bit");
    plot_line(&plot, "set xrange [0:100]\nset yrange [%d.5:-0.5]\nset ytics ()\nset xlabel %s",
              count - 1, plot_text(&plot, "Share of the faults, %").text);
    plot_line(&plot, "set lmargin 18");
    for (int i = 0; i < count; i++) {
        plot_line(&plot, "set ytics add (%s %d)", plot_text(&plot, rows[i].name.text).text, i);
        double left = 0;
        for (Count fate = 0; fate < FATE_COUNT; fate++) {
            const double right = left + 100 * rows[i].counts[fate] / rows[i].trials;
            if (right > left)
                plot_line(&plot,
                          "set object rectangle from %f,%f to %f,%f front fillcolor '%s' fillstyle "
                          "solid noborder",
                          left, i - 0.35, right, i + 0.35, FATES[fate].colour);
            left = right;
        }
    }
    for (Count fate = 0; fate < FATE_COUNT; fate++)
        plot_legend(&plot, FATES[fate].colour, FATES[fate].label);
    plot_line(&plot, "plot -1 notitle");
    plot_close(&plot);
}

void write_campaign(Page *page) {
    Row rows[PRECISION_COUNT * BITS_COUNT];
    int count = 0;
    double trials = 0, caught = 0;
    for (int index = 0; index < COUNT_OF(rows); index++) {
        rows[count] =
            row_of(page->collection, (Format)(index / BITS_COUNT), (Bits)(index % BITS_COUNT));
        trials += rows[count].trials;
        caught += rows[count].counts[FATE_GUARD];
        count += rows[count].trials > 0;
    }
    if (count == 0)
        return;
    const Confidence interval = confidence_of(caught, trials);
    html_open_section(page->html, "campaign", "Planted faults", "");
    fputs("<div class=plots>\n", page->html);
    draw_fates(page, rows, count);
    fputs("</div>\n", page->html);
    html_element(page->html, "p class=note",
                 "The guard caught %s of %.0f faults (95%% interval: %s to %s). The other sections "
                 "describe the runs without a fault.",
                 percent(caught / trials).text, trials, percent(interval.least).text,
                 percent(interval.most).text);
    html_close_section(page->html);
}
