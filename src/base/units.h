// Sizes, times, rates and shares as text.
#pragma once

#include "text.h"

enum { SECONDS_PER_HOUR = 3600 };

// To three or four digits.
String format_number(double value);
// To at least four digits, with an exponent only at the extremes.
String format_figure(double value, int least_decimals);
String format_percent(double share);
// "1 rank" or "2 ranks".
String format_count(int64_t count, const char *noun);
// "7.5 GiB".
String format_bytes(double bytes);

// A rough time, for a message: "4.2 s", "3.5 min" or "1.5 h".
String format_seconds(double seconds);
// A time beside a score: "12.50 ms", "210.0 s" or "2.50 h".
String format_run_time(double seconds);
// A time beside a price, which is for an hour: "210.0 s" or "1.500 h".
String format_billed_time(double seconds);

// Between seconds since 1970 and "2026-01-31T14:05:00Z". Other text gives 0.
String format_instant(time_t moment);
time_t parse_instant(const char *text);

typedef struct {
    const char *name;
    double gflops; // in one of it
} RateUnit;

// GF/s, TF/s or PF/s, whichever suits this rate.
RateUnit rate_unit(double gflops);
String format_rate(double gflops);
