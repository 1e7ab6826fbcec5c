// Holds the rates of like nodes against each other, and against the user's yardsticks.
#include "judging.h"

// The lower median of the noise, so that of two nodes a disturbed one does not excuse itself.
static Reference reference_of(const RateEstimate *estimates, int count) {
    double *values = new_array(count, sizeof *values);
    Reference reference = {0};
    for (int i = 0; i < count; i++) {
        values[i] = estimates[i].gflops;
        reference.count += !isnan(values[i]);
    }
    reference.gflops = upper_median(values, count);
    for (int i = 0; i < count; i++)
        values[i] = -estimates[i].noise;
    reference.noise = -upper_median(values, count);
    free(values);
    return reference;
}

// The peers' median has an error too.
static Comparison against_peers(const Judging *self, const char *subject, RateEstimate mine,
                                Reference peers) {
    const double others = peers.count - 1;
    return (Comparison){subject, "its peers' rate", others > 0 ? mine.gflops / peers.gflops : NAN,
                        median_error(peers.noise, mine.passes) * sqrt(1 + 1 / fmax(others, 1)),
                        self->is_confirmed};
}

static void judge(const Judging *self, int node, Comparison comparison) {
    judge_comparison(&self->findings[node], self->arena, comparison, self->survey->tolerance);
}

// A contract's figure has no tolerance.
static void judge_minimum(const Judging *self, int node, double gflops, double error) {
    const double least = self->survey->min_gflops;
    self->findings[node].is_suspect |= gflops * (1 - CLOSE_TO_TOLERANCE * error) < least;
    if (gflops < least)
        add_finding(&self->findings[node], self->arena,
                    self->is_confirmed ? NODE_SLOW : NODE_NOT_JUDGED,
                    "it ran at %s GF/s, under --min-gflops %.15g%s", format_figure(gflops, 1).text,
                    least, self->is_confirmed ? "" : ", but was not run again");
}

static void judge_noise(const Judging *self, int node, double noise) {
    if (!(noise > self->survey->tolerance))
        return;
    self->findings[node].is_suspect = true;
    add_finding(&self->findings[node], self->arena, NODE_NOT_JUDGED,
                "the noise between passes is %s, which exceeds the tolerance",
                format_percent(noise).text);
}

// A median hides a node that slows down once it is warm, or every other pass. One slow pass may be
// a passing disturbance, and so may those of the first half, which came before any retest.
static void judge_slow_passes(const Judging *self, int node, RateEstimate mine, double noise) {
    const RateSeries *rates = &self->survey->nodes[node].rates;
    const double least = mine.gflops * (1 - self->survey->tolerance - BEYOND_NOISE * noise);
    const int later = (mine.passes + 1) / 2, slow = series_count_under(rates, later, least);
    self->findings[node].is_suspect |= slow > 1 || series_count_under(rates, 1, least) > 0;
    if (slow > 1)
        add_finding(&self->findings[node], self->arena,
                    self->is_confirmed && 2 * slow >= later ? NODE_SLOW : NODE_NOT_JUDGED,
                    "%d of its last %d passes ran at under %.0f%% of its usual rate", slow, later,
                    100 * least / mine.gflops);
}

static void judge_node(const Judging *self, int index, RateEstimate mine, Reference peers) {
    const EarlierRate earlier = self->survey->earlier_rates[index];
    const double error = median_error(peers.noise, mine.passes);
    SurveyNode *node = &self->nodes[index];
    const Comparison with_peers = against_peers(self, "it", mine, peers);
    node->against_peers = with_peers.share;
    node->against_baseline =
        self->uses_baseline && earlier.gflops > 0 ? mine.gflops / earlier.gflops : NAN;
    judge(self, index, with_peers);
    judge(self, index,
          (Comparison){"it", "its baseline", node->against_baseline, hypot(error, earlier.error),
                       self->is_confirmed});
    judge_minimum(self, index, mine.gflops, error);
    judge_slow_passes(self, index, mine, peers.noise);
    if (!isnan(node->against_peers) || !isnan(node->against_baseline))
        judge_noise(self, index, fmax(mine.noise, peers.noise));
}

static bool has_history(const RateSeries *rates) {
    return rates->count >= 2L * WINDOW;
}

static double lowest_rate(const RateSeries *rates) {
    return rates->lowest;
}

static double mean_rate(const RateSeries *rates) {
    return rates->sum / (double)rates->count;
}

