// What the files that judge a survey's nodes share.
#pragma once

#include "record/verdicts.h"
#include "survey.h"

typedef struct {
    const Survey *survey;
    Arena *arena;
    bool is_confirmed;  // the suspects have been run again
    bool uses_baseline; // there is one, and it is simulated only if this job is
    int live_nodes;     // those that are not hung
    SurveyNode *nodes;  // these three are by node
    Findings *findings;
    NodeKind *kinds;
} Judging;

// Nodes of one kind, by their indices.
typedef struct {
    int count;
    const int *nodes;
} PeerGroup;

// What like nodes or parts achieve: the medians of their estimates.
typedef struct {
    int count; // of those that have a rate
    double gflops, noise;
} Reference;

// judge_rates.c. Holds each node and its parts against the group, its baseline and --min-gflops.
Reference judge_rates(Judging *self, PeerGroup group);

// judge_links.c
void judge_link(const Judging *self, int index, LinkFindings links);
// Lists every link that was measured.
void list_links(const Survey *self, double usual, RecordedSurvey *judged, Arena *arena);

// causes.c
void add_cause(const Judging *self, int node, String cause);
void find_causes(const Judging *self, PeerGroup group);
