// What a survey has found so far, and what it does next. It goes in rounds, in each of which every
// node does one task by itself and reports. Nothing here sends a message or reads a clock.
#pragma once

#include "bench/options/options.h"
#include "record/condition.h"
#include "record/parts.h"
#include "series.h"

// Three rounds pair all the nodes, and two more pair the suspects with nodes that were cleared.
enum { FIRST_LINK_ROUNDS = 3, LINK_ROUNDS = 5 };
enum { NO_NODE = -1, COLLECTORS = 2 };

typedef enum { TASK_OPEN, TASK_SOLVE, TASK_MEASURE_LINK, TASK_REPORT, TASK_END } TaskKind;

// All that the second collector needs, besides the reports, to go on from a round.
typedef struct {
    int64_t number;
    TaskKind kind;
    int64_t n;                  // 0 until it is chosen
    int64_t passes;             // this and the next include the round itself
    int link_rounds;            // with those that were skipped
    int64_t retest_end;         // the passes to reach for the suspects' sake, or 0
    int collectors[COLLECTORS]; // the nodes that get every report, or NO_NODE
    ExitStatus status;          // with TASK_END
} Round;

// A node may have a port for each GPU or socket, so up to so many of its ranks try a link in turn.
enum { MOST_TURNS = 8 };

typedef struct {
    Round round;
    int64_t n;                                                    // for this node
    int partner;                                                  // a node, or NO_NODE
    int turns, own_places[MOST_TURNS], partner_ranks[MOST_TURNS]; // who is at each end
} NodeTask;

typedef struct {
    int partner;
    double rate, latency; // of this end's messages; the rate is 0 if none came through
} LinkTrial;

typedef enum {
    TASK_DONE,
    TASK_WRONG,   // an answer was wrong
    TASK_REFUSED, // the node could not start
    TASK_FAILED,  // a device or library did; any rank may report this
    TASK_HUNG,    // a collector has given up on it
} TaskOutcome;

// Plain bytes. That of a TASK_OPEN which was not refused is followed by the node's RankProfiles.
typedef struct {
    int node;
    Round round;
    TaskOutcome outcome;
    Error why;
    bool is_asked_to_stop;
    int64_t n; // that it solved, or with TASK_OPEN proposes
    int threads;
    bool has_answer;
    double gflops, residual;
    double preempted_share; // of its worst rank's time, in which another process had the cores
    int part_count;
    PartRate parts[MAX_PARTS];
    NodeCondition condition;
    LinkTrial link;
} NodeReport;

// A node's rate in the baseline, and its standard error as a share. Zeros if it has none.
typedef struct {
    double gflops, error;
    int64_t memory_bytes; // whose loss no rate would show
} EarlierRate;

typedef struct {
    char name[sizeof(PartRate){0}.name];
    RateSeries rates;
} PartTally;

typedef struct {
    int rank_count, *ranks; // in the whole job; the first speaks for the node
    char slurm_name[HOST_BYTES];

    int64_t reported_round;            // the last, or -1
    bool is_open;                      // its devices are, and its ranks' profiles are known
    Error hang, refusal, wrong_answer; // the first of each, or ""
    bool has_failed;                   // it reported that `hang` itself
    int64_t proposed_n, n, next_n;     // by itself; of its last answer; for this round
    int64_t answers, wrong_answers;
    int threads;
    double residual, preempted_share;
    RateSeries rates;
    int part_count;
    PartTally *parts;
    NodeCondition condition;
    LinkTrial links[LINK_ROUNDS];
    int partner; // in this round
} NodeTally;

typedef struct {
    bool exists, simulated, finished;
    int64_t n;
    double link_rate;    // the usual one, or 0
    int absent_nodes;    // that it has, and this job lacks
    String absent_names; // of the first few
} Baseline;

typedef struct {
    TestCase test; // as asked for
    Repeat repeat;
    double tolerance, min_gflops;
    Baseline baseline;

    JobProfile job; // a rank has only its host until its node is open
    int node_count;
    NodeTally *nodes;
    EarlierRate *earlier_rates; // by node
    Round round;
    bool is_asked_to_stop;
} Survey;

static inline bool is_hung(const NodeTally *node) {
    return *node->hang.text;
}

static inline const char *node_host(const Survey *self, int node) {
    return self->job.profiles[self->nodes[node].ranks[0]].host;
}

// tally.c

// For each rank of the job: its node's first rank, and its names.
typedef struct {
    int first_rank;
    char host[HOST_BYTES], slurm_name[HOST_BYTES];
} RankAddress;

// Fills in the job's ranks and the nodes. The rest is the caller's.
void survey_open(Survey *self, const RankAddress *addresses, int ranks);
// It takes one of zeros too.
void survey_close(Survey *self);
int count_hung(const Survey *self);
// It ignores a node that has been reported as hung.
void survey_add(Survey *self, const NodeReport *report);

// baseline.c

// Sets the survey's baseline and each node's. False if the record cannot serve as one.
bool survey_read_baseline(Survey *self, const char *path, Error *why);

// A simulated GPU's rate cannot be held against a real one's.
static inline bool survey_uses_baseline(const Survey *self) {
    return self->baseline.exists && self->baseline.simulated == job_is_simulated(&self->job);
}

// schedule.c

// Once every node has reported or is hung: begins the next round. The survey is so many seconds
// old.
void survey_advance(Survey *self, double seconds);
NodeTask survey_task(const Survey *self, int node);
// Whether so many passes are enough to blame a node for its rate.
bool survey_has_retested(const Survey *self);

// links.c

// Sets the nodes' partners for the link round of this index. False if no link needs it.
bool pair_nodes(Survey *self, int round);

// What a node's links say of it.
typedef struct {
    double best_rate;                    // NaN if none was measured
    bool is_cleared;                     // one of them was not slow
    int slow_partners, cleared_partners; // with how many it was slow, and those of them cleared
} LinkEvidence;

typedef struct {
    double median,
        usual; // the rate of the nodes' best links; the same, or the baseline's if higher
    double fastest;
    LinkEvidence *nodes; // the caller frees them
} LinkFindings;

LinkFindings weigh_links(const Survey *self);
bool is_slow_link(double rate, double usual);
// With the lower of both ends' rates. It has no partner if an end has not reported, or is hung.
LinkTrial link_of(const Survey *self, int node, int round);

// judge.c

// The verdicts so far, without the times, the settings and the baseline's path. It points into the
// survey and the arena. A suspect is a node whose rate needs more passes.
RecordedSurvey survey_judge(const Survey *self, Arena *arena, bool *has_suspect);

// notes.c

// What the reader should know of the survey as a whole.
Texts survey_notes(const Survey *self, const RecordedSurvey *judged, LinkFindings links,
                   Arena *arena);
