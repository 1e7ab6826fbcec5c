// Writes gnuplot scripts, and puts the SVG that they yield into the page.
#include "sections.h"

#include <math.h>

// A script holds this mark and an index in place of each text. gnuplot's own SVG has no such
// character.
#define TEXT_MARK "|"

// Browsers would show these as tooltips, such as "gnuplot_plot_1".
static const char *skip_title(const char *at) {
    static const char ending[] = "</title>";
    const char *end = starts_with(at, "<title>") ? strstr(at, ending) : NULL;
    return end ? end + strlen(ending) : at;
}

static const char *id_opening(const char *at) {
    static const char *const openings[] = {" id='", " id=\"", "href='#", "url(#"};
    for (int i = 0; i < COUNT_OF(openings); i++)
        if (starts_with(at, openings[i]))
            return openings[i];
    return NULL;
}

// Copies gnuplot's SVG into the page. Each mark becomes its text, and each id gets the plot's
// number, since ids must be unique in a page. False if the SVG is incomplete.
static bool svg_embed(FILE *html, const char *document, int number, const json_t *texts) {
    const char *at = strstr(document, "<svg");
    if (!at || !strstr(at, "</svg>"))
        return false;
    while (*(at = skip_title(at))) {
        const char *opening = id_opening(at);
        if (opening) {
            fprintf(html, "%splot%d", opening, number);
            at += strlen(opening);
        } else if (*at == *TEXT_MARK) {
            char *end;
            const char *text = json_string_value(json_array_get(texts, strtol(at + 1, &end, 10)));
            html_text(html, text ? text : "");
            at = end;
        } else {
            fputc(*at++, html);
        }
    }
    return true;
}

void plot_line(Plot *plot, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(plot->script, format, arguments);
    va_end(arguments);
    fputc('\n', plot->script);
}

String plot_text(Plot *plot, const char *text) {
    // A file's name need not be UTF-8.
    json_array_append_new(plot->texts, json_string_nocheck(text));
    return string_printf("'" TEXT_MARK "%zu'", json_array_size(plot->texts) - 1);
}

Plot *plot_open(Page *page, int width, int height, const char *caption) {
    Plot *plot = arena_array(&page->memory, 1, sizeof *plot);
    *plot = (Plot){.page = page, .width = width, .texts = arena_hold(&page->memory, json_array())};
    plot->script = or_exit(open_memstream(&plot->script_text, &plot->script_bytes));
    fputs(width == FULL_WIDTH ? "<figure class='wide scrolls'>\n" : "<figure>\n", page->html);
    html_element(page->html, "figcaption", "%s", caption);
    plot_line(plot, "set terminal svg size %d,%d dynamic noenhanced font 'sans-serif,12' rounded",
              width, height);
    plot_line(plot, "unset key\n"
                    "set border 1 linecolor '" GREY "'\n"
                    "set tics nomirror scale 0 textcolor '" INK "'\n"
                    "set format '%%.10g'\n"
                    "set grid ytics linetype 1 linecolor '#e4e8ee'\n"
                    "set tmargin 0.8\n"
                    "set rmargin 3");
    return plot;
}

void plot_draw(Plot *plot) {
    Page *page = plot->page;
    fclose(plot->script);
    plot->script = NULL;
    char *document = *page->failure.text ? NULL : gnuplot_run(plot->script_text, &page->failure);
    if (document && !svg_embed(page->html, document, ++page->plot_count, plot->texts))
        fail(&page->failure, "gnuplot gave no SVG; the page needs version 5 or later");
    free(document);
    free(plot->script_text);
}

void plot_close(Plot *plot) {
    if (plot->script)
        plot_draw(plot);
    fputs("</figure>\n", plot->page->html);
}

