// From a survey's tallies to a verdict on each node, with its reasons.
#include "judging.h"

// A link that has lost half of its lanes is only just slow, or just not.
static const double NOTICED_LINK_SHARE = 0.7;

static NodeHardware hardware_of(const Survey *survey, const NodeTally *node) {
    NodeSum sum = {.threads = node->threads};
    if (!node->is_open || node->threads == 0)
        return (NodeHardware){.cpu = "", .gpu = "", .driver = "", .blas_kernel = ""};
    for (int i = 0; i < node->rank_count; i++)
        node_add_rank(&sum, &survey->job.profiles[node->ranks[i]]);
    return node_hardware(&sum);
}

static SurveyNode describe_node(const Survey *survey, int index, Arena *arena) {
    const NodeTally *node = &survey->nodes[index];
    const RateEstimate rate = series_estimate(&node->rates);
    SurveyNode described = {.host = node_host(survey, index),
                            .slurm_name = node->slurm_name,
                            .causes.exists = true,
                            .n = node->n,
                            .passes = node->rates.count,
                            .gflops = rate.gflops,
                            .noise = rate.noise,
                            .against_peers = NAN,
                            .against_baseline = NAN,
                            .against_start = NAN,
                            .residual = node->residual,
                            .hardware = hardware_of(survey, node),
                            .condition = describe_condition(&node->condition, arena)};
    for (int part = 0; part < node->part_count; part++)
        APPEND(arena, described.parts, (SurveyPart){node->parts[part].name, NAN, NAN});
    return described;
}

// All that needs no other node.
static void judge_outcomes(const Judging *self, int index) {
    const NodeTally *node = &self->survey->nodes[index];
    const char *idle_gpus = self->survey->job.profiles[node->ranks[0]].idle_gpus.text;
    Findings *findings = &self->findings[index];
    if (is_hung(node))
        add_finding(findings, self->arena, NODE_HUNG, "%s", node->hang.text);
    if (node->wrong_answers > 0)
        add_finding(findings, self->arena, NODE_WRONG, "%lld of its %s went wrong: %s",
                    (long long)node->wrong_answers, format_count(node->answers, "solve").text,
                    node->wrong_answer.text);
    if (*node->refusal.text)
        add_finding(findings, self->arena, NODE_DIFFERENT, "it could not start: %s",
                    node->refusal.text);
    if (node->rates.count == 0 && verdict_from(findings) == NODE_SOUND)
        add_finding(findings, self->arena, NODE_NOT_JUDGED, "it has not finished a pass");
    if (*idle_gpus)
        add_finding(findings, self->arena, NODE_NOT_JUDGED, "no rank drove these GPUs: %s",
                    idle_gpus);
    if (uncorrected_errors(&node->condition) > 0)
        add_finding(findings, self->arena, NODE_NOT_JUDGED,
                    "a GPU had uncorrected ECC errors during the survey");
}

