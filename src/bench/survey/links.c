// Which nodes measure their links together, and which end of a slow link is at fault.
#include "bench/rank/pairs.h"
#include "survey.h"

static const double SLOW_LINK_SHARE = 0.5;

bool is_slow_link(double rate, double usual) {
    return rate == 0 || rate < SLOW_LINK_SHARE * usual;
}

LinkTrial link_of(const Survey *self, int node, int round) {
    const LinkTrial mine = self->nodes[node].links[round];
    const NodeTally *other = mine.partner == NO_NODE ? NULL : &self->nodes[mine.partner];
    if (!other || other->links[round].partner != node)
        return (LinkTrial){.partner = NO_NODE};
    const LinkTrial theirs = other->links[round];
    const LinkTrial link = {mine.partner, fmin(mine.rate, theirs.rate),
                            fmax(mine.latency, theirs.latency)};
    const bool lost_an_end = link.rate == 0 && (is_hung(other) || is_hung(&self->nodes[node]));
    return lost_an_end ? (LinkTrial){.partner = NO_NODE} : link;
}

// Whether they were partners in one of the rounds before this.
static bool have_met(const Survey *self, int node, int other, int round) {
    while (round-- > 0)
        if (link_of(self, node, round).partner == other)
            return true;
    return false;
}

// One bad node spoils a link of each of its partners too, which in a small cluster may be most of
// the links. So the median is taken over each node's best.
LinkFindings weigh_links(const Survey *self) {
    LinkFindings found = {.nodes = new_array(self->node_count, sizeof(LinkEvidence))};
    double *bests = new_array(self->node_count, sizeof *bests);
    for (int i = 0; i < self->node_count; i++) {
        bests[i] = NAN;
        for (int round = 0; round < LINK_ROUNDS; round++) {
            const LinkTrial link = link_of(self, i, round);
            bests[i] = link.partner == NO_NODE ? bests[i] : fmax(bests[i], link.rate);
        }
        found.nodes[i].best_rate = bests[i];
        found.fastest = fmax(found.fastest, bests[i]);
    }
    found.median = upper_median(bests, self->node_count);
    found.usual = fmax(found.median, self->baseline.link_rate);
    free(bests);
    for (LinkEvidence *node = found.nodes; node < found.nodes + self->node_count; node++)
        node->is_cleared = !isnan(node->best_rate) && !is_slow_link(node->best_rate, found.usual);
    for (int i = 0; i < self->node_count; i++)
        for (int round = 0; round < LINK_ROUNDS && !found.nodes[i].is_cleared; round++) {
            const int partner = link_of(self, i, round).partner;
            if (partner == NO_NODE || have_met(self, i, partner, round))
                continue;
            found.nodes[i].slow_partners++;
            found.nodes[i].cleared_partners += found.nodes[partner].is_cleared;
        }
    return found;
}

static void join(Survey *self, int a, int b) {
    self->nodes[a].partner = b;
    self->nodes[b].partner = a;
}

// Three rounds of a round robin, far apart, so that a node's partners are likely to be on different
// switches.
static bool pair_all(Survey *self, int round) {
    int *live = new_array(self->node_count, sizeof *live), count = 0;
    for (int i = 0; i < self->node_count; i++)
        if (!is_hung(&self->nodes[i]))
            live[count++] = i;
    const int rounds = round_robin_rounds(count);
    const int turn = round * (int)larger(rounds / FIRST_LINK_ROUNDS, 1);
    for (int i = 0; i < count && round < rounds; i++) {
        const int partner = round_robin_partner(i, count, turn);
        if (partner != NO_PARTNER)
            join(self, live[i], live[partner]);
    }
    free(live);
    return round < rounds;
}

// Takes a node from the list of spare ones: if possible, one that is new to the suspect.
static int take_partner(const Survey *self, int suspect, int *spare, int *count, int round) {
    int place = *count - 1;
    while (place > 0 && have_met(self, suspect, spare[place], round))
        place--;
    const int partner = spare[place];
    spare[place] = spare[--*count];
    return partner;
}

// Of the nodes without a partner, pairs those that are slow beside this rate with those that are
// not. False if it made no pair.
static bool pair_slow_with_fast(Survey *self, const LinkEvidence *evidence, double rate,
                                int round) {
    int *slow = new_array(self->node_count, sizeof *slow), slow_count = 0;
    int *fast = new_array(self->node_count, sizeof *fast), fast_count = 0;
    for (int i = 0; i < self->node_count; i++) {
        if (is_hung(&self->nodes[i]) || self->nodes[i].partner != NO_NODE)
            continue;
        if (isnan(evidence[i].best_rate) || is_slow_link(evidence[i].best_rate, rate))
            slow[slow_count++] = i;
        else
            fast[fast_count++] = i;
    }
    const int pairs = (int)smaller(slow_count, fast_count);
    for (int i = 0; i < pairs; i++) {
        const int suspect = slow[round % 2 ? i : slow_count - 1 - i]; // in case there are too many
        join(self, suspect, take_partner(self, suspect, fast, &fast_count, round));
    }
    free(slow);
    free(fast);
    return pairs > 0;
}

// Few pairs measure in these rounds, so a crowded switch cannot be what slows them. Nodes that have
// met only bad partners may have pulled the median down, so the fastest link is a yardstick too.
static bool pair_suspects(Survey *self, int round) {
    const LinkFindings found = weigh_links(self);
    const bool paired = pair_slow_with_fast(self, found.nodes, found.usual, round);
    const bool paired_more =
        pair_slow_with_fast(self, found.nodes, fmax(found.fastest, found.usual), round);
    free(found.nodes);
    return paired || paired_more;
}

bool pair_nodes(Survey *self, int round) {
    for (int i = 0; i < self->node_count; i++)
        self->nodes[i].partner = NO_NODE;
    return round < FIRST_LINK_ROUNDS ? pair_all(self, round) : pair_suspects(self, round);
}
