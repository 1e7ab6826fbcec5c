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
static bool pair_all(Survey *self, const int *live, int count, int round) {
    const int rounds = round_robin_rounds(count);
    if (round >= rounds)
        return false;
    const int turn = round * (int)larger(rounds / FIRST_LINK_ROUNDS, 1);
    for (int i = 0; i < count; i++) {
        const int partner = round_robin_partner(i, count, turn);
        if (partner != NO_PARTNER)
            join(self, live[i], live[partner]);
    }
    return true;
}

// A cleared node that is free, and if possible new to the suspect; or NO_NODE. `spare` lists the
// cleared ones, and loses the one that is taken.
static int take_partner(const Survey *self, int suspect, int *spare, int *count, int round) {
    if (*count == 0)
        return NO_NODE;
    int place = *count - 1;
    while (place > 0 && have_met(self, suspect, spare[place], round))
        place--;
    const int partner = spare[place];
    spare[place] = spare[--*count];
    return partner;
}

// Few pairs measure in these rounds, so a crowded switch cannot be what slows them.
static bool pair_suspects(Survey *self, const int *live, int count, int round) {
    const LinkFindings found = weigh_links(self);
    int *spare = new_array(count, sizeof *spare), spare_count = 0;
    for (int i = 0; i < count; i++)
        if (found.nodes[live[i]].is_cleared)
            spare[spare_count++] = live[i];
    bool paired = false;
    for (int i = 0; i < count; i++) {
        const int partner = found.nodes[live[i]].is_cleared
                                ? NO_NODE
                                : take_partner(self, live[i], spare, &spare_count, round);
        if (partner != NO_NODE)
            join(self, live[i], partner);
        paired |= partner != NO_NODE;
    }
    free(spare);
    free(found.nodes);
    return paired;
}

bool pair_nodes(Survey *self, int round) {
    int *live = new_array(self->node_count, sizeof *live), count = 0;
    for (int i = 0; i < self->node_count; i++) {
        self->nodes[i].partner = NO_NODE;
        if (!is_hung(&self->nodes[i]))
            live[count++] = i;
    }
    const bool paired =
        (round < FIRST_LINK_ROUNDS ? pair_all : pair_suspects)(self, live, count, round);
    free(live);
    return paired;
}