static void add_cause(const Judging *self, int node, String cause) {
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

static void find_causes(const Judging *self, PeerGroup group) {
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

static int by_kind(const void *a, const void *b, void *context) {
    const NodeKind *kinds = context;
    return kinds[*(const int *)a].index - kinds[*(const int *)b].index;
}

// The kind that most nodes have, or of two such the faster.
typedef struct {
    NodeKind kind;
    Reference rates;
} UsualKind;

static UsualKind judge_kinds(Judging *self) {
    const int count = self->survey->node_count;
    int *order = new_array(count, sizeof *order), known = 0;
    for (int i = 0; i < count; i++)
        if (self->kinds[i].count > 0)
            order[known++] = i;
    qsort_r(order, known, sizeof *order, by_kind, self->kinds);
    UsualKind usual = {.rates = {0, NAN, NAN}};
    for (int first = 0; first < known; first += self->kinds[order[first]].count) {
        const NodeKind kind = self->kinds[order[first]];
        const PeerGroup group = {kind.count, order + first};
        const Reference rates = judge_rates(self, group);
        find_causes(self, group);
        if (kind.count > usual.kind.count ||
            (kind.count == usual.kind.count && rates.gflops > fmax(usual.rates.gflops, 0)))
            usual = (UsualKind){kind, rates};
    }
    free(order);
    return usual;
}

// If no two nodes are alike, there is no rest to differ from.
static void judge_hardware(const Judging *self, int index, NodeKind usual) {
    const NodeKind kind = self->kinds[index];
    const RankProfile *first = &self->survey->job.profiles[self->survey->nodes[index].ranks[0]];
    if (kind.count == 0 || kind.index == usual.index || usual.count < 2)
        return;
    SurveyNode *node = &self->nodes[index];
    const NodeHardware *theirs = &self->nodes[usual.index].hardware;
    add_finding(&self->findings[index], self->arena, NODE_DIFFERENT, "%s",
                describe_difference(&node->hardware, theirs, usual.count).text);
    if (node->hardware.gpus == 0 && theirs->gpus > 0 && *first->why_no_gpu.text)
        APPEND(self->arena, node->causes, first->why_no_gpu.text);
}

static void judge_memory(const Judging *self, int index) {
    const NodeHardware *now = &self->nodes[index].hardware;
    const NodeHardware then = {.memory_bytes = self->survey->earlier_rates[index].memory_bytes};
    if (now->memory_bytes > 0 && now->memory_bytes < then.memory_bytes &&
        !has_like_memory(now, &then))
        add_finding(&self->findings[index], self->arena, NODE_DIFFERENT,
                    "it has %s of memory, and had %s in the baseline",
                    format_bytes((double)now->memory_bytes).text,
                    format_bytes((double)then.memory_bytes).text);
}

// For a node that is at fault anyway, this would be no reason.
static void require_yardstick(const Judging *self, int index) {
    const SurveyNode *node = &self->nodes[index];
    if (node->passes > 0 && isnan(node->against_peers) && isnan(node->against_baseline) &&
        self->survey->min_gflops == 0 && !is_at_fault(verdict_from(&self->findings[index])))
        add_finding(&self->findings[index], self->arena, NODE_NOT_JUDGED,
                    "it has no peers, and neither --min-gflops nor a baseline");
}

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
static void judge_link(const Judging *self, int index, LinkFindings links) {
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

static void list_links(const Survey *self, double usual, RecordedSurvey *judged, Arena *arena) {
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

static Judging begin_judging(const Survey *self, Arena *arena) {
    const int count = self->node_count;
    Judging judging = {.survey = self,
                       .arena = arena,
                       .is_confirmed = survey_has_retested(self),
                       .uses_baseline = survey_uses_baseline(self),
                       .nodes = arena_array(arena, count, sizeof(SurveyNode)),
                       .findings = arena_array(arena, count, sizeof(Findings))};
    NodeHardware *hardware = arena_array(arena, count, sizeof *hardware);
    for (int i = 0; i < count; i++) {
        judging.nodes[i] = describe_node(self, i, arena);
        hardware[i] = judging.nodes[i].hardware;
        judge_outcomes(&judging, i);
        judging.live_nodes += !is_hung(&self->nodes[i]);
    }
    judging.kinds = sort_into_kinds(hardware, count);
    return judging;
}

RecordedSurvey survey_judge(const Survey *self, Arena *arena, bool *has_suspect) {
    Judging judging = begin_judging(self, arena);
    const UsualKind usual = judge_kinds(&judging);
    const LinkFindings links = weigh_links(self);
    *has_suspect = false;
    for (int i = 0; i < self->node_count; i++) {
        const Findings *findings = &judging.findings[i];
        judge_hardware(&judging, i, usual.kind);
        judge_memory(&judging, i);
        judge_link(&judging, i, links);
        require_yardstick(&judging, i);
        judging.nodes[i].verdict = verdict_name(verdict_from(findings));
        judging.nodes[i].reasons = all_reasons(findings, arena);
        *has_suspect |= findings->is_suspect && verdict_from(findings) >= NODE_SLOW;
    }
    RecordedSurvey judged = {
        .exists = true,
        .finished = self->round.kind == TASK_END && !self->is_asked_to_stop,
        .n = self->round.n,
        .passes = self->round.passes,
        .precision = format_name(self->test.precision),
        .tolerance = self->tolerance,
        .min_gflops = self->min_gflops,
        .median_gflops = usual.rates.gflops,
        .noise = usual.rates.noise,
        .median_link_gbs = links.median / 1e9,
        .nodes = {true, self->node_count, self->node_count, judging.nodes},
    };
    list_links(self, links.usual, &judged, arena);
    judged.notes = survey_notes(self, &judged, arena);
    free(links.nodes);
    free(judging.kinds);
    return judged;
}
