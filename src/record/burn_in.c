// The verdict on each node of a burn-in. Only running figures are kept, however long it lasts.
#include "odd_nodes.h"
#include "peers.h"
#include "record_json.h"
#include "report/text/report.h"
#include "saved.h"

// Rates are taken over periods: whole passes, which last at least this long together.
static const double SHORTEST_PERIOD = 0.25;
enum { PERIODS_COMPARED = 3 };

typedef struct {
    Effort effort[PLACE_COUNT]; // of this period
    int threads;
    bool worked; // in some test of this job that ran to the end and did not fail
    int64_t periods, whole_periods;
    double sum, first[PERIODS_COMPARED], last[PERIODS_COMPARED];
} Trend;

struct BurnIn {
    RunSettings settings;
    const JobProfile *job;
    Trend *ranks;
    int node_count, *node_of; // for each rank
    Node *nodes;
    double seconds, period_seconds;
    bool period_is_partial; // some of its passes' work was done in another job, or not at all
    json_t *faults;         // a count for each suspect's host
    uint64_t *fingerprints; // each test's first, or 0
    int64_t tests, passed_tests, wrong_answers, changed_answers;
    int64_t unexplained_answers; // wrong, with no suspect
};

static void group_by_host(BurnIn *self) {
    json_t *numbers = json_object();
    for (int rank = 0; rank < self->job->ranks; rank++) {
        const RankProfile *profile = &self->job->profiles[rank];
        if (!json_object_get(numbers, profile->host))
            json_object_set_new_nocheck(numbers, profile->host, json_integer(self->node_count++));
        self->node_of[rank] = (int)saved_number(numbers, profile->host);
        node_add_rank(&self->nodes[self->node_of[rank]], profile);
    }
    json_decref(numbers);
}

BurnIn *burn_in_open(RunSettings settings, const JobProfile *job) {
    BurnIn *self = new_array(1, sizeof *self);
    *self = (BurnIn){settings,
                     job,
                     new_array(job->ranks, sizeof(Trend)),
                     .node_of = new_array(job->ranks, sizeof(int)),
                     .nodes = new_array(job->ranks, sizeof(Node)),
                     .faults = json_object(),
                     .fingerprints = new_array(settings.sweep_length, sizeof(uint64_t))};
    group_by_host(self);
    return self;
}

// A fault counts once against a node, however many of its ranks are suspects.
static void count_faults(BurnIn *self, const json_t *faults) {
    size_t index, other;
    const json_t *fault, *suspect;
    json_array_foreach(faults, index, fault) {
        json_t *counts = json_object();
        json_array_foreach(json_object_get(fault, "suspects"), other, suspect) {
            const char *host = saved_text(suspect, "host");
            json_object_set_new(
                counts, host,
                json_integer(json_integer_value(json_object_get(self->faults, host)) + 1));
        }
        json_object_update_new(self->faults, counts);
    }
}

static double period_rate(const Trend *trend) {
    return effort_gflops(trend->effort[HOST]) + effort_gflops(trend->effort[GPU]);
}

// A partial period has another mix of tests than the rest, so only its peers can be held against
// it.
static void end_period(Trend *trend, bool is_partial) {
    const double rate = period_rate(trend);
    memset(trend->effort, 0, sizeof trend->effort);
    if (rate == 0)
        return;
    trend->periods++;
    trend->sum += rate;
    if (is_partial)
        return;
    if (trend->whole_periods < PERIODS_COMPARED)
        trend->first[trend->whole_periods] = rate;
    trend->last[trend->whole_periods++ % PERIODS_COMPARED] = rate;
}

static void end_pass(BurnIn *self) {
    if (self->period_seconds > 0 && self->period_seconds < SHORTEST_PERIOD)
        return;
    for (int rank = 0; rank < self->job->ranks; rank++)
        end_period(&self->ranks[rank], self->period_is_partial);
    self->period_seconds = 0;
    self->period_is_partial = false;
}

static void note_answer(BurnIn *self, int64_t index, const TestResult *result) {
    uint64_t *first = &self->fingerprints[index % self->settings.sweep_length];
    *first = *first ? *first : result->fingerprint;
    self->changed_answers += result->fingerprint != *first;
}

static void add_effort(Trend *trend, const RankResult *part, double scale) {
    for (Place place = 0; place < PLACE_COUNT; place++) {
        trend->effort[place].flops += scale * part->tally.of[place][PHASE_MULTIPLY].flops;
        trend->effort[place].seconds += part->tally.of[place][PHASE_MULTIPLY].seconds;
    }
}

