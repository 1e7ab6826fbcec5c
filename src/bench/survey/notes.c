// Remarks on a survey as a whole: what it could not judge, and why.
#include "survey.h"

static void add_note(Texts *notes, Arena *arena, String note) {
    APPEND(arena, *notes, arena_text(arena, note.text));
}

static void note_baseline(const Survey *self, Texts *notes, Arena *arena) {
    const Baseline *baseline = &self->baseline;
    int unrated = 0;
    for (int i = 0; i < self->node_count; i++)
        unrated += self->earlier_rates[i].gflops == 0;
    if (!survey_uses_baseline(self))
        add_note(notes, arena,
                 (String){"The baseline was not used, since only one of the two surveys had "
                          "simulated GPUs."});
    if (unrated > 0)
        add_note(
            notes, arena,
            string_printf("The baseline has no rate for %s.", format_count(unrated, "node").text));
    if (baseline->absent_nodes > 0)
        add_note(notes, arena,
                 string_printf("This survey lacks %s of the baseline: %.500s.",
                               format_count(baseline->absent_nodes, "node").text,
                               baseline->absent_names.text));
    if (!baseline->finished)
        add_note(notes, arena, (String){"The baseline is of a survey that did not finish."});
}

static void note_nodes(const RecordedSurvey *judged, Texts *notes, Arena *arena) {
    json_t *hosts = arena_hold(arena, json_object());
    int smaller_orders = 0, far_faster = 0;
    FOR_EACH(node, judged->nodes) {
        json_object_set_new_nocheck(hosts, node->host, json_null());
        smaller_orders += node->n > 0 && node->n != judged->n;
        far_faster += node->against_peers * (1 - 2 * judged->tolerance) > 1;
    }
    if (far_faster > 0)
        add_note(notes, arena,
                 string_printf("The peers' median is far under the rate of %s. Most nodes may be "
                               "slow, which --min-gflops or a baseline would show.",
                               format_count(far_faster, "node").text));
    if (smaller_orders > 0)
        add_note(notes, arena,
                 string_printf("%s got a smaller N, so as not to hold up the others.",
                               format_count(smaller_orders, "node").text));
    if ((int)json_object_size(hosts) < judged->nodes.count)
        add_note(notes, arena,
                 (String){"Some nodes have the same host name, so a list of hosts or a baseline "
                          "cannot tell them apart."});
}

static void note_links(const Survey *self, const RecordedSurvey *judged, LinkFindings found,
                       Texts *notes, Arena *arena) {
    int between_cleared = 0;
    String slowest = {""};
    double least = INFINITY;
    for (int round = 0; round < LINK_ROUNDS; round++)
        for (int i = 0; i < self->node_count; i++) {
            const LinkTrial link = link_of(self, i, round);
            if (link.partner <= i || !is_slow_link(link.rate, found.usual) ||
                !found.nodes[i].is_cleared || !found.nodes[link.partner].is_cleared)
                continue;
            between_cleared++;
            if (link.rate < least)
                slowest =
                    string_printf("%s and %s%s", node_host(self, i), node_host(self, link.partner),
                                  link.rate == 0 ? ", and carried no message" : "");
            least = fmin(least, link.rate);
        }
    if (between_cleared > 0)
        add_note(notes, arena,
                 string_printf("Both ends of %s were fast with other partners, so the switches may "
                               "be crowded or at fault. The slowest is between %.200s.",
                               format_count(between_cleared, "slow link").text, slowest.text));
    if (judged->links.count == 1 && self->baseline.link_rate == 0)
        add_note(notes, arena, (String){"The only link has no other to be held against."});
}

Texts survey_notes(const Survey *self, const RecordedSurvey *judged, LinkFindings links,
                   Arena *arena) {
    Texts notes = {.exists = true};
    if (judged->noise > self->tolerance)
        add_note(&notes, arena,
                 string_printf("The noise between a node's passes is %s, which exceeds the "
                               "tolerance. Try a larger -n, idle nodes or a wider --tolerance.",
                               format_percent(judged->noise).text));
    if (self->baseline.exists)
        note_baseline(self, &notes, arena);
    note_nodes(judged, &notes, arena);
    note_links(self, judged, links, &notes, arena);
    if (self->round.collectors[0] == NO_NODE && self->node_count > 1)
        add_note(&notes, arena,
                 string_printf("%s finished the survey and wrote its files, since %s hung.",
                               node_host(self, self->node_count - 1), node_host(self, 0)));
    return notes;
}
