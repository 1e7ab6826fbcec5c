// The times and prices of a history. hetlin never leaves the C locale.
#include "reading.h"

#include <math.h>

enum { FIRST_YEAR = 1970, MOST_OFFSET_SECONDS = 14 * 3600, LONGEST_PRICE = 40 };
static const double LEAST_PRICE = 1e-6, MOST_PRICE = 1e6;
static const char DIGITS[] = "0123456789";

bool looks_like_date(const char *text) {
    const size_t first = strspn(text, DIGITS);
    if (!first || !text[first] || !strchr("-/.", text[first]))
        return false;
    const char *second = text + first + 1;
    return second[strspn(second, DIGITS)] == text[first];
}

// Each skip_ function returns what follows the part that it read, or NULL if that is malformed.
static const char *skip_date(const char *text, double *time) {
    static const char *const formats[] = {"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y"};
    for (int i = 0; i < COUNT_OF(formats); i++) {
        struct tm date = {0};
        const char *rest = strptime(text, formats[i], &date);
        if (!rest || 1900 + date.tm_year < FIRST_YEAR)
            continue;
        const int day = date.tm_mday;
        *time = (double)timegm(&date);
        // timegm moves 30 February into March.
        return date.tm_mday == day ? rest : NULL;
    }
    return NULL;
}

static const char *skip_fraction(const char *text, double *time) {
    if ((*text != '.' && *text != ',') || !strspn(text + 1, DIGITS))
        return text;
    const char *end = text + 1 + strspn(text + 1, DIGITS);
    char fraction[16];
    snprintf(fraction, sizeof fraction, ".%.*s", (int)(end - text - 1), text + 1);
    *time += strtod(fraction, NULL);
    return end;
}

static const char *skip_clock(const char *text, double *time) {
    if (!*text)
        return text;
    struct tm clock = {0};
    const char *rest = strchr("Tt ", *text) ? strptime(text + 1, "%H:%M", &clock) : NULL;
    const bool has_seconds = rest && *rest == ':';
    if (has_seconds)
        rest = strptime(rest, ":%S", &clock);
    *time += 3600 * clock.tm_hour + 60 * clock.tm_min + clock.tm_sec;
    return rest && has_seconds ? skip_fraction(rest, time) : rest;
}

static const char *skip_offset(const char *text, double *time) {
    text += strspn(text, " ");
    if (strcasecmp(text, "UTC") == 0 || strcasecmp(text, "GMT") == 0 || strcasecmp(text, "Z") == 0)
        return text + strlen(text);
    struct tm zone = {0};
    const char *rest = strptime(text, "%z", &zone);
    *time -= (double)zone.tm_gmtoff;
    return labs(zone.tm_gmtoff) <= MOST_OFFSET_SECONDS ? rest : NULL;
}

bool read_time(Reading *reading, const char *text, double *time) {
    const size_t first = strspn(text, DIGITS);
    if (looks_like_date(text) && first <= 2 && text[first] != '.')
        return fail_here(reading,
                         "the date '%.40s' is ambiguous, as the day or the month may come "
                         "first; write it as YYYY-MM-DD",
                         text);
    const char *rest = skip_date(text, time);
    rest = rest ? skip_clock(rest, time) : NULL;
    if (rest && !*rest)
        reading->history->assumes_utc = true;
    else if (rest)
        rest = skip_offset(rest, time);
    return (rest && !*rest) ||
           fail_here(reading, "'%.40s' is not a date and time, such as 2026-01-31T14:05:00Z", text);
}

// NaN unless all of it is a decimal number, with or without a dollar sign.
static double dollars_in(const char *text) {
    char plain[LONGEST_PRICE + 1];
    if (strlen(text) > LONGEST_PRICE)
        return NAN;
    snprintf(plain, sizeof plain, "%s", text + (*text == '$'));
    char *comma = strchr(plain, ','), *end;
    if (comma)
        *comma = '.';
    const double value = strtod(plain, &end);
    const bool decimal = end > plain && end <= plain + strspn(plain, " 0123456789.eE+-");
    end += strspn(end, " ");
    return decimal && !end[*end == '$'] ? value : NAN;
}

bool read_price(const Reading *reading, const char *text, double *price) {
    *price = dollars_in(text);
    return (*price >= LEAST_PRICE && *price <= MOST_PRICE) ||
           fail_here(reading, "'%.40s' is not a price from %g to %g, such as 0.75", text,
                     LEAST_PRICE, MOST_PRICE);
}
