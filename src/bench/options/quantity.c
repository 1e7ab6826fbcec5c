#include "quantity.h"

#include "text.h"

#include <math.h>

enum { MINUTE = 60, HOUR = 3600, YEAR = 365 * 24 * HOUR };

static bool read_whole_text(const char *text, Number *number, Error *why) {
    return number_read(text, ".", number, why) &&
           (*number->end == '\0' || fail(why, "is not a plain number"));
}

bool quantity_real(const char *text, double *value, Error *why) {
    Number number;
    if (!read_whole_text(text, &number, why))
        return false;
    *value = number.value;
    return true;
}

bool quantity_integer(const char *text, Bounds bounds, int64_t *value, Error *why) {
    Number number;
    return read_whole_text(text, &number, why) && number_to_integer(number, bounds, value, why);
}

// 0 for an unknown unit.
static double bytes_in(const char *unit) {
    static const char *const prefixes[] = {"Kk", "Mm", "Gg", "Tt"};
    if (*unit == '\0')
        return 1;
    const char *rest = unit + 1;
    if (*rest == '\0' || same_text(rest, "B") || same_text(rest, "iB"))
        for (int i = 0; i < COUNT_OF(prefixes); i++)
            if (starts_with_one_of(unit, prefixes[i]))
                return pow(1024, i + 1);
    return 0;
}

bool quantity_bytes(const char *text, int64_t *bytes, Error *why) {
    Number number;
    // The lower bound catches a forgotten unit.
    double size = number_read(text, ".", &number, why) ? number.value * bytes_in(number.end) : 0;
    if (size < bytes_in("K") || size > 1024 * bytes_in("T"))
        return fail(why, "is not a size from 1K to 1024T, such as 512M or 70G");
    *bytes = (int64_t)size;
    return true;
}

static bool is_sexagesimal_place(const char *text) {
    return *text == ':' && count_digits(text + 1) == 2 && text[1] < '6';
}

// 0 for an unknown form.
static double seconds_in(Number leading) {
    const char *rest = leading.end;
    if (is_sexagesimal_place(rest) && is_sexagesimal_place(rest + 3) && rest[6] == '\0')
        return leading.value * HOUR + strtol(rest + 1, NULL, 10) * MINUTE +
               strtol(rest + 4, NULL, 10);
    int unit = same_text(rest, "s")   ? 1
               : same_text(rest, "m") ? MINUTE
               : same_text(rest, "h") ? HOUR
                                      : 0;
    return leading.value * unit;
}

bool quantity_seconds(const char *text, double *seconds, Error *why) {
    Number number;
    *seconds = *text != '-' && number_read(text, ".", &number, why) ? seconds_in(number) : 0;
    if (*seconds <= 0 || *seconds > YEAR)
        return fail(why, "is not a time above 0 and up to a year, such as 90s, 10m or 01:30:00");
    return true;
}
