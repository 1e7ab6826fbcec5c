// Holds a run against --min-gflops and --tolerance.
#include "run.h"

// A repeat may be long, so only what is_better_test reads is kept.
static void note_score(Requirements *self, const RecordedTest *test) {
    if (test->basis != BASIS_MEASURED || !has_score(test) ||
        (self->best.gflops > 0 && !is_better_test(test, &self->best)))
        return;
    self->best = (RecordedTest){.status = status_name(status_of(test)),
                                .precision = test->precision,
                                .gflops = test->gflops,
                                .basis = test->basis};
}

static void note_slow_ranks(Requirements *self, const RecordedTest *test) {
    const Peers peers = compare_ranks(test);
    for (int first = 0; first < peers.count && can_judge_ranks(test);) {
        const Peers alike = alike_from(peers, first);
        self->has_compared_ranks |= alike.count > 1 && alike.items[alike.count - 2].rate > 0;
        first += alike.count;
    }
    FOR_EACH(peer, peers)
        if (peer->is_slow && (!*self->slowest.text || peer->of_median < self->slowest_share)) {
            self->slowest_share = peer->of_median;
            self->slowest =
                string_printf("rank %d on %s ran at %.1f%% of its peers' rate", peer->rank,
                              test->ranks.items[peer->rank].host, 100 * peer->of_median);
        }
    free(peers.items);
}

void requirements_add(Requirements *self, RunSettings settings, const RecordedTest *test) {
    note_score(self, test);
    if (settings.tolerance > 0 && test->ranks.count > 0 && has_score(test))
        note_slow_ranks(self, test);
}

static bool reaches_minimum(const Requirements *self, double least) {
    if (self->best.gflops >= least)
        return true;
    if (self->best.gflops > 0)
        say(stderr, "hetlin: the best score, %s GF/s, is under --min-gflops %.15g",
            format_figure(self->best.gflops, 1).text, least);
    else
        say(stderr, "hetlin: no test has a measured score to hold against --min-gflops");
    return false;
}

// A burn-in's verdicts rest on all its passes, so one slow pass does not count against a rank.
static bool is_within_tolerance(const Requirements *self, const RecordedBurnIn *burn_in,
                                double tolerance) {
    String slow = burn_in->exists ? (String){""} : self->slowest;
    bool has_compared = self->has_compared_ranks;
    FOR_EACH(node, burn_in->nodes) {
        has_compared |= isfinite(node->against_start);
        if (!*slow.text && verdict_named(node->verdict) == NODE_SLOW)
            slow = string_printf("%s is slow", node->host);
    }
    if (*slow.text)
        say(stderr, "hetlin: %s, beyond --tolerance %g%%", slow.text, 100 * tolerance);
    else if (!has_compared)
        say(stderr,
            "hetlin: warning: --tolerance has judged nothing: it needs ranks with like hardware, "
            "and a test of %g s or more",
            SHORTEST_JUDGED_SECONDS);
    return !*slow.text;
}

bool requirements_are_met(const Requirements *self, RunSettings settings,
                          const RecordedBurnIn *burn_in) {
    const bool is_fast = reaches_minimum(self, settings.min_gflops);
    return (settings.tolerance == 0 || is_within_tolerance(self, burn_in, settings.tolerance)) &&
           is_fast;
}
