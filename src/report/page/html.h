// Writing HTML. Tags are the caller's own literals; whatever is formatted is escaped.
#pragma once

#include "hetlin/basics.h"

void html_text(FILE *html, const char *text);
// `tag` may have attributes, as in "p class=note".
__attribute__((format(printf, 3, 4))) void html_element(FILE *html, const char *tag,
                                                        const char *format, ...);
// A name and its value, within a <dl>.
void html_fact(FILE *html, const char *name, const char *text);

void html_open_section(FILE *html, const char *id, const char *heading, const char *caveat);
void html_close_section(FILE *html);
void html_open_table(FILE *html);
void html_close_table(FILE *html);
