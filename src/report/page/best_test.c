// The sections on the best test alone: its losses, refinement, steps and energy.
#include "sections.h"

#include <math.h>

// The bars from the peak down to the score.
typedef struct {
    Bar *bars;
    int count;
    double level;       // the share that is left
    double from_gflops; // 0 if no rate may be shown
} Waterfall;

static String amount(const Waterfall *fall, const char *sign, double share) {
    if (fall->from_gflops <= 0)
        return string_printf("%s%.1f%%", sign, 100 * share);
    const RateUnit unit = rate_unit(fall->from_gflops);
    const int decimals = fall->from_gflops / unit.gflops < 1000 ? 1 : 0;
    return string_printf("%s%.1f%% · %.*f %s", sign, 100 * share, decimals,
                         share * fall->from_gflops / unit.gflops, unit.name);
}

static void add_total(Waterfall *fall, const char *label, double share, const char *colour) {
    fall->bars[fall->count++] =
        (Bar){string_printf("%s", label), amount(fall, "", share), 0, share, colour};
}

static void add_loss(Waterfall *fall, const char *label, double share, const char *colour) {
    const double before = fall->level;
    fall->level -= share;
    if (fabs(share) >= NEGLIGIBLE_SHARE)
        fall->bars[fall->count++] =
            (Bar){shorten_text(label, 60), amount(fall, share > 0 ? "−" : "+", fabs(share)),
                  fall->level, before, share > 0 ? colour : GREEN};
}

static void draw_chain(Page *page, const RecordedLosses *losses) {
    enum { OTHER_BARS = 3 };
    const char *advised = losses->advice.loss;
    Waterfall fall = {.bars = new_array(losses->parts.count + OTHER_BARS, sizeof(Bar)),
                      .level = 1,
                      .from_gflops = losses->from_gflops};
    add_total(&fall, same_string(losses->from, "rpeak") ? "Rpeak" : "Measured rates", 1, GREY);
    FOR_EACH(loss, losses->parts)
        add_loss(&fall, loss->label, loss->share, same_string(loss->name, advised) ? RED : AMBER);
    add_loss(&fall, "Unaccounted for", losses->unaccounted_share, GREY);
    add_total(&fall, "Score", losses->score_share, BLUE);
    draw_bars(page,
              *advised ? "From the peak to the score; red is the largest loss that you can change"
                       : "From the peak to the score",
              fall.bars, fall.count);
    free(fall.bars);
}

static void write_rpeak(FILE *html, const RecordedRpeak *rpeak) {
    html_note(html, "The run's Rpeak, %s, was %s.", format_rate(rpeak->gflops).text, rpeak->source);
    FOR_EACH(line, rpeak->derivation)
        html_element(html, "div class=note", "%s", *line);
}

void write_losses(Page *page) {
    const RecordedTest *test = page->collection->best;
    if (!test || !test->losses.exists)
        return;
    html_open_section(page->html, "losses", "Where the peak went", basis_label(test));
    draw_chain(page, &test->losses);
    const RecordedLoss *advised = advised_loss(&test->losses);
    if (advised)
        html_element(page->html, "p class=advice", "To change first: %s: %s", advised->label,
                     test->losses.advice.text);
    if (shown_speed(test, test->rpeak.gflops) != 0)
        write_rpeak(page->html, &test->rpeak);
    write_scope(page, "The losses", test);
    html_close_section(page->html);
}

// On a logarithmic scale, under a level line at the threshold.
static void draw_residuals(Page *page, const RecordedRefinement *refinement) {
    const int count = refinement->residuals.count;
    const double threshold = fmin(fmax(refinement->threshold, 1e-30), 1e30);
    Dot *dots = new_array(count, sizeof *dots);
    double least = threshold, most = threshold;
    for (int i = 0; i < count; i++) {
        dots[i] = (Dot){i, fmin(fmax(refinement->residuals.items[i], 1e-30), 1e30)};
        least = fmin(least, dots[i].y);
        most = fmax(most, dots[i].y);
    }
    Plot plot;
    plot_open(&plot, page, FULL_WIDTH, PLOT_HEIGHT,
              "Residual by iteration; the dashed line is the threshold");
    plot_axes(&plot, "Iteration", "Scaled residual", most);
    plot_line(&plot, "set logscale y\nset yrange [%e:%e]\nset format y '%%.0e'\nset ytics %e",
              least / 10, most * 10, pow(10, ceil(log10(100 * most / least) / 6)));
    plot_count_along_x(&plot, 0, count - 1);
    plot_dots(&plot, "residuals", dots, count);
    plot_level(&plot, threshold);
    plot_line(&plot, "plot $residuals with linespoints linewidth 2 pointtype 7 pointsize 0.6 "
                     "linecolor '" BLUE "'");
    plot_close(&plot);
    free(dots);
}

