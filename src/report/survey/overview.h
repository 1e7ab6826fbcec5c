// What the text, the page, the tables and compare all say of a survey.
#pragma once

#include "base/units.h"
#include "record/figures.h"

typedef LIST_OF(const SurveyNode *) NodeList;
typedef LIST_OF(const Record *) RecordList;

static inline NodeVerdict verdict_of(const SurveyNode *node) {
    return verdict_named(node->verdict);
}

// False for NaN too.
static inline bool is_rated(const SurveyNode *node) {
    return node->gflops > 0;
}

typedef struct {
    int of[NODE_VERDICT_COUNT];
} VerdictCounts;

VerdictCounts count_node_verdicts(SurveyNodes nodes);
int count_at_fault(VerdictCounts counts);
// Such as "1 hung, 2 slow, 61 sound"; "" if all are 0.
String format_verdicts(VerdictCounts counts);

// By verdict, and within one by how far the node falls short.
NodeList nodes_worst_first(SurveyNodes nodes, Arena *arena);
// By host. Nodes of one name keep their order.
NodeList nodes_by_host(SurveyNodes nodes, Arena *arena);
// In such a list; NULL if it has none of that name.
const SurveyNode *find_node(NodeList by_host, const char *host);

// The nodes that a bounded table shows, worst first, and the verdicts of the rest.
typedef struct {
    NodeList shown;
    VerdictCounts left_out;
} NodeSelection;

// All the nodes, if their heights add up to no more than `room`. Otherwise the verdicts take turns,
// so that many nodes of one do not hide the others, and only a few sound nodes follow.
NodeSelection select_nodes(SurveyNodes nodes, int room, int (*height)(const SurveyNode *node),
                           Arena *arena);

typedef struct {
    String title;
    size_t offset; // of its figure in a SurveyNode
    double scale;
    bool is_share;
} NodeColumn;

typedef LIST_OF(NodeColumn) NodeColumns;

// Those in which one of the nodes has a figure.
NodeColumns find_node_columns(const Record *record, NodeList nodes, Arena *arena);
String node_cell(const NodeColumn *column, const SurveyNode *node);

// Those of the records that are surveys, the earliest first.
RecordList surveys_by_date(const Record *records, int count, Arena *arena);

// The rates of the nodes that have one, in rising order.
Numbers sorted_rates(SurveyNodes nodes, Arena *arena);
// Of sorted values, of which there is at least one. `share` is from 0 to 1.
double quantile(Numbers sorted, double share);

// What must stand beside a rate: " (simulated)" or "".
const char *survey_label(const Record *record);
// That which suits its median.
RateUnit survey_unit(const Record *record);
// A node's rate, with its unit and that label.
String format_node_rate(const Record *record, double gflops);
String format_link_rate(double gbs);
// Sentences that a reader must see before the figures.
Texts survey_cautions(const Record *record, Arena *arena);
// Such as "N = 20000 in fp64, 5 passes".
String format_survey_problem(const RecordedSurvey *survey);

typedef struct {
    const char *name;
    String text;
} SurveyFact;

typedef LIST_OF(SurveyFact) SurveyFacts;

// The usual hardware, the rates, what the nodes were held against, and the links.
SurveyFacts survey_facts(const Record *record, Arena *arena);

// A sound node has nothing to explain, but what its sensors show may be the start of a fault.
static inline const char *cause_label(const SurveyNode *node) {
    return verdict_named(node->verdict) == NODE_SOUND ? "noticed: " : "possible cause: ";
}
