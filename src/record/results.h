// What is known about the ranks and their tests: the trial's output and the report's input.
// Everything is plain bytes, gathered on rank 0 as it is.
#pragma once

#include "losses.h"
#include "runtime/machine/energy.h"
#include "runtime/machine/peak.h"
#include "settings.h"
#include "solver/abft/abft.h"
#include "solver/refine/refine.h"

#define HETLIN_VERSION "0.1.0"

// Hardware threads by OS index.
typedef struct {
    uint64_t bits[MAX_CPUS / 64];
} CpuSet;

static inline CpuSet cpu_set_of(const int16_t *cpus, int count) {
    CpuSet set = {0};
    for (int i = 0; i < count; i++)
        set.bits[cpus[i] / 64] |= UINT64_C(1) << cpus[i] % 64;
    return set;
}

static inline void cpu_set_to_list(const CpuSet *set, CpuList *list) {
    list->count = 0;
    for (int cpu = 0; cpu < MAX_CPUS; cpu++)
        if (set->bits[cpu / 64] >> cpu % 64 & 1)
            list->cpus[list->count++] = (int16_t)cpu;
}

// What a rank has for the whole job. Its cores are those that it has in the largest grid.
typedef struct {
    char host[64], cpu_model[96];
    int cores;        // that it may keep busy: none if it always sits out and others use them
    double core_time; // how many CPUs' time they get
    double cpu_quota; // in CPUs, of the cgroup that limits those two; or 0
    bool shares_cores;
    bool is_spare;              // beyond every grid
    int node_cores, node_ranks; // spare ranks apart
    int idle_cores;             // of the node, which only spare ranks may use, or none
    char idle_cpus[64];
    char bound_to[16];        // as from machine_binding, if it would use more cores; else ""
    char thread_variable[48]; // such as "OMP_NUM_THREADS=1", if that is not what it will use
    CorePeak core_peak;       // of its first core
    double cpu_peak;          // flop/s of all its cores; 0 if unknown
    int64_t host_bytes;       // its even part of what the node has free
    BlasIdentity blas;

    bool has_gpu, simulated;
    GpuIdentity gpu;
    GpuSoftware gpu_software;
    int gpu_sharers;
    int64_t gpu_budget;
    uint32_t rules_matched;
    Error why_no_gpu;
    String idle_gpus; // on the node's first rank; "" if none
} RankProfile;

typedef struct {
    int ranks;
    RankProfile *profiles;
    char mpi_version[96], hwloc_version[24];
    bool was_simulated; // in an earlier part of the run
} JobProfile;

typedef enum { SITS_IN, SITS_BEYOND_GRID, SITS_TOO_SLOW } SitsOut;

// A rank's part in one test.
typedef struct {
    bool takes_part; // it has a position, though perhaps no block
    SitsOut sits_out;
    int row, column;
    int threads, host_cores;
    int cores; // this and the next three as in the profile, but for this test's grid
    double core_time, cpu_quota;
    bool shares_cores;
    int reserved; // as in Strategy
    bool split_is_fixed;
    CpuSet compute_cpus, host_cpus; // where its compute threads may run; those reserved
    char multiply_kernel[16];
    double planned_rate;            // flop/s, as measured before the test, or 0
    Rates planned_rates;            // of the whole CPU, the GPU and the link; perhaps only nominal
    double deep_rates[PLACE_COUNT]; // of multiplies with a better NB, or 0 if this one is good
    double share_wanted, matrix_share;
    double stored_on_gpu; // the share of its columns
    int64_t memory_bytes[PLACE_COUNT];
    Tally tally;
    PanelCounts panels;
    Ledger ledger, before_last_steps;
    double seconds;         // its own time before any refinement
    double paused_seconds;  // at safe points, which its ledger leaves out
    double preempted_share; // of its threads' time, which went to something else
    EnergyReading energy;
} RankResult;

typedef enum {
    TEST_PLANNED,
    TEST_PASSED,
    TEST_FAILED,
    TEST_UNCHECKED,
    TEST_SKIPPED,
    TEST_ERROR,
    TEST_MODELLED,
    TEST_STOPPED,
    TEST_STATUS_COUNT
} TestStatus;

static inline const char *status_name(TestStatus status) {
    static const char *const names[TEST_STATUS_COUNT] = {
        "planned", "passed", "failed", "unchecked", "skipped", "error", "modelled", "stopped"};
    return names[status];
}

// What checkpoints have done for a test, over all its parts.
typedef struct {
    int64_t parts; // 0 without --checkpoint
    int64_t saves, failed_saves;
    double bytes, lost_seconds, write_seconds;
    double interval_seconds, resume_seconds; // the last, or 0
    double earlier_seconds;                  // of the parts before this one
    int64_t resumed_step, resumed_column;
} SaveHistory;

typedef struct {
    int64_t checks, faults;
    double seconds;
    double closest; // the largest error over its tolerance, in the checks that passed
} GuardHistory;

// As the record has them, or NULL. They are on rank 0 alone.
typedef struct {
    struct json_t *faults, *injected;
} FaultLists;

enum { PROJECTION_COUNT = 8 };

typedef struct {
    double residual; // ‖Ax - b‖ / (ε (‖A‖ ‖x‖ + ‖b‖) N); NaN if any rank met one
    double norm_r, norm_a, norm_x, norm_b;
    double norm2_r, norm2_x, norm2_b;
    // Sums of x under random signs. Those of two answers differ by about their distance.
    double projections[PROJECTION_COUNT];
} Verdict;

