// Decimal numbers as C and Fortran write them (16, +16.0, 1.6e1, 1.6D+01), in any locale.
// An Error from here is a predicate, such as "is not a number": the caller supplies the subject.
#pragma once

#include "hetlin/basics.h"

typedef struct {
    int64_t least, most;
} Bounds;

typedef struct {
    double value;
    const char *end;        // the first byte after the number
    bool looks_like_groups; // 10.000 is ten to some people and ten thousand to others
} Number;

// `marks` holds the characters that may be the decimal mark.
bool number_starts(const char *text, const char *marks);
bool number_read(const char *text, const char *marks, Number *number, Error *why);
bool number_to_integer(Number number, Bounds bounds, int64_t *integer, Error *why);

// Whether `text` starts with exactly three digits, as what follows a thousands separator does.
bool is_digit_group(const char *text);
