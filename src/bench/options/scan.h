// Scans the user's text for blanks, words, numbers, sizes and times, in any locale.
// An Error from here is the end of a sentence, such as "is not a number", which the caller starts.
#pragma once

#include "base/text.h"

bool same_text(const char *a, const char *b);
bool starts_with_one_of(const char *text, const char *characters);
// The length of the first of `prefixes` (which end with NULL) that `text` starts with, or 0.
int prefix_length(const char *text, const char *const *prefixes);

// The bytes in the no-break or other Unicode space that `text` starts with, or 0.
int wide_blank_length(const char *text);
const char *skip_blanks(const char *text);
const char *skip_word(const char *text);
bool at_word_end(const char *text);

// For a message: the start of `text` in quotes, with every byte outside printable ASCII as \xNN.
String excerpt(const char *text);
// The same for the first word of `text`.
String word_excerpt(const char *text);

typedef struct {
    double least, most;
} Bounds;

// A decimal number as C or Fortran writes it: 16, +16.0, 1.6e1 or 1.6D+01.
typedef struct {
    double value;
    const char *end;        // the first byte after the number
    bool looks_like_groups; // 10.000 is ten to some people and ten thousand to others
} Number;

int count_digits(const char *text);
// Whether `text` starts with exactly three digits, as what follows a thousands separator does.
bool is_digit_group(const char *text);
// `marks` holds the characters that may be the decimal mark.
bool number_starts(const char *text, const char *marks);
bool number_read(const char *text, const char *marks, Number *number, Error *why);
bool number_to_integer(Number number, Bounds bounds, int64_t *integer, Error *why);

// Each of these reads the whole of `text`.
bool is_number(const char *text);
bool scan_real(const char *text, Bounds bounds, double *value);
bool scan_integer(const char *text, Bounds bounds, int64_t *value, Error *why);
// 512M or 70G, in powers of 1024.
bool scan_bytes(const char *text, double *bytes, Error *why);
// 90s, 10m, 2h or HH:MM:SS.
bool scan_seconds(const char *text, double *seconds, Error *why);
