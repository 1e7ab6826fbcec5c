// Text in a CSV that stays text in a spreadsheet. Quotes do not see to that, since a spreadsheet
// removes them before it guesses a cell's type.
#include "parts.h"

#include <ctype.h>

// In English, a spreadsheet reads these, or their first three letters or more, as values or as
// parts of dates.
static const char *const VALUE_WORDS[] = {
    "january",   "february", "march",    "april",    "may",    "june",    "july",      "august",
    "september", "october",  "november", "december", "monday", "tuesday", "wednesday", "thursday",
    "friday",    "saturday", "sunday",   "true",     "false",  "nan",     "infinity"};

// Shorter words may be parts of numbers and times, as in 1e5, 5pm and 3rd.
enum { SHORTEST_VALUE_WORD = 3, SHORTEST_PLAIN_WORD = 4 };

static size_t word_length(const char *text) {
    size_t length = 0;
    while (isalpha((unsigned char)text[length]))
        length++;
    return length;
}

static bool is_value_word(const char *word, size_t length) {
    for (int i = 0; length >= SHORTEST_VALUE_WORD && i < COUNT_OF(VALUE_WORDS); i++)
        if (strncasecmp(word, VALUE_WORDS[i], length) == 0)
            return true;
    return false;
}

// A word that can be no part of a value makes the whole cell text.
static bool has_plain_word(const char *text) {
    for (const char *at = text; *at;) {
        const size_t length = word_length(at);
        if (length >= (at == text ? 1 : SHORTEST_PLAIN_WORD) && !is_value_word(at, length))
            return true;
        at += length > 0 ? length : 1;
    }
    return false;
}

// Any other first character may start a formula, an error such as #N/A, or a sum of money. That
// includes the apostrophe, so a script gets the text back by removing one.
static bool stays_text(const char *text) {
    return !*text ||
           ((isalnum((unsigned char)*text) || strchr("./_", *text)) && has_plain_word(text));
}

void write_text_cell(FILE *stream, const char *text) {
    // Some spreadsheets also cut at a semicolon or a tab.
    const bool quoted = strpbrk(text, ",\"\r\n;\t");
    fprintf(stream, "%s%s", quoted ? "\"" : "", stays_text(text) ? "" : "'");
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', stream);
        fputc(*text, stream);
    }
    if (quoted)
        fputc('"', stream);
}