typedef enum { FIT_NOT_CHECKED, FIT_YES, FIT_NO } Fit;

enum { MAX_STAGES = 100 };

// A run of steps.
typedef struct {
    int64_t first_step;
    double flops, end_seconds;
    double multiplied[PLACE_COUNT]; // flops, over all ranks
} Stage;

typedef struct {
    TestCase test; // with NB and the grid chosen
    int64_t memory_bytes;
    Fit fit;
    TestStatus status;
    Error reason;
    time_t start, end;
    double seconds, gflops;
    double factor_seconds; // the part before any refinement
    Refinement refinement;
    Verdict verdict;
    uint64_t fingerprint;
    SaveHistory saves;
    GuardHistory guard;
    FaultLists lists;
    bool is_recalled; // from an earlier part of the sweep, with little more than its score
    bool weighted;
    int64_t usual_nb; // what hetlin would have chosen
    int stage_count;
    Stage stages[MAX_STAGES];
    LossChain losses;         // on rank 0 alone
    double predicted_seconds; // from plan, or 0
    int rank_count;           // 0 where the job is not the test's
    RankResult *ranks;
} TestResult;

static inline bool job_is_simulated(const JobProfile *job) {
    for (int rank = 0; rank < job->ranks; rank++)
        if (job->profiles[rank].simulated)
            return true;
    return job->was_simulated;
}

static inline ExitStatus status_after(const TestResult *result) {
    return result->status == TEST_FAILED || result->guard.faults > 0 ? EXIT_WRONG_ANSWER
           : result->status == TEST_SKIPPED                          ? EXIT_BAD_INPUT
           : result->status == TEST_STOPPED                          ? EXIT_STOPPED
                                                                     : EXIT_PASSED;
}

static inline bool was_resumed(const TestResult *result) {
    return result->saves.parts > 1;
}

// Then its ranks' tallies cover each flop once.
static inline bool ran_in_one_go(const TestResult *result) {
    return !was_resumed(result) && result->status != TEST_STOPPED && result->guard.faults == 0;
}

// Of this job, which is all that its ranks' tallies and meters cover.
static inline double seconds_here(const TestResult *result) {
    return result->seconds - result->saves.earlier_seconds;
}

// In a shorter test, rates tell the size of its multiplies and not the machine's health.
#define SHORTEST_TELLING_TEST 0.1

static inline bool is_telling(const TestResult *result) {
    return seconds_here(result) >= SHORTEST_TELLING_TEST;
}

// The operation count that defines the score.
static inline double linpack_flops(int64_t n) {
    return (2.0 / 3.0 * (double)n + 1.5) * (double)n * (double)n;
}

static inline double matrix_bytes(const TestCase *test) {
    return (double)matrix_element_bytes(test->precision) * (double)test->n * (double)test->n;
}

// The update's multiplies on one kind of device, over all ranks.
static inline Effort multiply_effort(const TestResult *result, Place place) {
    Effort total = {0};
    for (int rank = 0; rank < result->rank_count; rank++) {
        total.flops += result->ranks[rank].tally.of[place][PHASE_MULTIPLY].flops;
        total.seconds += result->ranks[rank].tally.of[place][PHASE_MULTIPLY].seconds;
    }
    return total;
}

static inline double gpu_share(const TestResult *result) {
    const double on_gpu = multiply_effort(result, GPU).flops;
    return on_gpu > 0 ? on_gpu / (on_gpu + multiply_effort(result, HOST).flops) : 0;
}

static inline double effort_gflops(Effort effort) {
    return effort.seconds > 0 ? effort.flops / effort.seconds / 1e9 : 0;
}

// Each panel once, as the first process row saw it.
static inline PanelCounts count_panels(const TestResult *result) {
    PanelCounts total = {0};
    for (const RankResult *part = result->ranks; part < result->ranks + result->rank_count; part++)
        if (part->takes_part && part->row == 0) {
            total.on_cpu += part->panels.on_cpu;
            total.handed_over += part->panels.handed_over;
            total.on_gpu += part->panels.on_gpu;
        }
    return total;
}

// What its devices' multiplies achieved together; if it had none to do, what it was known to do.
static inline double measured_rate(const RankResult *part) {
    const double gflops = effort_gflops(part->tally.of[HOST][PHASE_MULTIPLY]) +
                          effort_gflops(part->tally.of[GPU][PHASE_MULTIPLY]);
    return gflops > 0 ? gflops * 1e9 : part->planned_rate;
}

// What one device's multiplies achieved; if it had none to do, what it was taken to do.
static inline double device_rate(const RankResult *part, Place place) {
    const Effort effort = part->tally.of[place][PHASE_MULTIPLY];
    return effort.seconds > 0 ? effort.flops / effort.seconds : part->planned_rates.multiply[place];
}

// The time for which even its busier device had nothing to do.
static inline double waiting_seconds(const RankResult *part, double test_seconds) {
    double busiest = 0;
    for (Place place = 0; place < PLACE_COUNT; place++) {
        double busy = 0;
        for (Phase phase = 0; phase < PHASE_SETUP; phase++)
            busy +=
                place == HOST || phase == PHASE_MULTIPLY ? part->tally.of[place][phase].seconds : 0;
        busiest = busy > busiest ? busy : busiest;
    }
    return busiest < test_seconds ? test_seconds - busiest : 0;
}
