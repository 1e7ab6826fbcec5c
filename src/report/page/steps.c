// The rate and the split as the factorisation goes on.
#include "sections.h"

#include <math.h>

typedef struct {
    Dot *dots;
    int count;
    double highest;
} Course;

static Course course_of(const json_t *steps, const char *key, double scale) {
    Course course = {.dots = new_array(json_array_size(steps), sizeof(Dot))};
    size_t index;
    const json_t *step;
    json_array_foreach(steps, index, step) {
        if (!json_is_number(json_object_get(step, key)))
            continue;
        course.dots[course.count++] =
            (Dot){saved_number(step, "step"), scale * saved_number(step, key)};
        course.highest = fmax(course.highest, scale * saved_number(step, key));
    }
    return course;
}

// `overall` is drawn as a level line.
static void draw_course(Page *page, int width, const char *caption, const char *y_name,
                        Course course, double overall) {
    Plot plot;
    plot_open(&plot, page, width, PLOT_HEIGHT, caption);
    plot_axes(&plot, "Step", y_name, fmax(course.highest, overall));
    plot_count_along_x(&plot, 0, course.dots[course.count - 1].x);
    plot_dots(&plot, "steps", course.dots, course.count);
    plot_level(&plot, overall);
    plot_line(&plot,
              "plot $steps with linespoints linewidth 2 pointtype 7 pointsize 0.3 linecolor '" BLUE
              "'");
    plot_close(&plot);
}

void write_steps(Page *page) {
    const Test *test = page->survey->best;
    if (!test)
        return;
    const json_t *steps = json_object_get(test->json, "steps");
    const Unit unit = rate_unit(test->gflops);
    const Course rates = course_of(steps, "gflops", 1 / unit.gflops);
    Course splits = course_of(steps, "gpu_share", 100);
    const bool has_rates = rates.highest > 0 && test->basis != SIMULATED,
               has_splits = splits.highest > 0;
    if (has_rates || has_splits) {
        const int width = has_rates && has_splits ? HALF_WIDTH : FULL_WIDTH;
        html_open_section(page->html, "steps", "Step by step", caveat(test->basis));
        fputs("<div class=plots>\n", page->html);
        if (has_rates)
            draw_course(page, width, "Rate by step; the dashed line is the score",
                        phrase("%s%s", unit.name, caveat(test->basis)).text, rates,
                        test->gflops / unit.gflops);
        splits.highest = 100;
        if (has_splits)
            draw_course(page, width, "Split by step; the dashed line is that of all these steps",
                        "GPUs' share, %", splits, 100 * saved_number(test->json, "gpu_share"));
        fputs("</div>\n", page->html);
        write_scope(page, "The steps", test);
        html_close_section(page->html);
    }
    free(rates.dots);
    free(splits.dots);
}
