// From what a node's links show to its verdict.
#include "judging.h"

// A link that has lost half of its lanes is only just slow, or just not.
static const double NOTICED_LINK_SHARE = 0.7;

// No job could use both ends of such a link, and it is not known which is at fault.
static void find_dead_links(const Judging *self, int index, LinkFindings links) {
    for (int round = 0; round < LINK_ROUNDS; round++) {
        const LinkTrial link = link_of(self->survey, index, round);
        if (link.partner != NO_NODE && link.rate == 0 && links.nodes[link.partner].is_cleared)
            add_finding(&self->findings[index], self->arena, NODE_NOT_JUDGED,
                        "no message came through between it and %s",
                        node_host(self->survey, link.partner));
    }
}

// Partners that are slow with everyone say nothing of this end. But if the baseline shows that all
// the links have slowed down, there are no others.
void judge_link(const Judging *self, int index, LinkFindings links) {
    const LinkEvidence found = links.nodes[index];
    self->nodes[index].link_gbs = found.best_rate / 1e9;
    if (isnan(found.best_rate) && self->live_nodes > 1 && !is_hung(&self->survey->nodes[index]))
        add_finding(&self->findings[index], self->arena, NODE_NOT_JUDGED,
                    "its link was not measured");
    if (found.is_cleared && found.best_rate < NOTICED_LINK_SHARE * links.usual)
        add_cause(self, index,
                  string_printf("its best link has %.0f%% of the usual rate",
                                100 * found.best_rate / links.usual));
    if (found.is_cleared)
        find_dead_links(self, index, links);
    if (found.slow_partners == 0)
        return;
    const bool is_blamed = links.usual > links.median && is_slow_link(links.median, links.usual)
                               ? found.slow_partners >= smaller(self->live_nodes - 1, 2)
                               : found.cleared_partners >= 2;
    add_finding(&self->findings[index], self->arena, is_blamed ? NODE_SLOW_LINK : NODE_NOT_JUDGED,
                "its link reached %s GB/s with %s, where %s %s GB/s%s",
                format_number(found.best_rate / 1e9).text,
                format_count(found.slow_partners, "partner").text,
                links.usual > links.median ? "the baseline's median is" : "the median is",
                format_number(links.usual / 1e9).text,
                is_blamed ? "" : ", and the end at fault is not known");
}

void list_links(const Survey *self, double usual, RecordedSurvey *judged, Arena *arena) {
    judged->links.exists = true;
    for (int round = 0; round < LINK_ROUNDS; round++)
        for (int i = 0; i < self->node_count; i++) {
            const LinkTrial trial = link_of(self, i, round);
            if (trial.partner <= i)
                continue;
            SurveyLink link = {.gbs = trial.rate / 1e9,
                               .latency_us = trial.rate > 0 ? 1e6 * trial.latency : NAN,
                               .slow = is_slow_link(trial.rate, usual)};
            APPEND(arena, link.hosts, node_host(self, i));
            APPEND(arena, link.hosts, node_host(self, trial.partner));
            APPEND(arena, judged->links, link);
        }
}
