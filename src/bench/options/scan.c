#include "scan.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

enum { EXCERPT_BYTES = 40, LONGEST_NUMBER = 63 };
enum { MINUTE = 60, HOUR = 3600, YEAR = 365 * 24 * HOUR };

bool same_text(const char *a, const char *b) {
    return strcmp(a, b) == 0;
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
        // Skips a whole UTF-8 character, whose later bytes may look like Latin-1's no-break space.
        bool multibyte = (unsigned char)*text++ >= 0xC0;
        while (multibyte && continues_character(*text))
            text++;
    }
    return text;
}

bool at_word_end(const char *text) {
    return *text == '\0' || blank_length(text) > 0;
}

static String quote(const char *text, size_t length) {
    String shown = {""};
    for (size_t i = 0; i < length && i < EXCERPT_BYTES; i++) {
        const unsigned char byte = text[i];
        string_append(&shown, "", byte >= ' ' && byte <= '~' ? "%c" : "\\x%02X", byte);
    }
    return string_printf("'%s%s'", shown.text, length > EXCERPT_BYTES ? "..." : "");
}

String excerpt(const char *text) {
    return quote(text, strlen(text));
}

String word_excerpt(const char *text) {
    // A template such as {{ name }} is one word to its author.
    const char *closing = *text == '{' ? strrchr(text, '}') : NULL;
    return quote(text, (closing ? closing + 1 : skip_word(text)) - text);
}

int count_digits(const char *text) {
    return (int)strspn(text, "0123456789");
}

bool is_digit_group(const char *text) {
    return count_digits(text) == 3;
}

static const char *skip_sign(const char *text) {
    return text + starts_with_one_of(text, "+-");
}

static const char *skip_digits(const char *text) {
    return text + count_digits(text);
}

static const char *skip_exponent(const char *text) {
    bool present = starts_with_one_of(text, "eEdD") && count_digits(skip_sign(text + 1)) > 0;
    return present ? skip_digits(skip_sign(text + 1)) : text;
}

bool number_starts(const char *text, const char *marks) {
    const char *body = skip_sign(text);
    return count_digits(body + starts_with_one_of(body, marks)) > 0;
}

bool number_read(const char *text, const char *marks, Number *number, Error *why) {
    *number = (Number){.end = text};
    if (!number_starts(text, marks))
        return fail(why, "is not a number");
    const char *digits = skip_sign(text);
    const char *mark = skip_digits(digits);
    const char *mantissa_end = starts_with_one_of(mark, marks) ? skip_digits(mark + 1) : mark;
    number->end = skip_exponent(mantissa_end);
    number->looks_like_groups =
        *digits != '0' && mark > digits && number->end == mark + 4 && is_digit_group(mark + 1);
    if (number->end - text > LONGEST_NUMBER)
        return fail(why, "has more than %d characters", LONGEST_NUMBER);

    // strtod would stop at a decimal comma or at Fortran's exponent. hetlin stays in the C locale.
    char plain[LONGEST_NUMBER + 1] = "";
    for (int i = 0; text + i < number->end; i++)
        plain[i] = text[i] == ',' ? '.' : starts_with_one_of(text + i, "dD") ? 'e' : text[i];
    errno = 0;
    number->value = strtod(plain, NULL);
    return errno != ERANGE || fail(why, "is outside the range of a double");
}

bool number_to_integer(Number number, Bounds bounds, int64_t *integer, Error *why) {
    if (number.looks_like_groups)
        return fail(why, "is ambiguous; write a whole number without separators");
    if (number.value != floor(number.value))
        return fail(why, "is not a whole number");
    if (number.value < bounds.least)
        return fail(why, "must be at least %.0f", bounds.least);
    if (number.value > bounds.most)
        return fail(why, "must be at most %.0f", bounds.most);
    *integer = (int64_t)number.value;
    return true;
}

static bool read_whole_text(const char *text, Number *number, Error *why) {
    return number_read(text, ".", number, why) &&
           (*number->end == '\0' || fail(why, "is not a plain number"));
}

bool is_number(const char *text) {
    return read_whole_text(text, &(Number){0}, &(Error){0});
}

bool scan_real(const char *text, Bounds bounds, double *value) {
    Number number;
    const bool read = read_whole_text(text, &number, &(Error){0});
    *value = number.value;
    return read && *value >= bounds.least && *value <= bounds.most;
}

bool scan_integer(const char *text, Bounds bounds, int64_t *value, Error *why) {
    Number number;
    return read_whole_text(text, &number, why) && number_to_integer(number, bounds, value, why);
}

// 0 for an unknown unit.
static double bytes_in(const char *unit) {
    static const char prefixes[] = "KMGT";
    if (*unit == '\0')
        return 1;
    const char *prefix = strchr(prefixes, toupper((unsigned char)*unit)), *rest = unit + 1;
    const bool is_known = prefix && (!*rest || same_text(rest, "B") || same_text(rest, "iB"));
    return is_known ? pow(1024, (double)(prefix - prefixes + 1)) : 0;
}

bool scan_bytes(const char *text, double *bytes, Error *why) {
    Number number;
    // The lower bound catches a forgotten unit.
    double size = number_read(text, ".", &number, why) ? number.value * bytes_in(number.end) : 0;
    if (size < bytes_in("K") || size > 1024 * bytes_in("T"))
        return fail(why, "is not a size from 1K to 1024T, such as 512M or 70G");
    *bytes = floor(size);
    return true;
}

// From :00 to :59.
static bool is_clock_field(const char *text) {
    return *text == ':' && count_digits(text + 1) == 2 && text[1] < '6';
}

// 0 for an unknown form.
static double seconds_in(Number leading) {
    const char *rest = leading.end;
    if (is_clock_field(rest) && is_clock_field(rest + 3) && rest[6] == '\0')
        return leading.value * HOUR + strtol(rest + 1, NULL, 10) * MINUTE +
               strtol(rest + 4, NULL, 10);
    int unit = same_text(rest, "s")   ? 1
               : same_text(rest, "m") ? MINUTE
               : same_text(rest, "h") ? HOUR
                                      : 0;
    return leading.value * unit;
}

bool scan_seconds(const char *text, double *seconds, Error *why) {
    Number number;
    *seconds = *text != '-' && number_read(text, ".", &number, why) ? seconds_in(number) : 0;
    if (*seconds <= 0 || *seconds > YEAR)
        return fail(why, "is not a time above 0 and up to a year, such as 90s, 10m or 01:30:00");
    return true;
}
