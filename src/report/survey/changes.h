// The nodes that changed from one survey to another. docs/reference/compare.md has the rules.
#pragma once

#include "overview.h"

typedef enum {
    CHANGE_VERDICT,
    CHANGE_RATE,
    CHANGE_HARDWARE,
    CHANGE_LINK,
    CHANGE_CAME,
    CHANGE_WENT,
    CHANGE_KIND_COUNT
} ChangeKind;

typedef struct {
    ChangeKind kind;
    const SurveyNode *before, *after; // NULL in the survey that lacks the node
    double order;                     // within its kind, the lowest is the gravest
} NodeChange;

typedef struct {
    const Record *before, *after;
    int compared[CHANGE_CAME];   // the nodes of which both surveys know enough, for each kind
    LIST_OF(NodeChange) changes; // by kind, the gravest first. A node may have several
} SurveyChanges;

SurveyChanges find_survey_changes(const Record *before, const Record *after, Arena *arena);

// At one precision, and both measured or both simulated.
bool rates_are_of_one_kind(const Record *a, const Record *b);
// And at one N. Otherwise each node's share of its peers' rate is compared, in place of its rate.
bool rates_are_comparable(const Record *a, const Record *b);

static inline const char *changed_host(const NodeChange *change) {
    return (change->after ? change->after : change->before)->host;
}

// Such as "sound -> slow", without the host.
String describe_change(const SurveyChanges *changes, const NodeChange *change);
// The node has a wrong answer in one survey, and not in the other.
bool changes_answer(const NodeChange *change);