static bool multiplied(const RankResult *part) {
    return part->tally.of[HOST][PHASE_MULTIPLY].flops + part->tally.of[GPU][PHASE_MULTIPLY].flops >
           0;
}

// It got nothing to multiply, but its wanted share is in proportion to a rate that was measured.
static bool was_dropped_for_its_rate(const BurnIn *self, const RankResult *part) {
    return !self->settings.fixes_balance && !multiplied(part) && part->share_wanted > 0 &&
           (part->sits_out == SITS_TOO_SLOW || part->planned_rate > 0);
}

// Such a rank counts as its median working peer did, scaled by the ratio of their wanted shares.
static void note_dropped_ranks(BurnIn *self, const TestResult *result) {
    const int count = result->rank_count;
    Peer *peers = new_array(count, sizeof *peers);
    for (int rank = 0; rank < count; rank++) {
        const RankResult *part = &result->ranks[rank];
        peers[rank] =
            peer_of(self->job, rank, part->threads, multiplied(part) ? part->share_wanted : 0);
    }
    compare_with_peers(peers, count);
    for (int first = 0, alike; first < count; first += alike) {
        alike = count_alike(peers + first, count - first);
        const Peer *median = median_peer(peers + first, alike);
        for (const Peer *peer = peers + first; median && peer < peers + first + alike; peer++)
            if (was_dropped_for_its_rate(self, &result->ranks[peer->rank]))
                add_effort(&self->ranks[peer->rank], &result->ranks[median->rank],
                           result->ranks[peer->rank].share_wanted / median->rate);
    }
    free(peers);
}

static void note_efforts(BurnIn *self, const TestResult *result) {
    self->seconds += seconds_here(result);
    self->period_seconds += seconds_here(result);
    for (int node = 0; node < self->node_count; node++)
        self->nodes[node].threads = 0;
    // A matrix of one block has no update.
    const bool has_update = result->test.n > result->test.nb;
    bool any_dropped = false;
    for (int rank = 0; rank < result->rank_count; rank++) {
        const RankResult *part = &result->ranks[rank];
        self->nodes[self->node_of[rank]].threads += part->threads + part->host_cores;
        self->ranks[rank].threads = part->threads;
        self->ranks[rank].worked |= has_update ? multiplied(part) : part->matrix_share > 0;
        add_effort(&self->ranks[rank], part, 1);
        any_dropped |= was_dropped_for_its_rate(self, part);
    }
    if (any_dropped)
        note_dropped_ranks(self, result);
}

void burn_in_add(BurnIn *self, int64_t index, const TestResult *result) {
    count_faults(self, result->lists.faults);
    self->tests++;
    self->passed_tests += result->status == TEST_PASSED;
    self->wrong_answers += result->status == TEST_FAILED;
    self->unexplained_answers +=
        result->status == TEST_FAILED && json_array_size(result->lists.faults) == 0;
    self->period_is_partial |=
        result->is_recalled || was_resumed(result) || result->status == TEST_STOPPED;
    if (!result->is_recalled &&
        (result->status == TEST_PASSED || result->status == TEST_UNCHECKED)) {
        note_efforts(self, result);
        if (self->settings.reproducible && !was_resumed(result))
            note_answer(self, index, result);
    }
    if ((index + 1) % self->settings.sweep_length == 0)
        end_pass(self);
}

static double median_of_three(const double values[PERIODS_COMPARED]) {
    return fmax(fmin(values[0], values[1]), fmin(fmax(values[0], values[1]), values[2]));
}

// NaN where there is too little to compare.
static double against_start(Trend trend) {
    if (trend.whole_periods < 2 || !trend.worked)
        return NAN;
    if (trend.whole_periods < 2L * PERIODS_COMPARED)
        return trend.last[(trend.whole_periods - 1) % PERIODS_COMPARED] / trend.first[0];
    return median_of_three(trend.last) / median_of_three(trend.first);
}

static double mean_rate(const Trend *trend) {
    return trend->periods > 0 ? trend->sum / (double)trend->periods : period_rate(trend);
}

// What a node's ranks show. A node is as slow as its slowest rank; a share is NaN if unknown.
typedef struct {
    double against_peers, against_start;
    int idle_ranks;
} Findings;

