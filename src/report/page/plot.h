// One figure of the page: a gnuplot script, and the SVG that it yields.
#pragma once

#include "wording.h"

#define BLUE "#2563c9"
#define GREEN "#16855a"
#define AMBER "#d98a1f"
#define RED "#cf3434"
#define PURPLE "#8a55c4"
#define GREY "#8a94a3"
#define INK "#1d2633"

enum { HALF_WIDTH = 450, FULL_WIDTH = 920, PLOT_HEIGHT = 240, MAX_DOTS = 1024 };

typedef struct {
    const Collection *collection;
    FILE *html;
    int plot_count;
    Error failure; // the first; "" so far
} Page;

typedef struct {
    Page *page;
    int width;
    FILE *script;
    char *script_text;
    size_t script_bytes;
    json_t *texts;
} Plot;

typedef struct {
    double x, y;
} Dot;

typedef struct {
    Phrase label, figure; // to its left and right
    double from, to;
    const char *colour;
} Bar;

// Opens a <figure>. The plot must stay where it is until it is closed.
void plot_open(Plot *plot, Page *page, int width, int height, const char *caption);
// Draws it, or notes the failure in the page.
void plot_close(Plot *plot);

// Adds a line to the script. Text from a record must go through plot_text.
__attribute__((format(printf, 2, 3))) void plot_line(Plot *plot, const char *format, ...);
// A quoted stand-in, which the finished SVG has the text in place of. So gnuplot never sees the
// text, and none of its quoting, substitution or markup rules apply.
Phrase plot_text(Plot *plot, const char *text);

// Names the axes. y runs from 0 to a little over `highest`.
void plot_axes(Plot *plot, const char *x_name, const char *y_name, double highest);
// For whole numbers from `first` to `last`.
void plot_count_along_x(Plot *plot, double first, double last);
// Defines the data block $name. Beyond MAX_DOTS, the lowest and highest of neighbours are kept.
void plot_dots(Plot *plot, const char *name, const Dot *dots, int count);
// A dashed level line.
void plot_level(Plot *plot, double y);
void plot_legend(Plot *plot, const char *colour, const char *text);

// A whole figure of horizontal bars, the first on top.
void draw_bars(Page *page, const char *caption, const Bar *bars, int count);
