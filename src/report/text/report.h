// netlib's report and the JSON record. Only rank 0 has them.
#pragma once

#include "base/say.h"
#include "parameters.h"
#include "record/results.h"
#include "solver/abft/abft.h"

#include <jansson.h>

// The runs of one setting of a sweep, whatever their variant.
typedef struct {
    int64_t n, nb, panel;
    int p, q, host_cores;
    double split;
    Format precision;
    int64_t runs, failures;
    double sum, least, most; // GF/s
} SweepRow;

typedef struct {
    int64_t row_count, variants, tests_seen, rows_seen;
    SweepRow *rows; // NULL if the sweep compares no settings
} SweepTable;

SweepTable sweep_table_create(RunSettings settings);
// For every test, in the sweep's order.
void sweep_table_add(SweepTable *table, const TestResult *result);
void print_sweep_table(FILE *stream, const SweepTable *table, bool simulated);

typedef struct {
    RunSettings settings;
    const JobProfile *job;
    FILE *stream; // NULL where the record takes the report's place
    bool header_printed, lost_output;
    bool is_cut_short;
    const json_t *burn_in; // or NULL
    int64_t counts[TEST_STATUS_COUNT];
    SweepTable table;
} Report;

// It takes the stream, which may be NULL.
Report report_open(RunSettings settings, const JobProfile *job, FILE *stream);
// `first` is the sweep's first test, with NB and the grid chosen.
void report_begin(Report *report, const HplParameters *parameters, const TestCase *first);
void report_test(Report *report, const TestResult *result);
// False if some of the report could not be written.
bool report_end(Report *report);

// The software, and each rank's devices.
void print_machine(FILE *stream, const JobProfile *job);
// Which cores compute and which feed a GPU, in this test.
void print_core_map(FILE *stream, const JobProfile *job, const TestResult *result);
// Each kind of device's rate and share, and where the panels went.
void print_devices(FILE *stream, const JobProfile *job, const TestResult *result);

// The multiprocessors that GPUs left free, and whether NB misaligns their multiplies.
void print_gpu_shapes(FILE *stream, const char *indent, const TestResult *result);

// Each kind of rank's rate, share and waiting; the slow ones; the score against their sum.
void print_ranks(FILE *stream, const JobProfile *job, const TestResult *result);
void print_idle_ranks(FILE *stream, const JobProfile *job, const TestResult *result);

// Rpeak and its derivation; and a test's way from there to its score.
void print_rpeak(FILE *stream, double given, const JobProfile *job);
void print_losses(FILE *stream, const JobProfile *job, const TestResult *result);

// One test as the record has it, and the way back, after which the caller frees its lists.
json_t *record_test_json(RunSettings settings, const JobProfile *job, const TestResult *result);
void record_read_test(const json_t *test, TestResult *result);

// These add to the result's lists. `devices` has each rank's, as in Inspection.
void add_fault(TestResult *result, const JobProfile *job, Range steps, double excess,
               const unsigned *devices);
void add_injection(TestResult *result, const Injection *injection, Flip flip);
void print_last_fault(FILE *stream, const TestResult *result);

// What a repeated, guarded sweep says of each node.
typedef struct BurnIn BurnIn;

BurnIn *burn_in_open(RunSettings settings, const JobProfile *job);
void burn_in_add(BurnIn *self, int64_t index, const TestResult *result);
// On the tests so far, as the record has it.
json_t *burn_in_verdict(const BurnIn *self);
// Takes NULL too.
void burn_in_close(BurnIn *self);
// What the verdict on one of its `nodes` rests on.
String burn_in_evidence(const json_t *node);
void print_burn_in(FILE *stream, const json_t *verdict);

typedef struct Record Record;

// NULL with the reason if the file cannot be written. Without --json the record does nothing.
Record *record_open(RunSettings settings, const JobProfile *job, Error *why);
// Each save then has its verdict so far. It takes NULL too.
void record_follow(Record *record, const BurnIn *burn_in);
// Also saves, if the last save was 10 s ago.
void record_add(Record *record, const TestResult *result);
// For a test that an earlier job has run. It may change it.
void record_add_earlier(Record *record, json_t *test);
// Further text for the record's top level, such as a model's assumptions.
void record_assume(Record *record, const char *name, double value);
// A further key of its top level. It takes the value.
void record_set(Record *record, const char *key, json_t *value);
// The order that was tuned for, and which of the tests has the chosen settings.
void record_tuning(Record *record, int64_t n, int64_t best);
// Saves and frees. False, after a message, if the record could not be written.
bool record_close(Record *record);
// The same, but a command that was refused before its first test leaves the file as it was.
bool record_close_after(Record *record, ExitStatus status);
// Frees, and writes nothing. Takes NULL too.
void record_discard(Record *record);