// In a burn-in, holds one figure of all the passes against the peers', unless the node is slow
// anyway.
static void judge_history(const Judging *self, PeerGroup group, double noise, const char *subject,
                          double (*figure)(const RateSeries *rates)) {
    RateEstimate *figures = new_array(group.count, sizeof *figures);
    for (int i = 0; i < group.count; i++) {
        const RateSeries *rates = &self->survey->nodes[group.nodes[i]].rates;
        figures[i] = (RateEstimate){has_history(rates) ? figure(rates) : NAN, noise, WINDOW};
    }
    const Reference peers = reference_of(figures, group.count);
    for (int i = 0; i < group.count; i++)
        if (self->findings[group.nodes[i]].reasons[NODE_SLOW].count == 0)
            judge(self, group.nodes[i], against_peers(self, subject, figures[i], peers));
    free(figures);
}

// All the nodes may slow down together as they warm up.
static void judge_against_start(const Judging *self, int index, double noise) {
    const RateSeries *rates = &self->survey->nodes[index].rates;
    SurveyNode *node = &self->nodes[index];
    node->against_start = has_history(rates) ? node->gflops / rates->first : NAN;
    judge(self, index,
          (Comparison){"in the end it", "its first passes' rate", node->against_start,
                       M_SQRT2 * median_error(noise, WINDOW), self->is_confirmed});
}

static RateEstimate part_estimate(const NodeTally *node, int part) {
    return part < node->part_count ? series_estimate(&node->parts[part].rates)
                                   : (RateEstimate){NAN, NAN, 0};
}

// A socket beside GPUs does little and noisy work. That casts no doubt on the node, so a part's
// tolerance widens with its noise.
static void judge_part(const Judging *self, int index, int part, Reference peers) {
    const NodeTally *node = &self->survey->nodes[index];
    const RateEstimate mine = part_estimate(node, part);
    const Comparison comparison = against_peers(self, node->parts[part].name, mine, peers);
    self->nodes[index].parts.items[part] =
        (SurveyPart){node->parts[part].name, mine.gflops, comparison.share};
    judge_comparison(&self->findings[index], self->arena, comparison,
                     fmax(self->survey->tolerance, BEYOND_NOISE * comparison.error));
}

static bool is_gpu(const PartTally *part) {
    return starts_with(part->name, "GPU");
}

// A node that has no peers can still hold its GPUs against each other. Its sockets may have unequal
// numbers of threads.
static Reference reference_within(const Judging *self, int index, int part) {
    const NodeTally *node = &self->survey->nodes[index];
    const bool are_alike =
        is_gpu(&node->parts[part]) && !same_string(self->nodes[index].hardware.gpu, SEVERAL_MODELS);
    RateEstimate gpus[MAX_PARTS];
    int count = 0;
    for (; are_alike && count < node->part_count && is_gpu(&node->parts[count]); count++)
        gpus[count] = part_estimate(node, count);
    return reference_of(gpus, count);
}

// A part's peers are those in the same place on the other nodes, which have done the same work.
static void judge_parts(const Judging *self, PeerGroup group) {
    const NodeTally *nodes = self->survey->nodes;
    RateEstimate *estimates = new_array(group.count, sizeof *estimates);
    int most = 0;
    for (int i = 0; i < group.count; i++)
        most = (int)larger(most, nodes[group.nodes[i]].part_count);
    for (int part = 0; part < most; part++) {
        for (int i = 0; i < group.count; i++)
            estimates[i] = part_estimate(&nodes[group.nodes[i]], part);
        const Reference peers = reference_of(estimates, group.count);
        for (const int *index = group.nodes; index < group.nodes + group.count; index++)
            if (part < nodes[*index].part_count)
                judge_part(self, *index, part,
                           peers.count > 1 ? peers : reference_within(self, *index, part));
    }
    free(estimates);
}

Reference judge_rates(Judging *self, PeerGroup group) {
    RateEstimate *estimates = new_array(group.count, sizeof *estimates);
    for (int i = 0; i < group.count; i++)
        estimates[i] = series_estimate(&self->survey->nodes[group.nodes[i]].rates);
    const Reference peers = reference_of(estimates, group.count);
    for (int i = 0; i < group.count; i++)
        judge_node(self, group.nodes[i], estimates[i], peers);
    free(estimates);
    judge_history(self, group, peers.noise, "for a while it", lowest_rate);
    judge_history(self, group, peers.noise, "on average it", mean_rate);
    for (int i = 0; i < group.count; i++)
        judge_against_start(self, group.nodes[i], peers.noise);
    judge_parts(self, group);
    return peers;
}
