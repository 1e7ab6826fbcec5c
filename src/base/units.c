#include "units.h"

#include <math.h>

#define INSTANT_FORMAT "%Y-%m-%dT%H:%M:%SZ"

String format_number(double value) {
    const double size = fabs(value);
    if (size < 1 || size >= 1e12)
        return string_printf("%.3g", value);
    return string_printf("%.*f", size >= 1000 ? 0 : size >= 100 ? 1 : 2, value);
}

String format_figure(double value, int least_decimals) {
    enum { MOST_DECIMALS = 9 };
    const int decimals = value > 0 ? (int)fmax(least_decimals, 3 - floor(log10(value))) : 0;
    return decimals > MOST_DECIMALS || value >= 1e12 ? string_printf("%.3e", value)
                                                     : string_printf("%.*f", decimals, value);
}

String format_percent(double share) {
    return share != 0 && fabs(share) < 0.001 ? string_printf("%.2g%%", 100 * share)
                                             : string_printf("%.1f%%", 100 * share);
}

String format_count(int64_t count, const char *noun) {
    return string_printf("%lld %s%s", (long long)count, noun, plural(count));
}

String format_bytes(double bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB"};
    int unit = 0;
    for (bytes /= 1024; bytes >= 1024 && unit + 1 < COUNT_OF(units); bytes /= 1024)
        unit++;
    return string_printf("%.1f %s", bytes, units[unit]);
}

String format_seconds(double seconds) {
    if (seconds < 100)
        return string_printf("%.2g s", seconds < 10 ? seconds : floor(seconds));
    if (seconds < 6000)
        return string_printf("%.1f min", seconds / 60);
    return string_printf("%.1f h", seconds / SECONDS_PER_HOUR);
}

String format_run_time(double seconds) {
    if (seconds >= 2 * SECONDS_PER_HOUR)
        return string_printf("%s h", format_number(seconds / SECONDS_PER_HOUR).text);
    if (seconds < 0.1)
        return string_printf("%s ms", format_number(seconds * 1000).text);
    return string_printf("%s s", format_number(seconds).text);
}

String format_billed_time(double seconds) {
    if (seconds >= SECONDS_PER_HOUR)
        return string_printf("%s h", format_figure(seconds / SECONDS_PER_HOUR, 0).text);
    return string_printf("%s s", format_figure(seconds, 0).text);
}

String format_instant(time_t moment) {
    String instant;
    strftime(instant.text, sizeof instant.text, INSTANT_FORMAT, gmtime_r(&moment, &(struct tm){0}));
    return instant;
}

time_t parse_instant(const char *text) {
    struct tm moment = {0};
    return strptime(text, INSTANT_FORMAT, &moment) ? timegm(&moment) : 0;
}

RateUnit rate_unit(double gflops) {
    return gflops < 1e4   ? (RateUnit){"GF/s", 1}
           : gflops < 1e7 ? (RateUnit){"TF/s", 1e3}
                          : (RateUnit){"PF/s", 1e6};
}

String format_rate(double gflops) {
    const RateUnit unit = rate_unit(gflops);
    return string_printf("%s %s", format_number(gflops / unit.gflops).text, unit.name);
}
