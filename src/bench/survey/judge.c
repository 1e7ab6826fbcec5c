// From a survey's tallies to a verdict on each node, with its reasons.
#include "judging.h"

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
        add_cause(self, index, string_printf("%s", first->why_no_gpu.text));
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

static Judging begin_judging(const Survey *self, Arena *arena) {
    const int count = self->node_count;
    Judging judging = {.survey = self,
                       .arena = arena,
                       .is_confirmed = survey_has_retested(self),
                       .uses_baseline = survey_uses_baseline(self),
                       .live_nodes = count - count_hung(self),
                       .nodes = arena_array(arena, count, sizeof(SurveyNode)),
                       .findings = arena_array(arena, count, sizeof(Findings))};
    NodeHardware *hardware = arena_array(arena, count, sizeof *hardware);
    for (int i = 0; i < count; i++) {
        judging.nodes[i] = describe_node(self, i, arena);
        hardware[i] = judging.nodes[i].hardware;
        judge_outcomes(&judging, i);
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
    judged.notes = survey_notes(self, &judged, links, arena);
    free(links.nodes);
    free(judging.kinds);
    return judged;
}
