#include "report.h"

#include <unistd.h>

enum { BAR_LENGTH = 30 };
static const double BAR_PAUSE = 0.5, SHORTEST_LINE_PAUSE = 1, LONGEST_LINE_PAUSE = 60;

Progress progress_begin(int64_t n, bool shows_rate) {
    return (Progress){n, linpack_flops(n), isatty(STDERR_FILENO), .shows_rate = shows_rate};
}

// In a log the pauses double, so that a short run has a few lines and a long one not too many.
static double pause_after(const Progress *progress) {
    return progress->at_terminal
               ? BAR_PAUSE
               : fmin(fmax(progress->shown_seconds, SHORTEST_LINE_PAUSE), LONGEST_LINE_PAUSE);
}

void progress_show(Progress *progress, double flops_done, double seconds) {
    if (progress->flops == 0 || flops_done == 0 ||
        seconds < progress->shown_seconds + pause_after(progress))
        return;
    const double share = flops_done / progress->flops;
    char rate[32] = "";
    if (progress->shows_rate)
        snprintf(rate, sizeof rate, " at %.1f GF/s",
                 (flops_done - progress->shown_flops) / (seconds - progress->shown_seconds) / 1e9);
    const String state =
        string_printf("%.0f%% of N = %lld%s, %s left", floor(100 * share), (long long)progress->n,
                      rate, format_seconds(seconds * (1 - share) / share).text);
    if (progress->at_terminal) {
        char bar[BAR_LENGTH + 1] = "";
        for (int i = 0; i < BAR_LENGTH; i++)
            bar[i] = i < share * BAR_LENGTH ? '#' : '.';
        fprintf(stderr, "\r[%s] %s\033[K", bar, state.text);
    } else {
        say(stderr, "Progress: %s", state.text);
    }
    progress->shown_flops = flops_done;
    progress->shown_seconds = seconds;
}

void progress_end(const Progress *progress) {
    if (progress->at_terminal && progress->shown_seconds > 0)
        fputs("\r\033[K", stderr);
}
