// Lines of text, and printing them for the user.
#pragma once

#include "hetlin/basics.h"

// A line that is passed by value. What does not fit is cut off.
typedef struct {
    char text[640];
} String;

__attribute__((format(printf, 1, 2))) String string_printf(const char *format, ...);
// The separator goes before the new text, unless the line is empty.
__attribute__((format(printf, 3, 4))) void string_append(String *line, const char *separator,
                                                         const char *format, ...);

int count_letters(const char *text);
// To at most `letters` letters, by an ellipsis in the middle.
String shorten_text(const char *text, int letters);
// The end of a path, without control characters.
String path_excerpt(const char *path);

// Prints one of hetlin's own lines. Tools grep HPL's output for words such as WR and FAILED, so
// those lose their capitals here, wherever they came from: a host's name or an error's.
__attribute__((format(printf, 2, 3))) void say(FILE *stream, const char *format, ...);

// Whether it is a later byte of a character in UTF-8.
static inline bool continues_character(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}
