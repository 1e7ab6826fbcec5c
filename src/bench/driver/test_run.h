// One test on a rig, from its settings to its result. All calls are collective over the job, unless
// they say otherwise.
#pragma once

#include "bench/checkpoint/checkpoint.h"
#include "bench/matrix/matrix.h"
#include "bench/rank/context.h"
#include "solver/abft/abft.h"
#include "solver/balance/placement.h"

typedef struct {
    Placement placement;
    bool takes_part;
    GridPosition position; // this rank's, if it does
} RankMap;

// Places the ranks by --balance, on the test's grid or on one that it chooses. Each rank counts on
// `thrift` of its memory, of which its node has `node_bytes`. The caller destroys the placement.
RankMap map_ranks(const RankContext *ctx, const TestCase *test, bool choose_grid, double node_bytes,
                  double thrift);

// Not collective. What the rank at this position must store.
StorageShape storage_shape(Devices devices, int64_t gpu_budget, const Rates *rates,
                           const TestCase *test, GridPosition position);
StorageShape rank_storage_shape(const RankContext *ctx, const TestCase *test,
                                GridPosition position);
// Not collective. Its host memory, with page tables, the BLAS's buffers, and stacks.
double host_need(const Storage *storage, int threads);
// Not collective. That rank's position, share of the matrix and memory.
RankResult describe_share(const TestCase *test, GridPosition position, const Storage *storage);

typedef struct {
    TestResult result; // its ranks are on rank 0 alone
    TestCase local;    // the test with this rank's --on settings
    RankMap rank_map;
    Storage storage;
    RankResult mine;
    RateHistory histories[PLACE_COUNT]; // this rank's
    bool is_warm_up;                    // so it shows no progress, and profilers are not told of it
    // These may be set between planning and running.
    Checkpoint *checkpoint;
    double save_interval; // in seconds, or AUTOMATIC
    double deadline;      // on the clock, or 0
    FaultInjector injector;
    bool only_detects; // after a fault the solve goes on unguarded, and nothing is printed
    double *answer;    // if set, N zeros, in which the first process row puts its parts of x
} TestRun;

// Seats the ranks for trial->local, whose grid it may choose, and plans this rank's storage. False,
// with the need and the largest N that fits, if some node or GPU lacks the memory.
bool fit_in_memory(const RankContext *ctx, bool choose_grid, TestRun *run, Error *why);

// The largest N up to test.n that fits in this share of what is free, with NB chosen if need be.
int64_t largest_order(const RankContext *ctx, TestCase test, double share);

// Settles everything about a test short of allocating. The status is then planned or skipped.
void test_run_plan(RankContext *ctx, TestCase test, TestRun *run);
// Has a planned test plant these faults. False, with the reason, if one has no place in it.
bool test_run_inject(const RankContext *ctx, TestRun *run, const Injection *injections, int count,
                     Error *why);
// Runs a planned test.
void test_run_execute(RankContext *ctx, TestRun *run);
void test_run_discard(TestRun *run);
