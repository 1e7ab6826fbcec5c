// An HPL-MxP test's second phase, and the check of its factors.
#include "sections.h"

#include <math.h>

// On a logarithmic scale, under a level line at the threshold.
static void draw_residuals(Page *page, const json_t *refinement) {
    const json_t *residuals = json_object_get(refinement, "residuals"), *residual;
    const double threshold = fmin(fmax(saved_number(refinement, "threshold"), 1e-30), 1e30);
    Dot *dots = new_array(json_array_size(residuals), sizeof *dots);
    double least = threshold, most = threshold;
    int count = 0;
    size_t index;
    json_array_foreach(residuals, index, residual) {
        const double value = fmin(fmax(json_number_value(residual), 1e-30), 1e30);
        dots[count++] = (Dot){(double)index, value};
        least = fmin(least, value);
        most = fmax(most, value);
    }
    if (count > 0) {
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
    }
    free(dots);
}

void write_refinement(Page *page) {
    const Test *test = page->collection->best;
    const json_t *refinement = test ? json_object_get(test->json, "refinement") : NULL, *check;
    if (!refinement)
        return;
    html_open_section(page->html, "refinement", "Refinement", caveat(test->basis));
    fputs("<dl>\n", page->html);
    if (test->basis != SIMULATED)
        html_fact(page->html, "The LU alone",
                  phrase("%s, in %s", rate(saved_number(refinement, "lu_gflops")).text,
                         duration(saved_number(refinement, "lu_seconds")).text)
                      .text);
    html_fact(
        page->html, "GMRES",
        counted((int64_t)fmin(saved_number(test->json, "iterations"), 1e9), "iteration").text);
    size_t index;
    json_array_foreach(json_object_get(refinement, "factor_checks"), index, check) {
        html_fact(page->html, index == 0 ? "Factors" : "",
                  phrase("One solve leaves %.2e of %.40s, where the format allows %.2e",
                         saved_number(check, "left"), saved_text(check, "of"),
                         saved_number(check, "limit"))
                      .text);
    }
    fputs("</dl>\n<div class=plots>\n", page->html);
    draw_residuals(page, refinement);
    fputs("</div>\n", page->html);
    html_close_section(page->html);
}
