#include "text.h"

#include <ctype.h>
#include <limits.h>

enum { PATH_EXCERPT_BYTES = 200 };

String string_printf(const char *format, ...) {
    String string;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(string.text, sizeof string.text, format, arguments);
    va_end(arguments);
    return string;
}

void string_append(String *line, const char *separator, const char *format, ...) {
    size_t length = strlen(line->text);
    snprintf(line->text + length, sizeof line->text - length, "%s", length ? separator : "");
    length = strlen(line->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line->text + length, sizeof line->text - length, format, arguments);
    va_end(arguments);
}

static const char *skip_letters(const char *text, int64_t letters) {
    for (; *text && (continues_character(*text) || letters-- > 0);)
        text++;
    return text;
}

int count_letters(const char *text) {
    int letters = 0;
    for (; *text; text++)
        letters += !continues_character(*text);
    return letters;
}

String shorten_text(const char *text, int letters) {
    const int length = count_letters(text);
    if (length <= letters)
        return string_printf("%s", text);
    const int head = (letters - 1) / 2, tail = letters - 1 - head;
    return string_printf("%.*s…%s", (int)(skip_letters(text, head) - text), text,
                         skip_letters(text, length - tail));
}

String path_excerpt(const char *path) {
    size_t length = strlen(path);
    const char *start = length > PATH_EXCERPT_BYTES ? path + length - PATH_EXCERPT_BYTES : path;
    while (start > path && continues_character(*start))
        start++;
    String shown;
    snprintf(shown.text, sizeof shown.text, "%s%s", start > path ? "..." : "", start);
    for (char *byte = shown.text; *byte; byte++)
        if ((unsigned char)*byte < 0x20 || *byte == 0x7F)
            *byte = '?';
    return shown;
}

void say(FILE *stream, const char *format, ...) {
    static const char *const grepped[] = {"WR", "WC", "PASSED", "FAILED", " Gflops", "HPLinpack"};
    char line[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (int i = 0; i < COUNT_OF(grepped); i++)
        for (char *word = line; (word = strstr(word, grepped[i]));)
            for (size_t letter = 0; letter < strlen(grepped[i]); letter++)
                word[letter] = (char)tolower(word[letter]);
    for (char *word = line; (word = strstr(word, "_oo/"));)
        word[1] = word[2] = 'O';
    for (char *letter = line; *letter; letter++)
        if (iscntrl((unsigned char)*letter))
            *letter = '?';
    fprintf(stream, "%s\n", line);
}
