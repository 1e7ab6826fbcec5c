#include "number.h"

#include "text.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { LONGEST_NUMBER = 63 };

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

// strtod alone would stop at a decimal comma, or at Fortran's exponent. hetlin never leaves the C
// locale.
static bool convert(const char *text, size_t length, double *value, Error *why) {
    if (length > LONGEST_NUMBER)
        return fail(why, "has more than %d characters", LONGEST_NUMBER);
    char plain[LONGEST_NUMBER + 1] = "";
    for (size_t i = 0; i < length; i++)
        plain[i] = text[i] == ',' ? '.' : starts_with_one_of(text + i, "dD") ? 'e' : text[i];

    errno = 0;
    *value = strtod(plain, NULL);
    return errno != ERANGE || fail(why, "is outside the range of a double");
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
    return convert(text, number->end - text, &number->value, why);
}

bool number_to_integer(Number number, Bounds bounds, int64_t *integer, Error *why) {
    if (number.looks_like_groups)
        return fail(why, "is ambiguous; write a whole number without separators");
    if (number.value != floor(number.value))
        return fail(why, "is not a whole number");
    if (number.value < (double)bounds.least)
        return fail(why, "must be at least %" PRId64, bounds.least);
    if (number.value > (double)bounds.most)
        return fail(why, "must be at most %" PRId64, bounds.most);
    *integer = (int64_t)number.value;
    return true;
}

bool is_digit_group(const char *text) {
    return count_digits(text) == 3;
}
