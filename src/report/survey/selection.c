// Counts and sorts a survey's nodes, and chooses those for a table of bounded size.
#include "overview.h"

#include <math.h>

enum { MOST_SOUND_SHOWN = 5 };

VerdictCounts count_node_verdicts(SurveyNodes nodes) {
    VerdictCounts counts = {0};
    FOR_EACH(node, nodes)
        counts.of[verdict_of(node)]++;
    return counts;
}

int count_at_fault(VerdictCounts counts) {
    int count = 0;
    for (NodeVerdict verdict = 0; is_at_fault(verdict); verdict++)
        count += counts.of[verdict];
    return count;
}

String format_verdicts(VerdictCounts counts) {
    String text = {""};
    for (NodeVerdict verdict = 0; verdict < NODE_VERDICT_COUNT; verdict++)
        if (counts.of[verdict] > 0)
            string_append(&text, ", ", "%d %s", counts.of[verdict], verdict_name(verdict));
    return text;
}

// A figure that is not known comes last.
static int lowest_first(double a, double b) {
    return compare_numbers(isnan(a) ? INFINITY : a, isnan(b) ? INFINITY : b);
}

// fmin passes over a NaN.
static double standing(const SurveyNode *node) {
    switch (verdict_of(node)) {
    case NODE_SLOW_LINK:
        return node->link_gbs;
    case NODE_SLOW:
        return fmin(node->against_peers, fmin(node->against_baseline, node->against_start));
    default:
        return node->against_peers;
    }
}

static int worst_first(const void *a, const void *b) {
    const SurveyNode *first = *(const SurveyNode *const *)a,
                     *second = *(const SurveyNode *const *)b;
    int order = (int)verdict_of(first) - (int)verdict_of(second);
    if (order == 0)
        order = lowest_first(standing(first), standing(second));
    if (order == 0)
        order = lowest_first(first->gflops, second->gflops);
    return order ? order : (int)(first - second);
}

static int by_host(const void *a, const void *b) {
    const SurveyNode *first = *(const SurveyNode *const *)a,
                     *second = *(const SurveyNode *const *)b;
    const int order = strcmp(first->host, second->host);
    return order ? order : (int)(first - second);
}

static NodeList sort_nodes(SurveyNodes nodes, comparison_fn_t compare, Arena *arena) {
    NodeList list = {.items = arena_array(arena, nodes.count, sizeof(SurveyNode *))};
    FOR_EACH(node, nodes)
        list.items[list.count++] = node;
    qsort(list.items, list.count, sizeof(SurveyNode *), compare);
    return list;
}

NodeList nodes_worst_first(SurveyNodes nodes, Arena *arena) {
    return sort_nodes(nodes, worst_first, arena);
}

NodeList nodes_by_host(SurveyNodes nodes, Arena *arena) {
    return sort_nodes(nodes, by_host, arena);
}

static int has_host(const void *host, const void *node) {
    return strcmp(host, (*(const SurveyNode *const *)node)->host);
}

const SurveyNode *find_node(NodeList by_host, const char *host) {
    const SurveyNode **found =
        bsearch(host, by_host.items, by_host.count, sizeof(SurveyNode *), has_host);
    return found ? *found : NULL;
}

// A table that is being filled. `next` is the worst node of each verdict that it lacks.
typedef struct {
    const SurveyNode **next[NODE_VERDICT_COUNT];
    VerdictCounts left_out;
    int room;
    int (*height)(const SurveyNode *node);
} Filling;

static bool take_next(Filling *table, NodeVerdict verdict) {
    if (table->left_out.of[verdict] == 0 || table->height(*table->next[verdict]) > table->room)
        return false;
    table->room -= table->height(*table->next[verdict]++);
    table->left_out.of[verdict]--;
    return true;
}

NodeSelection select_nodes(SurveyNodes nodes, int room, int (*height)(const SurveyNode *node),
                           Arena *arena) {
    const NodeList sorted = nodes_worst_first(nodes, arena);
    int64_t whole_height = 0;
    FOR_EACH(node, nodes)
        whole_height += height(node);
    if (whole_height <= room)
        return (NodeSelection){.shown = sorted};

    Filling table = {{sorted.items}, count_node_verdicts(nodes), room, height};
    for (NodeVerdict verdict = 1; verdict < NODE_VERDICT_COUNT; verdict++)
        table.next[verdict] = table.next[verdict - 1] + table.left_out.of[verdict - 1];
    for (bool took = true; took;) {
        took = false;
        for (NodeVerdict verdict = 0; verdict < NODE_SOUND; verdict++)
            took |= take_next(&table, verdict);
    }
    for (int i = 0; i < MOST_SOUND_SHOWN && count_at_fault(table.left_out) == 0; i++)
        take_next(&table, NODE_SOUND);

    NodeSelection selection = {{.items = sorted.items}, table.left_out};
    FOR_EACH(node, sorted)
        if (node < table.next[verdict_of(*node)])
            selection.shown.items[selection.shown.count++] = *node;
    return selection;
}

static int earliest_first(const void *a, const void *b) {
    const Record *first = *(const Record *const *)a, *second = *(const Record *const *)b;
    const int order = compare_numbers((double)parse_instant(first->survey.start),
                                      (double)parse_instant(second->survey.start));
    return order ? order : (int)(first - second);
}

RecordList surveys_by_date(const Record *records, int count, Arena *arena) {
    RecordList surveys = {.items = arena_array(arena, count, sizeof(Record *))};
    for (int i = 0; i < count; i++)
        if (records[i].survey.exists)
            surveys.items[surveys.count++] = &records[i];
    qsort(surveys.items, surveys.count, sizeof(Record *), earliest_first);
    return surveys;
}
