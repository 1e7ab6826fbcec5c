// The plots of the latest survey: its nodes' rates and its links, with the limits marked.
#include "sections.h"

#include <math.h>

// Up to so many points get a row each, with their names.
enum { MOST_ROWS = 16, ROW_HEIGHT = 19, LONGEST_LABEL = 24, BINS = 48 };

typedef struct {
    int place;                // in the record's list, from 1
    const char *host, *other; // the other end of a link, or ""
    double value;
    NodeVerdict verdict; // which gives its colour
} Point;

typedef struct {
    double value;
    const char *colour;
    String legend;
} Limit;

// One figure of each node or link.
typedef struct {
    const char *caption, *x_name, *fault_name;
    String unit;
    LIST_OF(Point) points;
    LIST_OF(Limit) limits;
} Series;

static const NodeVerdict COLOURED[] = {NODE_SOUND, NODE_NOT_JUDGED, NODE_SLOW};

static bool has_colour_of(const Point *point, NodeVerdict verdict) {
    return is_at_fault(verdict) ? is_at_fault(point->verdict) : point->verdict == verdict;
}

static void add_limit(Page *page, Series *series, Limit limit) {
    if (limit.value > 0)
        APPEND(&page->memory, series->limits, limit);
}

typedef struct {
    double lowest, highest;
} Span;

static Span span_of(const Series *series) {
    Span span = {INFINITY, 0};
    FOR_EACH(point, series->points)
        span = (Span){fmin(span.lowest, point->value), fmax(span.highest, point->value)};
    FOR_EACH(limit, series->limits)
        span = (Span){fmin(span.lowest, limit->value), fmax(span.highest, limit->value)};
    return span;
}

// Sets the axis that the values lie along, marks the limits on it, and writes the legend.
static void plot_values(Plot *plot, const Series *series, char axis) {
    const Span span = span_of(series);
    plot_range(plot, axis, span.lowest, span.highest);
    plot_line(plot, "set %clabel %s offset 0,%g textcolor '" INK "'", axis,
              plot_text(plot, series->unit.text).text, axis == 'x' ? 0.4 : 0);
    FOR_EACH(limit, series->limits) {
        const double at = limit->value;
        const String ends = axis == 'x'
                                ? string_printf("first %e, graph 0 to first %e, graph 1", at, at)
                                : string_printf("graph 0, first %e to graph 1, first %e", at, at);
        plot_line(plot, "set arrow from %s nohead front dashtype 2 linecolor '%s'", ends.text,
                  limit->colour);
    }
}

// A legend comes after its plot, so that plots side by side stay level.
static void close_with_legend(Plot *plot, const Series *series) {
    FILE *html = plot->page->html;
    plot_draw(plot);
    for (int i = 1; i < COUNT_OF(COLOURED); i++) {
        bool is_used = false;
        FOR_EACH(point, series->points)
            is_used |= has_colour_of(point, COLOURED[i]);
        if (is_used)
            plot_legend(plot, verdict_colour(COLOURED[i]),
                        is_at_fault(COLOURED[i]) ? series->fault_name : verdict_name(COLOURED[i]));
    }
    FOR_EACH(limit, series->limits)
        html_element(
            html,
            string_printf("span class='legend limit' style='--colour:%s'", limit->colour).text,
            "%s", limit->legend.text);
    plot_close(plot);
}

static int lowest_first(const void *a, const void *b) {
    const Point *first = a, *second = b;
    const int order = compare_numbers(first->value, second->value);
    return order ? order : first->place - second->place;
}

static String label_of(const Point *point) {
    if (!*point->other)
        return shorten_text(point->host, LONGEST_LABEL);
    return string_printf("%s – %s", shorten_text(point->host, LONGEST_LABEL / 2 - 1).text,
                         shorten_text(point->other, LONGEST_LABEL / 2 - 1).text);
}

// A row for each of the lowest points.
static void draw_rows(Page *page, Series series) {
    qsort(series.points.items, series.points.count, sizeof(Point), lowest_first);
    const int rows = (int)smaller(series.points.count, MOST_ROWS);
    String caption = string_printf("%s", series.caption);
    if (rows < series.points.count)
        string_append(&caption, ": ", "the lowest %d of %d", rows, series.points.count);
    Plot *plot = plot_open(page, HALF_WIDTH, ROW_HEIGHT * rows + 70, caption.text);
    plot_values(plot, &series, 'x');
    plot_line(plot, "set yrange [%d.6:-0.6]\nset ytics 1 format ''", rows - 1);
    int longest = 0;
    for (int row = 0; row < rows; row++) {
        const Point *point = &series.points.items[row];
        const String label = label_of(point);
        longest = (int)larger(longest, smaller((int64_t)strlen(label.text), LONGEST_LABEL));
        plot_line(plot, "set label %s at graph -0.02, first %d right textcolor '" INK "'",
                  plot_text(plot, label.text).text, row);
        plot_line(plot, "set label at %e, %d point pointtype 7 pointsize 0.9 linecolor '%s' front",
                  point->value, row, verdict_colour(point->verdict));
    }
    plot_line(plot, "set lmargin %d\nplot -1", longest + 2);
    close_with_legend(plot, &series);
}

