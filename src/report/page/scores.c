// The score against whatever was swept, and over repeats.
#include "sections.h"
#include "sweeps.h"

#include <math.h>

enum { LETTERS_ALONG_X = 52, LONGEST_TICK = 16, FEW_DOTS = 40 };

static const char *const CURVE_COLOURS[MAX_CURVES] = {BLUE, AMBER, PURPLE, GREY};

static Phrase score_name(const Collection *collection) {
    return phrase("%s%s", score_unit(collection).name, caveat(collection->best->basis));
}

static double dot_size(int count) {
    return count <= FEW_DOTS ? 0.7 : 0.35;
}

static double x_of(const ScoreSeries *sweep, const Sample *sample) {
    return sweep->dimension == DIMENSION_N ? (double)order_of(sample->best) : sample->place;
}

// As many as fit side by side.
static void name_places(Plot *plot, const ScoreSeries *sweep) {
    int64_t longest = 0;
    for (int i = 0; i < sweep->sample_count; i++)
        longest =
            larger(longest, strlen(dimension_value(sweep->dimension, sweep->samples[i].best).text));
    const int letters =
        (int)smaller(longest, larger(LONGEST_TICK, LETTERS_ALONG_X / sweep->place_count - 1));
    const int stride = (int)divide_up(sweep->place_count, LETTERS_ALONG_X / (letters + 1));
    plot_line(plot, "set xrange [-0.5:%d.5]\nset xtics ()", sweep->place_count - 1);
    for (int i = 0, place = 0; i < sweep->sample_count; i++)
        if (sweep->samples[i].place == place) {
            const Phrase value =
                shortened(dimension_value(sweep->dimension, sweep->samples[i].best).text, letters);
            plot_line(plot, "set xtics add (%s %d)", plot_text(plot, value.text).text, place);
            place += stride;
        }
}

// Defines $curve0, $curve1 and so on.
static void add_curve(Plot *plot, const ScoreSeries *sweep, int curve) {
    const Unit unit = score_unit(plot->page->collection);
    Dot *best = new_array(sweep->sample_count, sizeof *best);
    const Test *member = NULL;
    int count = 0;
    for (const Sample *sample = sweep->samples; sample < sweep->samples + sweep->sample_count;
         sample++) {
        if (sample->curve != curve)
            continue;
        member = sample->best;
        const Dot dot = best[count++] = (Dot){x_of(sweep, sample), member->gflops / unit.gflops};
        if (sweep->curve_count == 1 && sweep->sample_count <= FEW_DOTS && sample->worst != member)
            plot_line(
                plot,
                "set arrow from %.10e,%e to %.10e,%e nohead back linewidth 4 linecolor '#c3d5f3'",
                dot.x, dot.y, dot.x, sample->worst->gflops / unit.gflops);
        if (member == plot->page->collection->best)
            plot_line(plot,
                      "set label '' at %.10e,%e point pointtype 6 pointsize 1.5 linewidth 2 "
                      "linecolor '" GREEN "' front",
                      dot.x, dot.y);
    }
    plot_dots(plot, phrase("curve%d", curve).text, best, count);
    if (member && has_curve_per_order(sweep->dimension))
        plot_legend(plot, CURVE_COLOURS[curve], phrase("N = %lld", order_of(member)).text);
    free(best);
}

static void draw_sweep(Page *page, const ScoreSeries *sweep) {
    const Sample *samples = sweep->samples;
    const Dimension dimension = sweep->dimension;
    double highest = 0;
    for (int i = 0; i < sweep->sample_count; i++)
        highest = fmax(highest, samples[i].best->gflops);
    Plot plot;
    plot_open(&plot, page, HALF_WIDTH, PLOT_HEIGHT,
              phrase("Score against %s", dimension_name(dimension)).text);
    plot_axes(&plot, dimension_title(dimension), score_name(page->collection).text,
              highest / score_unit(page->collection).gflops);
    if (dimension == DIMENSION_N)
        plot_count_along_x(&plot, x_of(sweep, samples),
                           x_of(sweep, &samples[sweep->sample_count - 1]));
    else
        name_places(&plot, sweep);
    for (int curve = 0; curve < sweep->curve_count; curve++)
        add_curve(&plot, sweep, curve);
    // Records have no order, so no line joins them.
    for (int curve = MAX_CURVES - 1; curve >= 0; curve--)
        if (curve < sweep->curve_count)
            plot_line(&plot, "%s $curve%d with %s pointtype 7 pointsize %g linecolor '%s'%s",
                      curve == sweep->curve_count - 1 ? "plot" : "", curve,
                      dimension == DIMENSION_RECORD ? "points" : "linespoints linewidth 2",
                      dot_size(sweep->place_count), CURVE_COLOURS[curve], curve > 0 ? ",\\" : "");
    plot_close(&plot);
}

