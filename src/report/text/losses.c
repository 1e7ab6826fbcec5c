// Rpeak, and the way from there to a test's score.
#include "record/explain.h"
#include "report.h"

#include <math.h>

// Smaller losses share a line.
static const double SMALLEST_LISTED = 0.002;

void print_rpeak(FILE *stream, double given, const JobProfile *job) {
    const Rpeak rpeak = find_rpeak(given, job);
    if (rpeak.rate == 0) {
        say(stream, "Rpeak: unknown, since %s; --rpeak gives it", rpeak.lines[0].text);
        return;
    }
    say(stream, "Rpeak: %.1f GF/s, %s", rpeak.rate / 1e9, rpeak.given ? "as given" : "from:");
    for (int i = 0; i < rpeak.line_count; i++)
        say(stream, "  %s", rpeak.lines[i].text);
}

// `from` is 0 where rates would be simulated ones.
static void print_link(FILE *stream, char sign, double share, double from, const char *label) {
    char rate[32] = "";
    if (from > 0)
        snprintf(rate, sizeof rate, " %*.1f GF/s", (int)fmax(log10(from / 1e9), 0) + 4,
                 fabs(share) * from / 1e9);
    say(stream, "  %c %5.1f%%%s  %s", sign, 100 * fabs(share), rate, label);
}

static void print_loss(FILE *stream, double share, double from, const char *label) {
    if (fabs(share) >= 0.0005)
        print_link(stream, share < 0 ? '+' : '-', share, from, label);
}

void print_losses(FILE *stream, const JobProfile *job, const TestResult *result) {
    const LossChain *chain = &result->losses;
    const double from = job_is_simulated(job) ? 0 : chain->from;
    double small = 0;
    say(stream, "From the peak to the score:");
    print_link(stream, ' ', 1, from,
               chain->from_rpeak ? "Rpeak" : "what the devices' multiplies can do");
    for (Loss loss = 0; loss < LOSS_COUNT; loss++) {
        const double share = chain->shares[loss];
        if (fabs(share) < SMALLEST_LISTED)
            small += share;
        else
            print_loss(stream, share, from,
                       loss == LOSS_DGEMM && share < 0
                           ? "DGEMM runs above Rpeak, as at a boosted clock"
                           : loss_label(loss));
    }
    print_loss(stream, small, from, "smaller losses");
    print_loss(stream, chain->unaccounted_share, from, "not accounted for");
    print_link(stream, '=', chain->score_share, from, "the score");
    if (*chain->advice.text)
        say(stream, "Largest loss that you can change: %s: %s.", loss_label(chain->advised),
            chain->advice.text);
    else
        say(stream, "No loss that you can change is over 1%% of the score.");
}
