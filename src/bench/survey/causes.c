// What could make a node slow. It decides no verdict.
#include "judging.h"

void add_cause(const Judging *self, int node, String cause) {
    APPEND(self->arena, self->nodes[node].causes, arena_text(self->arena, cause.text));
}

// What all the nodes lose is no cause of one's slowness.
static void find_preemption(const Judging *self, PeerGroup group) {
    const NodeTally *nodes = self->survey->nodes;
    double least = group.count > 1 ? 1 : 0;
    for (const int *node = group.nodes; node < group.nodes + group.count; node++)
        least = fmin(least, nodes[*node].preempted_share);
    for (const int *node = group.nodes; node < group.nodes + group.count; node++)
        if (nodes[*node].preempted_share > least + self->survey->tolerance)
            add_cause(self, *node,
                      string_printf("something else had a rank's cores for %s of the last pass",
                                    format_percent(nodes[*node].preempted_share).text));
}

void find_causes(const Judging *self, PeerGroup group) {
    const NodeCondition **conditions =
        (const NodeCondition **)new_array(group.count, sizeof(const NodeCondition *));
    for (int i = 0; i < group.count; i++)
        conditions[i] = &self->survey->nodes[group.nodes[i]].condition;
    const TypicalCondition typical = typical_condition(conditions, group.count);
    find_preemption(self, group);
    for (int i = 0; i < group.count; i++) {
        const Texts said = explain_condition(conditions[i], &typical, self->arena);
        FOR_EACH(cause, said)
            APPEND(self->arena, self->nodes[group.nodes[i]].causes, *cause);
    }
    free((void *)conditions);
}
