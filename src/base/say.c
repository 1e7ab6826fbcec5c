#include "say.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <string.h>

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

Amount format_bytes(double bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB"};
    int unit = 0;
    for (bytes /= 1024; bytes >= 1024 && unit + 1 < COUNT_OF(units); bytes /= 1024)
        unit++;
    Amount amount;
    snprintf(amount.text, sizeof amount.text, "%.1f %s", bytes, units[unit]);
    return amount;
}

Amount format_seconds(double seconds) {
    Amount amount;
    if (seconds < 100)
        snprintf(amount.text, sizeof amount.text, "%.2g s",
                 seconds < 10 ? seconds : floor(seconds));
    else if (seconds < 6000)
        snprintf(amount.text, sizeof amount.text, "%.1f min", seconds / 60);
    else
        snprintf(amount.text, sizeof amount.text, "%.1f h", seconds / 3600);
    return amount;
}
