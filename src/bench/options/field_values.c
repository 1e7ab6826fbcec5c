#include "field_values.h"

#include "text.h"

// Only a known label may touch a number, as in 900Ns. Any suffix would let 10k be read as 10.
static bool is_label(const char *text) {
    static const char *const labels[] = {
        "#", "!", "(", "//", "N", "P", "Q", "RFACT", "BCAST", "DEPTH", "device", "threshold", NULL,
    };
    return prefix_length(text, labels) > 0;
}

bool is_placeholder(const char *word) {
    return starts_with_one_of(word, "{$@%") || (*word == '<' && !starts_with(word, "<-"));
}

static bool fail_word(Error *why, const char *word, const char *predicate) {
    return fail(why, "%s %s", word_excerpt(word).text, predicate);
}

// On success, number->end is where the next value or the comment may start.
static bool read_word(const char *word, const char *marks, Number *number, Error *why) {
    Error cause;
    if (*word == '\0')
        return fail(why, "the line is blank");
    if (is_placeholder(word))
        return fail_word(why, word, "is a placeholder that was not replaced by a number");
    if (!number_read(word, marks, number, &cause))
        return fail_word(why, word, cause.text);
    if (starts_with_one_of(number->end, ",;") && at_word_end(number->end + 1))
        number->end++;
    if (at_word_end(number->end) || is_label(number->end))
        return true;
    if (starts_with_one_of(number->end, ",;"))
        return fail_word(why, word,
                         "is ambiguous; put spaces between values, and no separators in them");
    return fail_word(why, word, "is not a plain number");
}

// 10 000 must not be read as 10. No value is written 000 or 050; and 500 belongs to the number
// before it when a lone no-break space joins them and the count leaves no room for it.
static bool digit_group_follows(const char *end, bool is_last) {
    const char *next = skip_blanks(end);
    return is_digit_group(next) &&
           (*next == '0' || (is_last && next == end + wide_blank_length(end)));
}

// Whether `word` stands for a value, well formed or not, and so does not start the comment.
static bool is_meant_as_value(const char *word) {
    bool between_numbers = !is_label(word) && number_starts(skip_blanks(skip_word(word)), ".");
    return number_starts(word, ".") || is_placeholder(word) || between_numbers;
}

bool field_integers(const char *line, int wanted, Bounds bounds, IntegerList *list, Error *why) {
    const char *word = skip_blanks(line);
    list->count = 0;
    do {
        Number number = {.end = word};
        Error cause;
        if (!read_word(word, ".", &number, why))
            return false;
        if (!number_to_integer(number, bounds, &list->values[list->count++], &cause))
            return fail_word(why, word, cause.text);
        const char *next = skip_blanks(number.end);
        if (digit_group_follows(number.end, list->count == wanted))
            return fail(why, "%s and %s look like one number; write it without separators",
                        word_excerpt(word).text, word_excerpt(next).text);
        word = next;
    } while (list->count < wanted && is_meant_as_value(word));
    return true;
}

bool field_real(const char *line, double *value, Error *why) {
    const char *word = skip_blanks(line);
    Number number = {.end = word};
    if (!read_word(word, ".,", &number, why))
        return false;
    if (number.looks_like_groups && number.end[-4] == ',')
        return fail_word(why, word, "is ambiguous; use a decimal point and no separators");
    *value = number.value;
    return true;
}
