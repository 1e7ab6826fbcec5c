// What the trials at start-up found of the routes between a job's GPUs.
#pragma once

#include "base/text.h"
#include "hetlin/operation.h"
#include "test.h"

// Where two ranks are.
typedef enum { WITHIN_NODE, BETWEEN_NODES, SPAN_COUNT } Span;

typedef enum { TRIAL_NONE, TRIAL_PASSED, TRIAL_REFUSED, TRIAL_WRONG_DATA } TrialOutcome;

// One route between one pair of ranks, with data going both ways at once.
typedef struct {
    int ranks[2]; // the lower first
    Span span;
    Route route;
    bool on_one_gpu;
    TrialOutcome outcome;
    // If it passed: the seconds of a large message, its bytes/s each way, and a small one's
    // seconds.
    double seconds, rate, latency;
} RouteTrial;

typedef struct {
    int64_t pairs;                    // that take the route
    int64_t passed, failed;           // of its trials
    double rate, least_rate, latency; // of those that passed, with medians for the first and last
} RouteUse;

// All zeros in a job in which fewer than two ranks have a GPU.
typedef struct {
    RouteUse uses[SPAN_COUNT][ROUTE_COUNT];
    Error failures[ROUTE_COUNT]; // why a trial failed, and what would allow the route; or ""
    int trial_count;
    RouteTrial *trials; // on rank 0 alone
} JobRoutes;

// For a sentence, such as "peer copies".
const char *route_label(Route route);
const char *span_label(Span span);

// Sets the uses' counts of trials, and their rates.
void summarise_trials(JobRoutes *routes);
// Over both spans.
int64_t pairs_by_route(const JobRoutes *routes, Route route);
bool has_routes(const JobRoutes *routes);
// Why some pair goes through the host though a direct route was tried, and what would allow that
// route; or NULL.
const char *why_not_direct(const JobRoutes *routes);

// Such as "messages through peer copies failed in 3 of 6 trials", and what follows from that.
String describe_failure(const JobRoutes *routes, Route route);

// The model's figures for the job's nodes. NaN where the trials do not tell.
typedef struct {
    double peer_gbs, peer_latency_us, gpu_aware_mpi;
} RouteFigures;

RouteFigures route_figures(const JobRoutes *routes);

// Without `has_speeds`, these leave out the rates.
RecordedRoutes describe_routes(const JobRoutes *routes, bool has_speeds, Arena *arena);
RecordedTrial describe_trial(const RouteTrial *trial, bool has_speeds, Arena *arena);
// Such as "3.1 GiB through peer copies, 80.0 MiB through the host"; "" unless two ranks of its
// grid had GPUs.
String format_bytes_sent(const RecordedTest *test);
// Such as "28 pairs within a node through peer copies, at 310 GB/s".
String format_route(const RecordedRoute *route);
