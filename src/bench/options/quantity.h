// The kinds of value that options take. Each function reads the whole of `text`.
// An Error from here is a predicate, such as "is not a number": the caller supplies the subject.
#pragma once

#include "number.h"

bool quantity_real(const char *text, double *value, Error *why);
bool quantity_integer(const char *text, Bounds bounds, int64_t *value, Error *why);
// 512M or 70G, in powers of 1024.
bool quantity_bytes(const char *text, int64_t *bytes, Error *why);
// 90s, 10m, 2h or HH:MM:SS.
bool quantity_seconds(const char *text, double *seconds, Error *why);
