#include "svg.h"

#include "hetlin/basics.h"
#include "html.h"

#include <string.h>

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

bool svg_embed(FILE *html, const char *document, int number, const json_t *texts) {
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
