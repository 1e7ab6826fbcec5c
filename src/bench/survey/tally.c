// Adds up the nodes' reports.
#include "survey.h"

#include <limits.h>

static void list_nodes(Survey *self, const RankAddress *addresses, int ranks) {
    int *node_of = new_array(ranks, sizeof *node_of);
    for (int rank = 0; rank < ranks; rank++) {
        const int first = addresses[rank].first_rank;
        node_of[rank] = first == rank ? self->node_count++ : node_of[first];
    }
    self->nodes = new_array(self->node_count, sizeof *self->nodes);
    for (int rank = 0; rank < ranks; rank++)
        self->nodes[node_of[rank]].rank_count++;
    for (NodeTally *node = self->nodes; node < self->nodes + self->node_count; node++) {
        *node = (NodeTally){.ranks = new_array(node->rank_count, sizeof(int)),
                            .reported_round = -1,
                            .residual = NAN};
        for (int round = 0; round < LINK_ROUNDS; round++)
            node->links[round].partner = NO_NODE;
    }
    for (int rank = 0; rank < ranks; rank++) {
        NodeTally *node = &self->nodes[node_of[rank]];
        node->ranks[node->rank_count++] = rank;
    }
    free(node_of);
}

// A launcher may copy one node's environment to all, so Slurm's names count only if they all
// differ.
static void take_slurm_names(Survey *self, const RankAddress *addresses) {
    json_t *names = json_object();
    for (int i = 0; i < self->node_count; i++)
        if (*addresses[self->nodes[i].ranks[0]].slurm_name)
            json_object_set_new_nocheck(names, addresses[self->nodes[i].ranks[0]].slurm_name,
                                        json_null());
    for (int i = 0; i < self->node_count && (int)json_object_size(names) == self->node_count; i++) {
        const RankAddress *address = &addresses[self->nodes[i].ranks[0]];
        if (!same_string(address->slurm_name, address->host))
            memcpy(self->nodes[i].slurm_name, address->slurm_name, HOST_BYTES);
    }
    json_decref(names);
}

void survey_open(Survey *self, const RankAddress *addresses, int ranks) {
    self->job.ranks = ranks;
    self->job.profiles = new_array(ranks, sizeof(RankProfile));
    for (int rank = 0; rank < ranks; rank++) {
        memcpy(self->job.profiles[rank].host, addresses[rank].host, HOST_BYTES);
        self->job.profiles[rank].blas.most_callers = INT_MAX; // no BLAS is known to limit them
    }
    list_nodes(self, addresses, ranks);
    take_slurm_names(self, addresses);
    self->earlier_rates = new_array(self->node_count, sizeof *self->earlier_rates);
}

void survey_close(Survey *self) {
    for (int i = 0; i < self->node_count; i++) {
        free(self->nodes[i].ranks);
        free(self->nodes[i].parts);
    }
    free(self->nodes);
    free(self->earlier_rates);
    free(self->job.profiles);
}

int count_hung(const Survey *self) {
    int count = 0;
    for (int i = 0; i < self->node_count; i++)
        count += is_hung(&self->nodes[i]);
    return count;
}

static void add_profiles(Survey *self, NodeTally *node, const NodeReport *report) {
    const RankProfile *profiles = (const RankProfile *)(report + 1);
    for (int i = 0; i < node->rank_count; i++)
        self->job.profiles[node->ranks[i]] = profiles[i];
    node->is_open = true;
    node->proposed_n = report->n;
}

static void add_rates(NodeTally *node, const NodeReport *report) {
    series_add(&node->rates, report->gflops);
    if (!node->parts) {
        node->part_count = report->part_count;
        node->parts = new_array(node->part_count, sizeof *node->parts);
    }
    for (int i = 0; i < smaller(node->part_count, report->part_count); i++) {
        memcpy(node->parts[i].name, report->parts[i].name, sizeof node->parts[i].name);
        if (report->parts[i].gflops > 0)
            series_add(&node->parts[i].rates, report->parts[i].gflops);
    }
}

static void add_pass(NodeTally *node, const NodeReport *report) {
    node->threads = report->threads > 0 ? report->threads : node->threads;
    if (!report->has_answer)
        return;
    node->n = report->n;
    node->preempted_share = report->preempted_share;
    node->residual = fmax(node->residual, report->residual);
    condition_merge(&node->condition, &report->condition);
    if (report->outcome == TASK_DONE && report->gflops > 0)
        add_rates(node, report);
}

static void keep_first(Error *kept, const Error *why) {
    if (!*kept->text)
        *kept = *why;
}

void survey_add(Survey *self, const NodeReport *report) {
    NodeTally *node = &self->nodes[report->node];
    if (is_hung(node))
        return;
    if (report->outcome >= TASK_FAILED) {
        node->hang = report->why;
        node->has_failed = report->outcome == TASK_FAILED;
        return;
    }
    node->reported_round = report->round.number;
    self->is_asked_to_stop |= report->is_asked_to_stop;
    node->answers += report->has_answer;
    node->wrong_answers += report->outcome == TASK_WRONG;
    if (report->outcome != TASK_DONE)
        keep_first(report->outcome == TASK_WRONG ? &node->wrong_answer : &node->refusal,
                   &report->why);
    if (report->round.kind == TASK_OPEN && report->outcome != TASK_REFUSED)
        add_profiles(self, node, report);
    else if (report->round.kind == TASK_SOLVE)
        add_pass(node, report);
    else if (report->round.kind == TASK_MEASURE_LINK)
        node->links[report->round.link_rounds - 1] = report->link;
}
