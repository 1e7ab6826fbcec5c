// The record's `survey`: each struct, and under it the table of its keys. A figure that is not
// known is NaN here, and null in the record.
#pragma once

#include "condition_keys.h"

#include <math.h>

// The first that applies is a node's verdict.
typedef enum {
    NODE_HUNG,
    NODE_WRONG,
    NODE_DIFFERENT,
    NODE_SLOW,
    NODE_SLOW_LINK,
    NODE_NOT_JUDGED,
    NODE_SOUND,
    NODE_VERDICT_COUNT
} NodeVerdict;

static inline const char *verdict_name(NodeVerdict verdict) {
    static const char *const names[NODE_VERDICT_COUNT] = {
        "hung", "wrong", "different", "slow", "slow link", "not judged", "sound"};
    return names[verdict];
}

// A name from a later release is taken as not judged.
static inline NodeVerdict verdict_named(const char *name) {
    for (NodeVerdict verdict = 0; verdict < NODE_VERDICT_COUNT; verdict++)
        if (same_string(name, verdict_name(verdict)))
            return verdict;
    return NODE_NOT_JUDGED;
}

static inline bool is_at_fault(NodeVerdict verdict) {
    return verdict < NODE_NOT_JUDGED;
}

// A node's rate is the median of up to so many of its latest passes.
enum { WINDOW = 11 };

// The standard error of that rate, as a share: √(π / 2) times a mean's. 0 if the noise is unknown.
static inline double median_error(double noise, int64_t passes) {
    return noise > 0 && passes > 0 ? noise * sqrt(M_PI / 2 / (double)smaller(passes, WINDOW)) : 0;
}

// What must be the same for two nodes to be peers.
typedef struct {
    bool exists;
    const char *cpu, *gpu, *driver, *blas_kernel;
    int64_t ranks, cores, threads, gpus, memory_bytes;
} NodeHardware;

static const RecordKey NODE_HARDWARE_KEYS[] = {
    KEY(NodeHardware, cpu),
    KEY(NodeHardware, ranks, .most = MOST_COUNTED),
    KEY(NodeHardware, cores, .most = MOST_COUNTED),
    KEY(NodeHardware, threads, .most = MOST_COUNTED),
    KEY(NodeHardware, memory_bytes, .most = MOST_BYTES),
    KEY(NodeHardware, gpus, .most = MOST_COUNTED),
    KEY(NodeHardware, gpu, .or_null = true),
    KEY(NodeHardware, driver, .or_null = true),
    KEY(NodeHardware, blas_kernel, .or_null = true),
    {0},
};

// Like nodes reserve slightly different amounts for the firmware and the kernel. One missing module
// of 32 is 3%.
static inline bool has_like_memory(const NodeHardware *a, const NodeHardware *b) {
    const double difference = fabs((double)(a->memory_bytes - b->memory_bytes));
    return difference <= 0.02 * (double)larger(a->memory_bytes, b->memory_bytes);
}

// One GPU or socket of a node that has several.
typedef struct {
    const char *name;     // such as "GPU 0000:17:00.0" or "socket 1"
    double gflops;        // of its multiplies
    double against_peers; // as a share of the median of like parts
} SurveyPart;

static const RecordKey SURVEY_PART_KEYS[] = {
    KEY(SurveyPart, name, .required = true),
    FIGURE_KEY(SurveyPart, gflops),
    FIGURE_KEY(SurveyPart, against_peers),
    {0},
};

typedef struct {
    const char *host, *verdict;
    const char *slurm_name; // if Slurm has another name for it than `host`
    Texts reasons;          // all that keeps it from being sound, the gravest first
    Texts causes;           // what the machine says that could make it slow
    int64_t n, passes;      // N is the survey's, but less on a node that would take far too long
    double gflops;          // the median of its latest passes
    double noise;           // the standard deviation of one pass, as a share of that
    double against_peers, against_baseline, against_start; // `gflops` as a share of those
    double residual;                                       // the largest
    double link_gbs;                                       // of its best link
    NodeHardware hardware;
    LIST_OF(SurveyPart) parts;
    RecordedCondition condition;
} SurveyNode;

static const RecordKey SURVEY_NODE_KEYS[] = {
    KEY(SurveyNode, host, .required = true),
    KEY(SurveyNode, slurm_name, .optional = true),
    KEY(SurveyNode, verdict, .required = true),
    LIST_KEY(SurveyNode, reasons),
    LIST_KEY(SurveyNode, causes),
    KEY(SurveyNode, n, .most = MOST_COUNTED),
    KEY(SurveyNode, passes, .most = MOST_COUNTED),
    FIGURE_KEY(SurveyNode, gflops),
    FIGURE_KEY(SurveyNode, noise),
    FIGURE_KEY(SurveyNode, against_peers),
    FIGURE_KEY(SurveyNode, against_baseline),
    FIGURE_KEY(SurveyNode, against_start),
    FIGURE_KEY(SurveyNode, residual),
    FIGURE_KEY(SurveyNode, link_gbs),
    OBJECT_KEY(SurveyNode, hardware, NODE_HARDWARE_KEYS),
    OBJECTS_KEY(SurveyNode, parts, SURVEY_PART_KEYS),
    OBJECT_KEY(SurveyNode, condition, CONDITION_KEYS),
    {0},
};

typedef struct {
    Texts hosts; // two
    double gbs;  // the lower of both directions; 0 if no message came through
    double latency_us;
    bool slow;
} SurveyLink;

static const RecordKey SURVEY_LINK_KEYS[] = {
    LIST_KEY(SurveyLink, hosts, .required = true),
    FIGURE_KEY(SurveyLink, gbs),
    FIGURE_KEY(SurveyLink, latency_us),
    KEY(SurveyLink, slow),
    {0},
};

typedef LIST_OF(SurveyNode) SurveyNodes;

typedef struct {
    bool exists;
    const char *start, *end; // as format_instant has them
    bool finished;           // false if it was stopped, or is still going on
    int64_t n, passes;
    const char *precision;
    json_t *settings;     // as a test has them
    double tolerance;     // a share, such as 0.05
    double min_gflops;    // or 0
    const char *baseline; // its path, or ""
    double median_gflops; // of the nodes with the hardware that most share
    double noise;         // the median of the nodes'
    double median_link_gbs;
    Texts notes; // whole sentences, on the survey as a whole
    SurveyNodes nodes;
    LIST_OF(SurveyLink) links;
} RecordedSurvey;

static const RecordKey SURVEY_KEYS[] = {
    KEY(RecordedSurvey, start),
    KEY(RecordedSurvey, end),
    KEY(RecordedSurvey, finished),
    KEY(RecordedSurvey, n, .most = MOST_COUNTED),
    KEY(RecordedSurvey, passes, .most = MOST_COUNTED),
    KEY(RecordedSurvey, precision),
    KEY(RecordedSurvey, settings, .types = AN_OBJECT),
    KEY(RecordedSurvey, tolerance),
    KEY(RecordedSurvey, min_gflops, .zero_is_null = true),
    KEY(RecordedSurvey, baseline, .or_null = true),
    FIGURE_KEY(RecordedSurvey, median_gflops),
    FIGURE_KEY(RecordedSurvey, noise),
    FIGURE_KEY(RecordedSurvey, median_link_gbs),
    LIST_KEY(RecordedSurvey, notes),
    OBJECTS_KEY(RecordedSurvey, nodes, SURVEY_NODE_KEYS, .required = true),
    OBJECTS_KEY(RecordedSurvey, links, SURVEY_LINK_KEYS),
    {0},
};
