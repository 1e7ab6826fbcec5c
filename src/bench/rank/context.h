// A rank's equipment for the whole job. All calls are collective over the job, unless they say
// otherwise.
#pragma once

#include "bench/options/options.h"
#include "record/results.h"
#include "report/text/report.h"
#include "runtime/machine/memory.h"
#include "solver/calibrate.h"
#include "solver/rehearse.h"
#include "trace.h"

// Sums over the job, at nominal rates, from which defaults follow.
typedef struct {
    int ranks;
    double cpu_rate, gpu_rate, gpu_bytes;
} Capacity;

// What is known of the speed at one precision.
typedef struct {
    Capacity capacity;
    Rates rates;      // with the CPU's for one thread
    Rates deep_rates; // as first measured at a good depth, or zeros
    bool calibrated;
    bool was_dropped;       // the last test left this rank out as too slow
    int reserved;           // as in Strategy
    double learned_seconds; // how much the tests so far have taught of them
    int64_t warm_nb;        // the NB at which the libraries have last loaded their kernels
} KnownRates;

typedef struct {
    Job *job;
    const JobOptions *options;
    RankSettings settings;    // this rank's, after the --on rules
    RunSettings run_settings; // for explaining and recording a test
    int node_index;           // its node's first rank
    Trace *trace;             // or NULL
    Machine *machine;
    RankResources resources;
    int most_ranks; // that any of the sweep's grids uses
    Blas *blas;
    GpuDevice *gpu;        // or NULL
    KernelFamilies loaded; // on that GPU, so far
    int forced_reserve;    // or AUTOMATIC
    // As the job began: what the node had free, and what this rank had touched.
    double first_free_bytes;
    int64_t first_resident_bytes;
    RankProfile profile;
    JobProfile job_profile; // its profiles are on rank 0 alone

    KnownRates known_by_precision[PRECISION_COUNT];
    Format precision;  // in use
    KnownRates *known; // at that

    // These last until a test needs others.
    int working_ranks;
    Allotment allotment; // its GPU stays the same
    CoreRoles roles;
    const MicroKernel *kernel;
    bool kernel_settled;
    CpuDevice *cpu;
    Grid grid;
    Meter *meter;

    bool only_plans;        // so nothing is measured
    bool plans_other_nodes; // those of --machine
    bool has_checkpoint;
    bool shows_progress;
} RankContext;

// Smaller tests are over before timing kernels or warming up would be.
enum { SMALLEST_ORDER_TO_PREPARE_FOR = 1000 };

// Calibrated rates this close, as a fraction, count as equal.
static const double CALIBRATION_NOISE = 0.15;

// Close the rig even if this fails.
bool rank_open(RankContext *ctx, Job *job, Machine *machine, RankSetup setup, Error *why);
void rank_close(RankContext *ctx);
// Not collective. Applies the --on rules, to a rank with this GPU or with NULL.
void rank_localise(RankContext *ctx, const char *gpu_model);
// Not collective. False, with the reason, if this rank's BLAS or GPU lacks it.
bool rank_has_precision(const RankContext *ctx, Format precision, Error *why);
// Not collective. Rates, capacity and defaults are then those of this precision.
void rank_use_precision(RankContext *ctx, Format precision);
// Gives the nodes' cores to the job's first ranks. Cores must then be assigned again.
void rank_divide_cores(RankContext *ctx, int working_ranks);
// Not collective. Times hetlin's kernel against the BLAS, once, for a test large enough to care.
// Cores must then be assigned again.
void rank_choose_kernel(RankContext *ctx, const TestCase *test);
// Pins the main thread and starts the CPU's team for this many --host-cores.
bool rank_assign_cores(RankContext *ctx, int host_cores, Error *why);
// Not collective.
void rank_stop_team(RankContext *ctx);
// Not collective. Whether a test would take 0.1 s at nominal rates.
bool rank_is_long(const RankContext *ctx, int64_t n);
// Measures the devices' rates, if the test is long enough to be worth it: once, and again after a
// test that left a rank out, which is how that rank can come back.
void rank_calibrate(RankContext *ctx, int64_t n);
// Not collective, but all ranks must call it. The rates are measured again when next needed.
void rank_forget_calibration(RankContext *ctx);
// What the devices do in multiplies deep enough for them, measured once.
Rates rank_deep_rates(RankContext *ctx);
// Not collective. Rates for the team as it is now.
Rates rank_rates(const RankContext *ctx);
// Not collective. HETLIN_GPU_RESERVE for a GPU with so many multiprocessors, or AUTOMATIC.
bool read_forced_reserve(int multiprocessors, int *reserve, Error *why);
// Not collective. The multiprocessors that the GPU's update leaves free, at this precision.
int rank_reserve(const RankContext *ctx);
// Not collective. The rank's rate at this --split.
double rank_rate_at_split(const RankContext *ctx, double split);

// The update's multiplies on one device, in each run of a test's steps.
typedef struct {
    int count;
    Effort efforts[MAX_STAGES];
} RateHistory;

// Their sum, without the run that lost the most time: one stall says nothing of the next test.
Effort steady_effort(const RateHistory *history);
// Not collective. Corrects the rates from a test that has run. There is a history for each place.
void rank_learn(RankContext *ctx, const RateHistory *histories, double seconds);

// Not collective. Chooses the grid and NB where the user did not.
void choose_defaults(const Capacity *capacity, TestCase *test);

// Collective over the node. Divides its GPUs for the whole job, and its cores as for the sweep's
// largest grid.
void divide_node(RankContext *ctx, const Sweep *sweep);
// Not collective. Puts those cores in the profile, once the rank's GPU and settings are known.
void describe_cores(RankContext *ctx);
// Not collective. Pins the calling thread to these of the rank's cores.
void pin_to(const RankContext *ctx, CoreSpan span);

// Once every rank that shares the GPU has its context there.
void rank_budget_memory(RankContext *ctx);
// Not collective. If so, what the GPU allocates comes out of the node's bytes.
bool rank_gpu_is_integrated(const RankContext *ctx);
// The bytes that the ranks of this rank's node can allocate, under all limits.
double rank_node_bytes(const RankContext *ctx);
// Not collective. The most that this rank's own limits let it allocate.
double rank_process_bytes(const RankContext *ctx);

// Not collective. What a rank takes besides a test's storage: stacks, and the buffers of its
// kernels, the BLAS and MPI.
double working_bytes(int threads);

typedef struct {
    double node;            // for its ranks' storage and working_bytes
    double addresses, data; // for this rank's storage, as in ProcessRoom
} Room;

// What a test may take. It stays the same while the ranks come to use their working_bytes.
Room rank_room(const RankContext *ctx);
// The share of that for which to choose an N, so that it still fits when its test begins.
Room rank_room_to_size_for(const RankContext *ctx, double share);
// False, with the reason, if some node cannot hold its ranks' teams, of which this rank's has so
// many threads.
bool rank_can_hold_team(const RankContext *ctx, int threads, Error *why);

// Prints the reason once for the whole job.
static inline ExitStatus reject(const Job *job, const Error *why) {
    if (job->all.rank == 0)
        say(stderr, "hetlin: %s", why->text);
    return EXIT_BAD_INPUT;
}

static inline ExitStatus reject_with(ExitStatus status, const Job *job, const Error *why) {
    reject(job, why);
    return status;
}

// On standard error: what is amiss with the way that the job was started.
void print_warnings(CommonOptions options, const JobProfile *job);
// How the HPL.dat was read, and the Ns that were found.
void print_notes(FILE *stream, CommonOptions options);