static int by_settings_then_score(const void *a, const void *b) {
    const Test *first = a, *second = b;
    const int order = compare_settings(first, second);
    return order ? order : compare_numbers(second->gflops, first->gflops);
}

static int by_x(const void *a, const void *b) {
    const Dot *first = a, *second = b;
    return compare_numbers(first->x, second->x);
}

typedef struct {
    // Each repeated test's place among all, and its percentage of the best of its repeats.
    Dot *dots;
    int count;
} Repeats;

static Repeats find_repeats(const Collection *collection) {
    Test *tests = new_array(collection->test_count, sizeof *tests);
    int count = 0;
    for (int i = 0; i < collection->test_count; i++)
        if (competes(collection, &collection->tests[i])) {
            tests[count] = collection->tests[i];
            tests[count++].number = i + 1;
        }
    qsort(tests, count, sizeof *tests, by_settings_then_score);
    Repeats repeats = {.dots = new_array(count, sizeof(Dot))};
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_settings(&tests[first], &tests[end]) == 0)
            end++;
        for (int i = first; i < end && end - first > 1; i++)
            repeats.dots[repeats.count++] =
                (Dot){tests[i].number, 100 * tests[i].gflops / tests[first].gflops};
    }
    qsort(repeats.dots, repeats.count, sizeof(Dot), by_x);
    free(tests);
    return repeats;
}

static void draw_repeats(Page *page, Repeats repeats) {
    Plot plot;
    plot_open(&plot, page, HALF_WIDTH, PLOT_HEIGHT, "Score against repeats of the same settings");
    plot_axes(&plot, page->collection->record_count > 1 ? "Test, through all records" : "Test",
              phrase("%% of the best repeat%s", caveat(page->collection->best->basis)).text, 100);
    plot_count_along_x(&plot, repeats.dots[0].x, repeats.dots[repeats.count - 1].x);
    plot_dots(&plot, "repeats", repeats.dots, repeats.count);
    plot_line(&plot, "plot $repeats with points pointtype 7 pointsize %g linecolor '" BLUE "'",
              dot_size(repeats.count));
    plot_close(&plot);
}

static void write_notes(const Page *page, bool swept) {
    const Collection *collection = page->collection;
    int other_machines = 0, other_jobs = 0;
    for (const Test *test = collection->tests; test < collection->tests + collection->test_count;
         test++) {
        other_machines += competes(collection, test) && test->of_other_machine;
        other_jobs += competes(collection, test) && !saved_ran_here(test->json);
    }
    if (swept)
        html_element(page->html, "p class=note",
                     "A dot is the highest score at its value, and a pale bar reaches down to "
                     "the lowest. The ring marks %s, which the sections below describe.",
                     test_name(collection->best).text);
    if (other_machines)
        html_element(page->html, "p class=note",
                     "The curves are of the best test's machine, and leave out %s of others.",
                     counted(other_machines, "test").text);
    if (other_jobs)
        html_element(page->html, "p class=caution",
                     "Earlier jobs ran all or part of %s, so a difference may be one of hardware.",
                     counted(other_jobs, "test").text);
}

void write_scores(Page *page) {
    const Collection *collection = page->collection;
    if (!collection->best)
        return;
    // A variant only names a test, so it gets no plot.
    ScoreSeries sweeps[DIMENSION_VARIANT];
    bool swept = false;
    for (Dimension dimension = 0; dimension < DIMENSION_VARIANT; dimension++) {
        sweeps[dimension] = sweep_along(dimension, collection);
        swept |= sweeps[dimension].curve_count > 0;
    }
    const Repeats repeats = find_repeats(collection);
    if (swept || repeats.count > 0) {
        html_open_section(page->html, "scores", "Scores", caveat(collection->best->basis));
        fputs("<div class=plots>\n", page->html);
        for (Dimension dimension = 0; dimension < DIMENSION_VARIANT; dimension++)
            if (sweeps[dimension].curve_count > 0)
                draw_sweep(page, &sweeps[dimension]);
        if (repeats.count > 0)
            draw_repeats(page, repeats);
        fputs("</div>\n", page->html);
        write_notes(page, swept);
        html_close_section(page->html);
    }
    for (Dimension dimension = 0; dimension < DIMENSION_VARIANT; dimension++)
        free(sweeps[dimension].samples);
    free(repeats.dots);
}
