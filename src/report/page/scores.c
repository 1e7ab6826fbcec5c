// The score against whatever was swept, and over repeats.
#include "sections.h"

#include <math.h>

enum { LETTERS_ALONG_X = 52, LONGEST_TICK = 16, FEW_DOTS = 40 };

static const char *const CURVE_COLOURS[MAX_CURVES] = {BLUE, AMBER, PURPLE, GREY};

// Simulated scores are no speeds, so they are shown as shares of the best.
static RateUnit score_unit(const Collection *collection) {
    const RecordedTest *best = collection->best;
    return shown_speed(best, best->gflops) > 0 ? rate_unit(best->gflops)
                                               : (RateUnit){"% of the best", best->gflops / 100};
}

static String score_name(const Collection *collection) {
    return string_printf("%s%s", score_unit(collection).name, basis_label(collection->best));
}

static double dot_size(int count) {
    return count <= FEW_DOTS ? 0.7 : 0.35;
}

static double x_of(const ScoreSeries *sweep, const ScoreSample *sample) {
    return sweep->dimension->kind == DIMENSION_N ? (double)sample->best->n : sample->place;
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
            const String value = shorten_text(
                dimension_value(sweep->dimension, sweep->samples[i].best).text, letters);
            plot_line(plot, "set xtics add (%s %d)", plot_text(plot, value.text).text, place);
            place += stride;
        }
}

// Defines $curve0, $curve1 and so on.
static void add_curve(Plot *plot, const ScoreSeries *sweep, int curve) {
    const RateUnit unit = score_unit(plot->page->collection);
    Dot *best = new_array(sweep->sample_count, sizeof *best);
    const RecordedTest *member = NULL;
    int count = 0;
    for (const ScoreSample *sample = sweep->samples; sample < sweep->samples + sweep->sample_count;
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
    plot_dots(plot, string_printf("curve%d", curve).text, best, count);
    if (member && has_curve_per_order(sweep->dimension))
        plot_legend(plot, CURVE_COLOURS[curve],
                    string_printf("N = %lld", (long long)member->n).text);
    free(best);
}

static void draw_sweep(Page *page, const ScoreSeries *sweep) {
    const ScoreSample *samples = sweep->samples;
    const Dimension *dimension = sweep->dimension;
    double highest = 0;
    for (int i = 0; i < sweep->sample_count; i++)
        highest = fmax(highest, samples[i].best->gflops);
    Plot plot;
    plot_open(&plot, page, HALF_WIDTH, PLOT_HEIGHT,
              string_printf("Score against %s", dimension->name).text);
    plot_axes(&plot, dimension_title(dimension).text, score_name(page->collection).text,
              highest / score_unit(page->collection).gflops);
    if (dimension->kind == DIMENSION_N)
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
                      dimension->kind == DIMENSION_RECORD ? "points" : "linespoints linewidth 2",
                      dot_size(sweep->place_count), CURVE_COLOURS[curve], curve > 0 ? ",\\" : "");
    plot_close(&plot);
}

static int by_settings_then_score(const void *a, const void *b, void *collection) {
    const RecordedTest *first = *(const RecordedTest *const *)a,
                       *second = *(const RecordedTest *const *)b;
    const int order = compare_settings(collection, first, second);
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
    const RecordedTest **tests = new_array(collection->tests.count, sizeof(RecordedTest *));
    int count = 0;
    FOR_EACH(test, collection->tests)
        if (competes_with_best(collection, test))
            tests[count++] = test;
    qsort_r(tests, count, sizeof(RecordedTest *), by_settings_then_score, (void *)collection);
    Repeats repeats = {.dots = new_array(count, sizeof(Dot))};
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_settings(collection, tests[first], tests[end]) == 0)
            end++;
        for (int i = first; i < end && end - first > 1; i++)
            repeats.dots[repeats.count++] = (Dot){(double)(tests[i] - collection->tests.items + 1),
                                                  100 * tests[i]->gflops / tests[first]->gflops};
    }
    qsort(repeats.dots, repeats.count, sizeof(Dot), by_x);
    free(tests);
    return repeats;
}

static void draw_repeats(Page *page, Repeats repeats) {
    Plot plot;
    plot_open(&plot, page, HALF_WIDTH, PLOT_HEIGHT, "Score against repeats of the same settings");
    plot_axes(&plot, page->collection->records.count > 1 ? "Test, through all records" : "Test",
              string_printf("%% of the best repeat%s", basis_label(page->collection->best)).text,
              100);
    plot_count_along_x(&plot, repeats.dots[0].x, repeats.dots[repeats.count - 1].x);
    plot_dots(&plot, "repeats", repeats.dots, repeats.count);
    plot_line(&plot, "plot $repeats with points pointtype 7 pointsize %g linecolor '" BLUE "'",
              dot_size(repeats.count));
    plot_close(&plot);
}

static void write_notes(const Page *page, bool swept) {
    const Collection *collection = page->collection;
    int other_machines = 0, other_jobs = 0;
    FOR_EACH(test, collection->tests) {
        other_machines +=
            competes_with_best(collection, test) && is_of_other_machine(collection, test);
        other_jobs += competes_with_best(collection, test) && !ran_in_this_job(test);
    }
    if (swept)
        html_note(page->html,
                  "A dot is the highest score at its value, and a pale bar reaches down to "
                  "the lowest. The ring marks %s, which the sections below describe.",
                  test_name(collection->best).text);
    if (other_machines)
        html_note(page->html,
                  "The curves are of the best test's machine, and leave out %s of others.",
                  format_count(other_machines, "test").text);
    if (other_jobs)
        html_caution(page->html,
                     "Earlier jobs ran all or part of %s, so a difference may be one of hardware.",
                     format_count(other_jobs, "test").text);
}

void write_scores(Page *page) {
    const Collection *collection = page->collection;
    if (!collection->best)
        return;
    // The last dimension is the variant, which only names a test and gets no plot.
    const int count = collection->dimensions.count - 1;
    ScoreSeries *sweeps = new_array(count, sizeof *sweeps);
    bool swept = false;
    for (int i = 0; i < count; i++) {
        sweeps[i] = sweep_along(&collection->dimensions.items[i], collection);
        swept |= sweeps[i].curve_count > 0;
    }
    const Repeats repeats = find_repeats(collection);
    if (swept || repeats.count > 0) {
        html_open_section(page->html, "scores", "Scores", basis_label(collection->best));
        fputs("<div class=plots>\n", page->html);
        for (int i = 0; i < count; i++)
            if (sweeps[i].curve_count > 0)
                draw_sweep(page, &sweeps[i]);
        if (repeats.count > 0)
            draw_repeats(page, repeats);
        fputs("</div>\n", page->html);
        write_notes(page, swept);
        html_close_section(page->html);
    }
    for (int i = 0; i < count; i++)
        free(sweeps[i].samples);
    free(sweeps);
    free(repeats.dots);
}
