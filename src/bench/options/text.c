#include "text.h"

#include <string.h>

enum { EXCERPT_BYTES = 40 };

static bool is_control(unsigned char byte) {
    return byte < 0x20 || byte == 0x7F;
}

static Excerpt quote(const char *text, size_t length) {
    Excerpt quoted = {"'"};
    size_t used = 1;
    for (size_t i = 0; i < length && i < EXCERPT_BYTES; i++) {
        unsigned char byte = text[i];
        used += snprintf(quoted.text + used, sizeof quoted.text - used,
                         is_control(byte) || byte >= 0x80 ? "\\x%02X" : "%c", byte);
    }
    snprintf(quoted.text + used, sizeof quoted.text - used, "%s'",
             length > EXCERPT_BYTES ? "..." : "");
    return quoted;
}

Excerpt excerpt(const char *text) {
    return quote(text, strlen(text));
}

Excerpt word_excerpt(const char *text) {
    // A template such as {{ name }} is one word to its author.
    const char *closing = *text == '{' ? strrchr(text, '}') : NULL;
    return quote(text, (closing ? closing + 1 : skip_word(text)) - text);
}

int wide_blank_length(const char *text) {
    static const char *const blanks[] = {
        "\xC2\xA0",     // no-break space
        "\xA0",         // the same in Latin-1
        "\xE2\x80\x87", // figure space
        "\xE2\x80\x89", // thin space
        "\xE2\x80\xAF", // narrow no-break space
        "\xE3\x80\x80", // ideographic space
        NULL,
    };
    return prefix_length(text, blanks);
}

static int blank_length(const char *text) {
    return starts_with_one_of(text, " \t\r\v\f") ? 1 : wide_blank_length(text);
}

const char *skip_blanks(const char *text) {
    while (blank_length(text) > 0)
        text += blank_length(text);
    return text;
}

const char *skip_word(const char *text) {
    while (!at_word_end(text)) {
        // By whole characters: inside one, the byte A0 is no blank.
        bool multibyte = (unsigned char)*text++ >= 0xC0;
        while (multibyte && continues_character(*text))
            text++;
    }
    return text;
}

bool at_word_end(const char *text) {
    return *text == '\0' || blank_length(text) > 0;
}

int count_digits(const char *text) {
    return (int)strspn(text, "0123456789");
}

bool same_text(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

bool is_among(const char *word, const char *words) {
    for (; *words; words = skip_blanks(skip_word(words)))
        if (starts_with(words, word) && at_word_end(words + strlen(word)))
            return true;
    return false;
}

bool starts_with_one_of(const char *text, const char *characters) {
    return *text != '\0' && strchr(characters, *text) != NULL;
}

int prefix_length(const char *text, const char *const *prefixes) {
    for (; *prefixes; prefixes++)
        if (starts_with(text, *prefixes))
            return (int)strlen(*prefixes);
    return 0;
}
