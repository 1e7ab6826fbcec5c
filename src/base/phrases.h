// Builds a line of text piece by piece. What does not fit is cut off.
#pragma once

#include "hetlin/basics.h"

#include <string.h>

// The separator goes before the phrase, unless the line is empty.
__attribute__((format(printf, 3, 4))) static inline void
add_phrase(Reason *line, const char *separator, const char *format, ...) {
    size_t length = strlen(line->text);
    snprintf(line->text + length, sizeof line->text - length, "%s", length ? separator : "");
    length = strlen(line->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line->text + length, sizeof line->text - length, format, arguments);
    va_end(arguments);
}
