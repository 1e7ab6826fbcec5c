#pragma once

#include <jansson.h>
#include <stdbool.h>

// Stands before an index into the plot's texts. gnuplot's own SVG has no such character.
#define TEXT_MARK "|"

// Copies gnuplot's SVG document into a page, with `texts` in place of their marks, and with ids
// that no other `number` has. False if it is no whole document.
bool svg_embed(FILE *html, const char *document, int number, const json_t *texts);
