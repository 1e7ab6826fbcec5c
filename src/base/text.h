// A line of text that is passed by value. What does not fit is cut off.
#pragma once

#include "hetlin/basics.h"

typedef struct {
    char text[640];
} String;

__attribute__((format(printf, 1, 2))) static inline String string_printf(const char *format, ...) {
    String string;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(string.text, sizeof string.text, format, arguments);
    va_end(arguments);
    return string;
}

// The separator goes before the new text, unless the line is empty.
__attribute__((format(printf, 3, 4))) static inline void
string_append(String *line, const char *separator, const char *format, ...) {
    size_t length = strlen(line->text);
    snprintf(line->text + length, sizeof line->text - length, "%s", length ? separator : "");
    length = strlen(line->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line->text + length, sizeof line->text - length, format, arguments);
    va_end(arguments);
}

// The end of a path, without control characters.
String path_excerpt(const char *path);

// Whether it is a later byte of a character in UTF-8.
static inline bool continues_character(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}