// In the record's order, where a rack or a switch that is at fault shows as a run of neighbours.
static void draw_in_order(Page *page, Series series) {
    const int count = series.points.count;
    Plot *plot = plot_open(page, HALF_WIDTH, PLOT_HEIGHT, series.caption);
    plot_axes(plot, series.x_name, "", 0);
    plot_values(plot, &series, 'y');
    plot_count_along_x(plot, 1, series.points.items[count - 1].place);
    String command = {"plot -1e99"};
    for (int i = 0; i < COUNT_OF(COLOURED); i++) {
        Dots dots = {0};
        FOR_EACH(point, series.points)
            if (has_colour_of(point, COLOURED[i]))
                add_dot(page, &dots, point->place, point->value);
        if (dots.count == 0)
            continue;
        plot_dots(plot, string_printf("dots%d", i).text, dots);
        // Only the lowest and the highest of neighbours are left, and lines fill the band between.
        const char *style = dots.count > MAX_DOTS && !is_at_fault(COLOURED[i]) ? "lines"
                            : count > 200 ? "points pointtype 7 pointsize 0.35"
                                          : "points pointtype 7 pointsize 0.55";
        string_append(&command, ", ", "$dots%d with %s linecolor '%s'", i, style,
                      verdict_colour(COLOURED[i]));
    }
    plot_line(plot, "%s", command.text);
    close_with_legend(plot, &series);
}

// Its scale is logarithmic where one node would not show beside the many.
static void draw_histogram(Page *page, Series series) {
    enum { MOST_ON_LINEAR_SCALE = 50 };
    const Span span = span_of(&series);
    const double width = fmax(span.highest - span.lowest, 0.02 * span.highest) / BINS;
    // Each colour's bar stands on those of the colours after it.
    int tops[BINS][COUNT_OF(COLOURED)] = {0}, most = 0;
    FOR_EACH(point, series.points) {
        const int bin = (int)fmin((point->value - span.lowest) / width, BINS - 1);
        for (int i = 0; i == 0 || !has_colour_of(point, COLOURED[i - 1]); i++)
            tops[bin][i]++;
        most = (int)larger(most, tops[bin][0]);
    }
    const bool logarithmic = most > MOST_ON_LINEAR_SCALE;
    Plot *plot = plot_open(page, HALF_WIDTH, PLOT_HEIGHT, "How many nodes ran at each rate");
    plot_axes(plot, "", logarithmic ? "nodes, on a log scale" : "nodes", fmax(most, 5));
    plot_values(plot, &series, 'x');
    if (logarithmic)
        plot_line(plot, "set yrange [0.5:%d]\nset logscale y\nset ytics 10", 2 * most);
    for (int bin = 0; bin < BINS; bin++)
        for (int i = 0; i < COUNT_OF(COLOURED); i++)
            if (tops[bin][i] > (i + 1 < COUNT_OF(COLOURED) ? tops[bin][i + 1] : 0))
                plot_line(plot,
                          "set object rectangle from %e, graph 0 to %e, first %d back "
                          "fillcolor '%s' fillstyle solid noborder",
                          span.lowest + (bin + 0.06) * width, span.lowest + (bin + 0.94) * width,
                          tops[bin][i], verdict_colour(COLOURED[i]));
    plot_line(plot, "plot 0.001 linecolor '#ff000000'");
    close_with_legend(plot, &series);
}

static Series rates_of(Page *page, const Record *record) {
    const RecordedSurvey *survey = &record->survey;
    const RateUnit unit = survey_unit(record);
    Series series = {"Each node's rate", "node, in the job's order", "at fault",
                     .unit = string_printf("%s%s", unit.name, survey_label(record))};
    FOR_EACH(node, survey->nodes)
        if (is_rated(node))
            APPEND(&page->memory, series.points,
                   (Point){(int)(node - survey->nodes.items) + 1, node->host, "",
                           node->gflops / unit.gflops, verdict_of(node)});
    const double median = survey->median_gflops / unit.gflops;
    add_limit(page, &series, (Limit){median, INK, {"median"}});
    add_limit(page, &series,
              (Limit){median * (1 - survey->tolerance), AMBER,
                      string_printf("tolerance, %g%%", 100 * survey->tolerance)});
    add_limit(page, &series,
              (Limit){survey->min_gflops / unit.gflops, PURPLE,
                      string_printf("minimum, %s", format_rate(survey->min_gflops).text)});
    return series;
}

static void add_link(Page *page, Series *series, int place, const SurveyLink *link, double value) {
    if (value >= 0)
        APPEND(&page->memory, series->points,
               (Point){place, link->hosts.items[0], link->hosts.items[1], value,
                       link->slow ? NODE_SLOW_LINK : NODE_SOUND});
}

void write_spread(Page *page) {
    const Record *record = latest_survey(page->collection);
    const RecordedSurvey *survey = &record->survey;
    const Series rates = rates_of(page, record);
    Series links = {"Each link's rate", "pair, as measured", "slow", .unit = {"GB/s"}};
    Series latencies = {"Each link's latency", links.x_name, "slow", .unit = {"µs"}};
    for (int i = 0; i < survey->links.count; i++) {
        const SurveyLink *link = &survey->links.items[i];
        add_link(page, &links, i + 1, link, link->gbs);
        add_link(page, &latencies, i + 1, link, link->latency_us);
    }
    add_limit(page, &links, (Limit){survey->median_link_gbs, INK, {"median"}});
    add_limit(page, &links, (Limit){survey->median_link_gbs / 2, AMBER, {"half of it"}});
    if (rates.points.count + links.points.count == 0)
        return;
    const bool few = survey->nodes.count <= MOST_ROWS;
    fputs("<div class=plots>\n", page->html);
    if (rates.points.count > 0)
        (few ? draw_rows : draw_in_order)(page, rates);
    if (rates.points.count > 0 && !few)
        draw_histogram(page, rates);
    if (links.points.count > 0)
        (few ? draw_rows : draw_in_order)(page, links);
    if (latencies.points.count > 0 && !few)
        draw_in_order(page, latencies);
    fputs("</div>\n", page->html);
    html_count(page->html, "note", "The plots leave out %s without a rate.",
               survey->nodes.count - rates.points.count, "node");
}
