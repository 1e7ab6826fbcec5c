#include "changes.h"

#include <math.h>

// The chance that noise alone has any node of the two surveys named.
static const double FALSE_ALARMS = 0.01;
// A link counts as changed if its rate has halved or doubled.
static const double LINK_FACTOR = 2;

enum { LONGEST_VALUE = 32 };

bool rates_are_of_one_kind(const Record *a, const Record *b) {
    return same_string(a->survey.precision, b->survey.precision) && a->simulated == b->simulated;
}

bool rates_are_comparable(const Record *a, const Record *b) {
    return rates_are_of_one_kind(a, b) && a->survey.n == b->survey.n;
}

// A few passes can agree by chance, so no node is taken to be steadier than the usual one.
static double standard_error(const Record *record, const SurveyNode *node) {
    return median_error(fmax(node->noise, record->survey.noise), larger(node->passes, 1));
}

// After over before; NaN if it is not known.
static double rate_ratio(const SurveyChanges *found, const NodeChange *node) {
    const bool direct = rates_are_comparable(found->before, found->after);
    const double before = direct ? node->before->gflops : node->before->against_peers;
    const double after = direct ? node->after->gflops : node->after->against_peers;
    return before > 0 && after > 0 ? after / before : NAN;
}

// P(|Z| > z) < exp(-z^2 / 2), which is set to the chance that each node may have.
static bool rate_has_changed(const SurveyChanges *found, const NodeChange *node) {
    const double z = sqrt(2 * log(found->after->survey.nodes.count / FALSE_ALARMS));
    const double noise = z * hypot(standard_error(found->before, node->before),
                                   standard_error(found->after, node->after));
    return fabs(rate_ratio(found, node) - 1) > fmax(found->after->survey.tolerance, noise);
}

static void note_count(String *text, const char *name, int64_t before, int64_t after) {
    if (before != after)
        string_append(text, ", ", "%s %lld -> %lld", name, (long long)before, (long long)after);
}

static void note_text(String *text, const char *name, const char *before, const char *after) {
    if (!same_string(before, after))
        string_append(text, ", ", "%s %s -> %s", name,
                      shorten_text(*before ? before : "none", LONGEST_VALUE).text,
                      shorten_text(*after ? after : "none", LONGEST_VALUE).text);
}

// "" if there are none, or if either is not known.
static String hardware_changes(const NodeHardware *before, const NodeHardware *after) {
    String text = {""};
    if (!before->exists || !after->exists)
        return text;
    note_count(&text, "ranks", before->ranks, after->ranks);
    note_count(&text, "cores", before->cores, after->cores);
    note_count(&text, "threads", before->threads, after->threads);
    if (!has_like_memory(before, after))
        note_text(&text, "memory", format_bytes((double)before->memory_bytes).text,
                  format_bytes((double)after->memory_bytes).text);
    note_count(&text, "GPUs", before->gpus, after->gpus);
    note_text(&text, "CPU", before->cpu, after->cpu);
    note_text(&text, "GPU", before->gpu, after->gpu);
    note_text(&text, "driver", before->driver, after->driver);
    note_text(&text, "BLAS kernel", before->blas_kernel, after->blas_kernel);
    return text;
}

static bool is_wrong(const SurveyNode *node) {
    return node && verdict_of(node) == NODE_WRONG;
}

bool changes_answer(const NodeChange *change) {
    return (change->kind == CHANGE_VERDICT || change->kind >= CHANGE_CAME) &&
           is_wrong(change->before) != is_wrong(change->after);
}

static void add_change(SurveyChanges *found, NodeChange node, ChangeKind kind, double order,
                       Arena *arena) {
    APPEND(arena, found->changes, (NodeChange){kind, node.before, node.after, order});
}

