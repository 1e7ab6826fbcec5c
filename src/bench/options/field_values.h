// The values at the start of one line of an HPL.dat, told apart from the comment that follows.
// An Error from here quotes the text at fault; the caller adds the file, line and field.
#pragma once

#include "input.h"
#include "number.h"

// Reads at least one value and at most `wanted`.
bool field_integers(const char *line, int wanted, Bounds bounds, IntegerList *list, Error *why);
// Takes a decimal comma as well as a point.
bool field_real(const char *line, double *value, Error *why);

// Whether `word` is something like {{ name }} or $NAME, which a script was meant to replace.
bool is_placeholder(const char *word);