// Each rank's mean rate over the median of those of its kind that worked.
static void hold_against_peers(const BurnIn *self, Findings *findings) {
    const int count = self->job->ranks;
    Peer *peers = new_array(count, sizeof *peers);
    for (int rank = 0; rank < count; rank++) {
        const Trend *trend = &self->ranks[rank];
        peers[rank] =
            peer_of(self->job, rank, trend->threads, trend->worked ? mean_rate(trend) : 0);
    }
    compare_with_peers(peers, count);
    for (int first = 0, alike; first < count; first += alike) {
        alike = count_alike(peers + first, count - first);
        const double median = median_rate(peers + first, alike);
        for (const Peer *peer = peers + first; alike > 1 && peer < peers + first + alike; peer++) {
            const Trend *trend = &self->ranks[peer->rank];
            double *least = &findings[self->node_of[peer->rank]].against_peers;
            // The rate of one that never worked does not depend on the tests' length.
            if (median > 0 && mean_rate(trend) > 0 &&
                (self->seconds >= SHORTEST_PERIOD || !trend->worked))
                *least = fmin(*least, mean_rate(trend) / median);
        }
    }
    free(peers);
}

// For each node. The caller frees them.
static Findings *examine_nodes(const BurnIn *self) {
    Findings *findings = new_array(self->node_count, sizeof *findings);
    for (int node = 0; node < self->node_count; node++)
        findings[node] = (Findings){NAN, NAN, 0};
    for (int rank = 0; rank < self->job->ranks; rank++) {
        Findings *found = &findings[self->node_of[rank]];
        found->against_start = fmin(found->against_start, against_start(self->ranks[rank]));
        found->idle_ranks += !self->ranks[rank].worked;
    }
    hold_against_peers(self, findings);
    return findings;
}

// Why the node cannot be called sound, whatever its figures.
static json_t *reasons_json(const BurnIn *self, const Node *node, int idle_ranks,
                            const String *difference) {
    json_t *reasons = json_array();
    if (idle_ranks == node->ranks)
        json_array_append_new(reasons, json_string("it did no work in a test that passed"));
    else if (idle_ranks > 0)
        json_array_append_new(
            reasons, json_sprintf("%d of its %d ranks did no work", idle_ranks, node->ranks));
    if (*difference->text)
        json_array_append_new(reasons, text_json(difference->text));
    if (idle_ranks < node->ranks && self->unexplained_answers + self->changed_answers > 0)
        json_array_append_new(reasons, json_string("a wrong or changed answer names no node"));
    if (idle_ranks < node->ranks && self->passed_tests + self->wrong_answers == 0)
        json_array_append_new(reasons, json_string("no residual was checked"));
    return reasons;
}

// It takes the references of `host` and `reasons`.
static json_t *node_json(json_t *host, json_int_t faults, Findings found, json_t *reasons) {
    const char *verdict = faults > 0                                                    ? "suspect"
                          : fmin(found.against_peers, found.against_start) < WELL_UNDER ? "slow"
                          : json_array_size(reasons) > 0 ? "not judged"
                                                         : "sound";
    return json_pack("{so sI so so ss so}", "host", host, "faults", faults, "against_peers",
                     number_json(found.against_peers), "against_start",
                     number_json(found.against_start), "verdict", verdict, "reasons", reasons);
}

static json_t *nodes_json(const BurnIn *self) {
    json_t *list = json_array(), *unlisted = json_copy(self->faults), *count;
    Findings *findings = examine_nodes(self);
    String *differences = find_odd_nodes(self->nodes, self->node_count);
    for (int i = 0; i < self->node_count; i++) {
        json_t *host = text_json(self->nodes[i].first->host);
        const json_int_t faults =
            json_integer_value(json_object_get(self->faults, json_string_value(host)));
        json_object_del(unlisted, json_string_value(host));
        json_array_append_new(list,
                              node_json(host, faults, findings[i],
                                        reasons_json(self, &self->nodes[i], findings[i].idle_ranks,
                                                     &differences[i])));
    }
    const char *host;
    json_object_foreach(unlisted, host, count) {
        json_array_append_new(list, node_json(json_string(host), json_integer_value(count),
                                              (Findings){NAN, NAN, 0},
                                              json_pack("[s]", "only an earlier job had it")));
    }
    json_decref(unlisted);
    free(differences);
    free(findings);
    return list;
}

json_t *burn_in_verdict(const BurnIn *self) {
    return json_pack("{sI sI so so}", "tests", (json_int_t)self->tests, "wrong_answers",
                     (json_int_t)self->wrong_answers, "changed_answers",
                     self->settings.reproducible ? json_integer(self->changed_answers)
                                                 : json_null(),
                     "nodes", nodes_json(self));
}

void burn_in_close(BurnIn *self) {
    if (!self)
        return;
    json_decref(self->faults);
    free(self->ranks);
    free(self->node_of);
    free(self->nodes);
    free(self->fingerprints);
    free(self);
}
