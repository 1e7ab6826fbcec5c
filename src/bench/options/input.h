// What the user asked for, from the command line and HPL.dat.
#pragma once

#include "base/text.h"
#include "record/settings.h"
#include "report/cost/cost.h"
#include "report/page/page.h"
#include "report/text/parameters.h"
#include "solver/abft/abft.h"

enum {
    MAX_LIST = 256,      // values in one list
    MAX_TESTS = 1000000, // tests in one sweep, repeats apart
    MAX_NB = 1000000,
    MAX_RANKS = 1 << 22, // in one grid
    MAX_NOTES = 32,
    MAX_OPTIONS = 64, // that hetlin has: a set of them is one word
    MAX_IGNORED = MAX_OPTIONS + 2,
    MAX_PATH = 4096,
    MAX_ASSUMPTIONS = 32,
    MAX_RULES = 32,
};

typedef enum {
    COMMAND_RUN,
    COMMAND_PLAN,
    COMMAND_SELFTEST,
    COMMAND_MODEL,
    COMMAND_TUNE,
    COMMAND_REPORT,
    COMMAND_COMPARE,
    COMMAND_COST,
    COMMAND_FAULTS,
    COMMAND_HELP,
    COMMAND_VERSION,
} Command;
typedef enum { GPU_AUTO, GPU_OFF, GPU_REQUIRE } GpuPolicy;
typedef enum { BALANCE_AUTO, BALANCE_OFF, BALANCE_GIVEN } Balance;
typedef enum { OUTPUT_STDOUT, OUTPUT_STDERR, OUTPUT_FILE } OutputKind;

typedef struct {
    int count;
    int64_t values[MAX_LIST];
} IntegerList;

typedef struct {
    int count;
    double values[MAX_LIST];
} RealList;

// --rates, in flop/s and bytes/s. 0 where none was given.
typedef struct {
    double thread, gpu, link;
} GivenRates;

// --assume NAME=VALUE. The value is finite and not negative; the model judges the name.
typedef struct {
    char name[32];
    double value;
} Assumption;

typedef enum { BY_HOST, BY_CPU, BY_GPU, RULE_KEY_COUNT } RuleKey;

static inline const char *rule_key_name(RuleKey key) {
    return (const char *[]){"host", "cpu", "gpu"}[key];
}

// --on 'KEY=PATTERN OPTIONS'. The options have been checked.
typedef struct {
    RuleKey key;
    char pattern[128], options[1024];
    uint64_t given; // those options, as in Request
} Rule;

// Plain bytes: rank 0 reads it and sends it to the rest. No list is empty, except that of N for
// the commands that have no sweep, and the precisions of selftest and faults where they are to try
// all.
typedef struct {
    Command command;
    Command help_topic;        // COMMAND_HELP for all of them
    char input_path[MAX_PATH]; // "" when there is no file

    IntegerList n, nb, p, q;  // p and q are paired
    Sizing sizings[MAX_LIST]; // of each N, which is 0 until it has been found
    bool grids_from_file;     // from its lines 11 and 12, not from --grid
    bool block_sizes_from_file;
    bool column_major;
    double threshold;
    // netlib's tuning, which only names the tests. The FACTs are 0, 1 or 2; BCASTs are 0 to 5.
    IntegerList depth, bcast, rfact, pfact, nbmin, ndiv;
    bool first_variant_only;
    long last_fields[LAST_FIELDS];

    IntegerList precision; // of Formats
    RealList split;
    IntegerList panel, host_cores;
    int threads;
    char blas[MAX_PATH]; // "" for OpenBLAS
    GpuPolicy gpu;
    int64_t gpu_memory;
    int expected_gpus; // or AUTOMATIC for any number
    int rule_count;
    Rule rules[MAX_RULES];
    Balance balance;
    RealList weights; // by rank, if given
    GivenRates rates;
    bool reproducible;
    double rpeak; // flop/s, or 0

    int64_t repeat_count;  // passes over the sweep, unless
    double repeat_seconds; // this is positive

    char checkpoint_path[MAX_PATH]; // a folder, or ""
    double checkpoint_seconds;      // between saves, or AUTOMATIC
    double time_limit;              // seconds, or 0
    Market market;

    int64_t guard; // steps between checks, AUTOMATIC, or 0 for no guard
    int injection_count;
    Injection injections[MAX_INJECTIONS];
    int64_t trials, seed; // of a campaign

    int assumption_count; // each name appears once, with the last value given
    Assumption assumptions[MAX_ASSUMPTIONS];

    OutputKind output;
    char output_path[MAX_PATH];
    char json_path[MAX_PATH], trace_path[MAX_PATH]; // "" for none
    bool quiet, progress;

    char machine_path[MAX_PATH]; // plan's --machine
    char product_path[MAX_PATH]; // -o, or ""
    double budget_seconds;
    int record_count;
    const char *record_paths[MAX_LIST]; // into rank 0's arguments
    bool top500;
    double power_watts;         // or 0
    char metered_run[MAX_PATH]; // --power-of, or ""

    uint64_t given;                 // a bit for each option, by its row in the catalogue
    int given_on_line[MAX_OPTIONS]; // of the input, or 0 for the command line

    int note_count; // things that were read leniently, for the report
    String notes[MAX_NOTES];
    int ignored_count; // options that have no effect, and misplaced lines, for standard error
    String ignored[MAX_IGNORED];
} Request;