// 1, 2 or 5 times a power of ten, which cuts the span into at most `parts`.
static double tick_spacing(double span, int parts) {
    const double least = span / parts, power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

void plot_axes(Plot *plot, const char *x_name, const char *y_name, double highest) {
    const double top = highest > 0 ? 1.08 * highest : 1;
    plot_line(plot, "set xlabel %s offset 0,0.4 textcolor '" INK "'", plot_text(plot, x_name).text);
    plot_line(plot, "set ylabel %s textcolor '" INK "'", plot_text(plot, y_name).text);
    plot_line(plot, "set yrange [0:%e]\nset ytics %e", top, tick_spacing(top, 6));
}

void plot_range(Plot *plot, char axis, double lowest, double highest) {
    const double margin = fmax(0.06 * (highest - lowest), highest > 0 ? 0.01 * highest : 1);
    plot_line(plot, "set %crange [%e:%e]", axis, lowest - margin, highest + margin);
    plot_line(plot, "set %ctics %e", axis,
              tick_spacing(highest - lowest + 2 * margin, axis == 'x' ? 6 : 7));
}

void plot_count_along_x(Plot *plot, double first, double last) {
    const double margin = fmax(0.03 * (last - first), 0.5);
    plot_line(plot, "set xrange [%.12e:%.12e]", first - margin, last + margin);
    plot_line(plot, "set xtics %e",
              tick_spacing(fmax(last - first, 6), plot->width == FULL_WIDTH ? 12 : 6));
}

void add_dot(Page *page, Dots *dots, double x, double y) {
    if (!isnan(y))
        APPEND(&page->memory, *dots, (Dot){x, y});
}

double highest_y(Dots dots) {
    double highest = 0;
    FOR_EACH(dot, dots)
        highest = fmax(highest, dot->y);
    return highest;
}

void plot_dots(Plot *plot, const char *name, Dots dots) {
    const int neighbours = dots.count <= MAX_DOTS ? 1 : (int)divide_up(dots.count, MAX_DOTS / 2);
    plot_line(plot, "$%s << END", name);
    for (int first = 0; first < dots.count; first += neighbours) {
        const Dots group = {.items = dots.items + first,
                            .count = (int)smaller(neighbours, dots.count - first)};
        const Dot *lowest = group.items, *highest = group.items;
        FOR_EACH(dot, group) {
            lowest = dot->y < lowest->y ? dot : lowest;
            highest = dot->y > highest->y ? dot : highest;
        }
        FOR_EACH(dot, group)
            if (dot == lowest || dot == highest)
                plot_line(plot, "%.10g %g", dot->x, dot->y);
    }
    plot_line(plot, "END");
}

void plot_level(Plot *plot, double y, const char *colour) {
    plot_line(
        plot,
        "set arrow from graph 0, first %e to graph 1, first %e nohead dashtype 2 linecolor '%s'", y,
        y, colour);
}

void plot_legend(Plot *plot, const char *colour, const char *text) {
    html_element(plot->page->html,
                 string_printf("span class=legend style='--colour:%s'", colour).text, "%s", text);
}

void draw_bars(Page *page, const char *caption, Bars bars) {
    enum { ROW_HEIGHT = 25, LONGEST_LABEL = 42 };
    double least = 0, most = 0;
    FOR_EACH(bar, bars) {
        least = fmin(least, fmin(bar->from, bar->to));
        most = fmax(most, fmax(bar->from, bar->to));
    }
    Plot *plot = plot_open(page, FULL_WIDTH, ROW_HEIGHT * bars.count + 4, caption);
    plot_line(plot, "unset border\nunset tics\nunset grid\nset tmargin 0.1\nset bmargin 0.1\n"
                    "set lmargin at screen 0.38\nset rmargin at screen 0.82");
    plot_line(plot, "set xrange [%e:%e]\nset yrange [%d.5:-0.5]", least,
              most > least ? most : least + 1, bars.count - 1);
    for (int row = 0; row < bars.count; row++) {
        const Bar *bar = &bars.items[row];
        const String label = plot_text(plot, shorten_text(bar->label.text, LONGEST_LABEL).text);
        plot_line(plot, "set label %s at screen 0.37, first %d right textcolor '" INK "'",
                  label.text, row);
        plot_line(plot, "set label %s at screen 0.83, first %d left textcolor '" INK "'",
                  plot_text(plot, bar->figure.text).text, row);
        plot_line(plot,
                  "set object rectangle from graph 0, first %g to graph 1, first %g back "
                  "fillcolor '#f1f3f7' fillstyle solid noborder",
                  row - 0.34, row + 0.34);
        plot_line(plot,
                  "set object rectangle from %e,%g to %e,%g front fillcolor '%s' fillstyle solid "
                  "noborder",
                  bar->from, row - 0.34, bar->to, row + 0.34, bar->colour);
    }
    plot_line(plot, "plot -1");
    plot_close(plot);
}