void write_refinement(Page *page) {
    const RecordedTest *test = page->collection->best;
    if (!test || !test->refinement.exists)
        return;
    const RecordedRefinement *refinement = &test->refinement;
    html_open_section(page->html, "refinement", "Refinement", basis_label(test));
    fputs("<dl>\n", page->html);
    if (shown_speed(test, refinement->lu_seconds) != 0)
        html_fact(page->html, "The LU alone", "%s, in %s", format_rate(refinement->lu_gflops).text,
                  format_run_time(refinement->lu_seconds).text);
    html_fact(page->html, "GMRES", "%s", format_count(test->iterations, "iteration").text);
    FOR_EACH(check, refinement->factor_checks)
        html_fact(page->html, check == refinement->factor_checks.items ? "Factors" : "",
                  "One solve leaves %.2e of %.40s, where the format allows %.2e", check->left,
                  check->of, check->limit);
    fputs("</dl>\n<div class=plots>\n", page->html);
    if (refinement->residuals.count > 0)
        draw_residuals(page, refinement);
    fputs("</div>\n", page->html);
    html_close_section(page->html);
}

typedef struct {
    Dot *dots;
    int count;
    double highest;
} StepSeries;

// A step without a value gets no dot.
static void add_step(StepSeries *series, int64_t step, double value) {
    if (isnan(value))
        return;
    series->dots[series->count++] = (Dot){(double)step, value};
    series->highest = fmax(series->highest, value);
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
    const RecordedTest *test = page->collection->best;
    if (!test)
        return;
    const RateUnit unit = rate_unit(test->gflops);
    StepSeries rates = {.dots = new_array(test->steps.count, sizeof(Dot))};
    StepSeries splits = {.dots = new_array(test->steps.count, sizeof(Dot))};
    FOR_EACH(steps, test->steps) {
        add_step(&rates, steps->step, 1 / unit.gflops * steps->gflops);
        add_step(&splits, steps->step, 100 * steps->gpu_share);
    }
    const bool has_rates = rates.highest > 0, has_splits = splits.highest > 0;
    if (has_rates || has_splits) {
        const int width = has_rates && has_splits ? HALF_WIDTH : FULL_WIDTH;
        html_open_section(page->html, "steps", "Step by step", basis_label(test));
        fputs("<div class=plots>\n", page->html);
        if (has_rates)
            draw_series(page, width, "Rate by step; the dashed line is the score",
                        string_printf("%s%s", unit.name, basis_label(test)).text, rates,
                        test->gflops / unit.gflops);
        splits.highest = 100;
        if (has_splits)
            draw_series(page, width, "Split by step; the dashed line is that of all these steps",
                        "GPUs' share, %", splits, 100 * test->gpu_share);
        fputs("</div>\n", page->html);
        write_scope(page, "The steps", test);
        html_close_section(page->html);
    }
    free(rates.dots);
    free(splits.dots);
}

static void write_meter(FILE *html, const Collection *collection) {
    const RecordedTest *metered = collection->metered;
    if (!metered) {
        html_fact(html, "Meter", "%s", ask_for_metered_run(collection).text);
        return;
    }
    const double watts = collection->options.power_watts;
    String text = string_printf("%s W as given, %s GF/s per watt", format_number(watts).text,
                                format_number(metered->gflops / watts).text);
    if (collection->tests.count > 1)
        string_append(&text, ", ", "in %s, which scored %s%s", test_name(metered).text,
                      format_rate(metered->gflops).text,
                      metered == collection->best ? "" : " and is not the best");
    html_fact(html, "Meter", "%s", text.text);
}

static void write_counters(FILE *html, const RecordedEnergy *energy) {
    const double joules = energy->joules;
    if (joules > 0) {
        if (joules < 1e6)
            html_fact(html, "Energy", "%s J", format_number(joules).text);
        else
            html_fact(html, "Energy", "%s kWh", format_number(joules / 3.6e6).text);
        String power = string_printf("%s W", format_number(energy->watts).text);
        if (energy->gflops_per_watt > 0)
            string_append(&power, ", ", "%s GF/s per watt",
                          format_number(energy->gflops_per_watt).text);
        html_fact(html, "Mean power", "%s", power.text);
        html_fact(html, "Covers", "%s", energy->covers);
    }
    if (*energy->unreadable)
        html_fact(html, "Unreadable", "%s", energy->unreadable);
    else if (joules <= 0)
        html_fact(html, "Counters", "no reading");
}

static void write_gpu_health(FILE *html, const GpuHealth *gpus) {
    if (gpus->mean_mhz > 0)
        html_fact(html, "GPU clocks", "%.0f MHz on average, %.0f MHz at the least", gpus->mean_mhz,
                  gpus->least_mhz);
    if (gpus->most_celsius > 0)
        html_fact(html, "Hottest GPU", "%.0f °C", gpus->most_celsius);
    FOR_EACH(reason, gpus->throttle_reasons)
        html_fact(html, reason == gpus->throttle_reasons.items ? "Throttled by" : "", "%s",
                  *reason);
}

void write_energy(Page *page) {
    const RecordedTest *test = page->collection->best;
    if (!test || test->basis != BASIS_MEASURED)
        return;
    const RecordedEnergy *energy = &test->energy;
    const double metered = page->collection->options.power_watts;
    if (!energy->exists && metered <= 0)
        return;
    html_open_section(page->html, "energy", "Energy", "");
    fputs("<dl>\n", page->html);
    if (metered > 0)
        write_meter(page->html, page->collection);
    write_counters(page->html, energy);
    write_gpu_health(page->html, &energy->gpus);
    fputs("</dl>\n", page->html);
    if (energy->exists)
        write_scope(page, "The counters", test);
    html_close_section(page->html);
}