// The options that describe a rank are then for the record's ranks, and not for this job's.
static inline bool plans_other_nodes(const Request *request) {
    return request->command == COMMAND_PLAN && *request->machine_path;
}

// The settings that may differ by rank, after the rules that match it.
typedef struct {
    int threads;
    char blas[MAX_PATH];
    GpuPolicy gpu;
    int64_t gpu_memory;
    GivenRates rates;
    bool fixes_split, fixes_host_cores; // in place of the sweep's
    double split;
    int host_cores;
    uint32_t rules_matched; // a bit for each
} RankSettings;

// Later rules override earlier ones. `names` has the rank's host, CPU model and GPU model, which is
// NULL for a rank with none, or none yet.
void request_localise(const Request *request, const char *const names[RULE_KEY_COUNT],
                      RankSettings *settings);
TestCase test_on_rank(TestCase test, const RankSettings *settings);

// What it takes to tell whether an option has an effect on a job.
typedef struct {
    int ranks;
    bool has_gpu;
    uint32_t rules_matched, rules_on_gpus; // by any rank, and by one that has a GPU
    uint64_t heeded, heeded_on_gpus;       // likewise the options that no rule overrides
} JobOutline;

void outline_add_rank(JobOutline *job, const Request *request, bool has_gpu,
                      uint32_t rules_matched);

typedef void Warner(const char *text);
// Tells of each option and rule that has no effect on this job, but for those in request->ignored.
void request_warn_of_ignored(const Request *request, JobOutline job, Warner *warn);

// Reads the command line and the file that it names or implies. Options override the file's
// `hetlin:` lines, which override its fields. It uses getopt, so one thread calls it at a time.
bool request_read(int argc, char **argv, Request *request, Error *why);
// False, with the reason, if an output would take the place of an input or of another output.
bool check_overwrites(const Request *request, Error *why);
// An HPL.dat, which xhpl reads too, for the sweep's first test and the request's other settings.
void request_write(FILE *stream, const Request *request, const char *title);
void request_print_help(FILE *stream, Command topic);

// The sweep runs, outermost first: precision, grid, N, NB, split, panel, host cores, DEPTH, BCAST,
// RFACT, PFACT, NBMIN, NDIV.
int64_t sweep_length(const Request *request);
TestCase sweep_test(const Request *request, int64_t index);
// How many tests in a row differ only in netlib's variant.
int64_t sweep_variants(const Request *request);

// What the record and the reports take from a request, which must outlive them.
RunSettings run_settings(const Request *request);
HplParameters hpl_parameters(const Request *request);
PageOptions page_options(const Request *request);