static void compare_node(SurveyChanges *found, NodeChange node, Arena *arena) {
    const SurveyNode *before = node.before, *after = node.after;
    found->compared[CHANGE_VERDICT]++;
    found->compared[CHANGE_RATE] += !isnan(rate_ratio(found, &node));
    found->compared[CHANGE_HARDWARE] += before->hardware.exists && after->hardware.exists;
    found->compared[CHANGE_LINK] += before->link_gbs >= 0 && after->link_gbs >= 0;
    if (verdict_of(before) != verdict_of(after))
        add_change(found, node, CHANGE_VERDICT,
                   NODE_VERDICT_COUNT * verdict_of(after) + verdict_of(before), arena);
    if (rate_has_changed(found, &node))
        add_change(found, node, CHANGE_RATE, rate_ratio(found, &node), arena);
    if (*hardware_changes(&before->hardware, &after->hardware).text)
        add_change(found, node, CHANGE_HARDWARE, verdict_of(after), arena);
    if (after->link_gbs > LINK_FACTOR * before->link_gbs ||
        before->link_gbs > LINK_FACTOR * after->link_gbs)
        add_change(found, node, CHANGE_LINK, after->link_gbs / before->link_gbs, arena);
}

static int gravest_first(const void *a, const void *b) {
    const NodeChange *first = a, *second = b;
    const int order = first->kind != second->kind ? (int)first->kind - (int)second->kind
                                                  : compare_numbers(first->order, second->order);
    return order ? order : strverscmp(changed_host(first), changed_host(second));
}

SurveyChanges find_survey_changes(const Record *before, const Record *after, Arena *arena) {
    SurveyChanges found = {.before = before, .after = after};
    const NodeList old = nodes_by_host(before->survey.nodes, arena);
    const NodeList new = nodes_by_host(after->survey.nodes, arena);
    for (int i = 0, j = 0; i < old.count || j < new.count;) {
        const int order = i == old.count   ? 1
                          : j == new.count ? -1
                                           : strcmp(old.items[i]->host, new.items[j]->host);
        const NodeChange node = {.before = order <= 0 ? old.items[i++] : NULL,
                                 .after = order >= 0 ? new.items[j++] : NULL};
        if (order == 0)
            compare_node(&found, node, arena);
        else if (order > 0)
            add_change(&found, node, CHANGE_CAME, verdict_of(node.after), arena);
        else
            add_change(&found, node, CHANGE_WENT, verdict_of(node.before), arena);
    }
    if (found.changes.count > 0)
        qsort(found.changes.items, found.changes.count, sizeof(NodeChange), gravest_first);
    return found;
}

static String describe_rate(const SurveyChanges *found, const NodeChange *change) {
    const SurveyNode *before = change->before, *after = change->after;
    if (!rates_are_comparable(found->before, found->after))
        return string_printf("%s -> %s of its peers%s", format_percent(before->against_peers).text,
                             format_percent(after->against_peers).text,
                             survey_label(found->before->simulated ? found->before : found->after));
    String text = string_printf("%s -> %s, %+.1f%%", format_rate(before->gflops).text,
                                format_node_rate(found->after, after->gflops).text,
                                100 * (rate_ratio(found, change) - 1));
    note_count(&text, "N", before->n, after->n);
    return text;
}

String describe_change(const SurveyChanges *changes, const NodeChange *change) {
    const SurveyNode *before = change->before, *after = change->after;
    switch (change->kind) {
    case CHANGE_VERDICT:
        return string_printf("%s -> %s", verdict_name(verdict_of(before)),
                             verdict_name(verdict_of(after)));
    case CHANGE_RATE:
        return describe_rate(changes, change);
    case CHANGE_HARDWARE:
        return hardware_changes(&before->hardware, &after->hardware);
    case CHANGE_LINK:
        return string_printf("link %s -> %s", format_link_rate(before->link_gbs).text,
                             format_link_rate(after->link_gbs).text);
    case CHANGE_CAME:
        return string_printf("new, and %s", verdict_name(verdict_of(after)));
    default:
        return string_printf("gone, and was %s", verdict_name(verdict_of(before)));
    }
}
