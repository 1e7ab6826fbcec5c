// The rate and the split as the factorisation goes on.
#include "sections.h"

#include <math.h>

typedef struct {
    Dot *dots;
    int count;
    double highest;
} StepSeries;

static StepSeries series_of(const json_t *steps, const char *key, double scale) {
    StepSeries series = {.dots = new_array(json_array_size(steps), sizeof(Dot))};
    size_t index;
    const json_t *step;
    json_array_foreach(steps, index, step) {
        if (!json_is_number(json_object_get(step, key)))
            continue;
        series.dots[series.count++] =
            (Dot){saved_number(step, "step"), scale * saved_number(step, key)};
        series.highest = fmax(series.highest, scale * saved_number(step, key));
    }
    return series;
}

// `overall` is drawn as a level line.
static void draw_series(Page *page, int width, const char *caption, const char *y_name,
                        StepSeries series, double overall) {
    Plot plot;
    plot_open(&plot, page, width, PLOT_HEIGHT, caption);
    plot_axes(&plot, "Step", y_name, fmax(series.highest, overall));
    plot_count_along_x(&plot, 0, series.dots[series.count - 1].x);
    plot_dots(&plot, "steps", series.dots, series.count);
    plot_level(&plot, overall);
    plot_line(&plot,
              "plot $steps with linespoints linewidth 2 pointtype 7 pointsize 0.3 linecolor '" BLUE
              "'");
    plot_close(&plot);
}

void write_steps(Page *page) {
    const Test *test = page->collection->best;
    if (!test)
        return;
    const json_t *steps = json_object_get(test->json, "steps");
    const Unit unit = rate_unit(test->gflops);
    const StepSeries rates = series_of(steps, "gflops", 1 / unit.gflops);
    StepSeries splits = series_of(steps, "gpu_share", 100);
    const bool has_rates = rates.highest > 0 && test->basis != SIMULATED,
               has_splits = splits.highest > 0;
    if (has_rates || has_splits) {
        const int width = has_rates && has_splits ? HALF_WIDTH : FULL_WIDTH;
        html_open_section(page->html, "steps", "Step by step", caveat(test->basis));
        fputs("<div class=plots>\n", page->html);
        if (has_rates)
            draw_series(page, width, "Rate by step; the dashed line is the score",
                        phrase("%s%s", unit.name, caveat(test->basis)).text, rates,
                        test->gflops / unit.gflops);
        splits.highest = 100;
        if (has_splits)
            draw_series(page, width, "Split by step; the dashed line is that of all these steps",
                        "GPUs' share, %", splits, 100 * saved_number(test->json, "gpu_share"));
        fputs("</div>\n", page->html);
        write_scope(page, "The steps", test);
        html_close_section(page->html);
    }
    free(rates.dots);
    free(splits.dots);
}
