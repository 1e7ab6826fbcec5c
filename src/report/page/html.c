#include "html.h"

#include <ctype.h>
#include <string.h>

void html_text(FILE *html, const char *text) {
    for (; *text; text++)
        if (strchr("<>&\"'", *text))
            fprintf(html, "&#%d;", *text);
        else
            fputc(iscntrl((unsigned char)*text) ? ' ' : *text, html);
}

void html_element(FILE *html, const char *tag, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    text = or_exit(vasprintf(&text, format, arguments) < 0 ? NULL : text);
    va_end(arguments);
    fprintf(html, "<%s>", tag);
    html_text(html, text);
    fprintf(html, "</%.*s>\n", (int)strcspn(tag, " "), tag);
    free(text);
}

void html_fact(FILE *html, const char *name, const char *text) {
    html_element(html, "dt", "%s", name);
    html_element(html, "dd", "%s", text);
}

void html_open_section(FILE *html, const char *id, const char *heading, const char *caveat) {
    fprintf(html, "<section id=%s>\n", id);
    html_element(html, "h2", "%s%s", heading, caveat);
}

void html_close_section(FILE *html) {
    fputs("</section>\n", html);
}

void html_open_table(FILE *html) {
    fputs("<div class=scrolls><table>\n", html);
}

void html_close_table(FILE *html) {
    fputs("</table></div>\n", html);
}
