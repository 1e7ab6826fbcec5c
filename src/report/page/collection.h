// The tests of all the records in one list, the best of them, and the ways in which they differ.
#pragma once

#include "base/units.h"
#include "page.h"
#include "record/figures.h"

// One way in which tests can differ. These come first, then settings, the precision and the
// variant.
typedef enum {
    DIMENSION_RECORD,
    DIMENSION_N,
    DIMENSION_NB,
    DIMENSION_GRID,
    DIMENSION_SETTING,
    DIMENSION_PRECISION,
    DIMENSION_VARIANT
} DimensionKind;

typedef struct {
    DimensionKind kind;
    const char *name; // as within a sentence
    const char *key;  // of a setting
} Dimension;

struct Collection {
    PageOptions options;
    LIST_OF(Record) records;
    RecordedTests tests;
    LIST_OF(Dimension) dimensions;
    const RecordedTest *best;    // NULL if none has a score
    bool tuned;                  // `best` is hetlin tune's choice
    const RecordedTest *metered; // the run that --power-watts is of; NULL if that is not known
    bool *other_machines;        // for each record, whether its machine is not the best test's
    Arena memory;
};

// collection.c
// Whether its score may stand beside the best's.
bool competes_with_best(const Collection *collection, const RecordedTest *test);
bool is_of_other_machine(const Collection *collection, const RecordedTest *test);
// Itself; or, since a long repeat keeps the ranks of only some passes, a repeat of it in the same
// job that has them; or NULL. They are always those of the record's machine.
const RecordedTest *find_test_with_ranks(const Collection *collection, const RecordedTest *test);
bool has_share_of_rpeak(const RecordedTest *test);
// From --rpeak, else from the record; 0 if unknown.
double rpeak_gflops(const Collection *collection, const RecordedTest *test);
// Such as "test 2 of b.json".
String test_name(const RecordedTest *test);
// "planned" for a test of hetlin plan.
const char *status_word(const RecordedTest *test);
// Such as "1 of 4 ranks sat out: rank 3 on node3 (too slow)"; or "" if none is known to have.
String idle_ranks(const Collection *collection, const RecordedTest *test);
// What to say in place of a figure per watt, where there is a reading but no `metered`.
String ask_for_metered_run(const Collection *collection);

// dimensions.c
void find_dimensions(Collection *collection);
// As in a heading.
String dimension_title(const Dimension *dimension);
String dimension_value(const Dimension *dimension, const RecordedTest *test);
bool dimension_varies(const Dimension *dimension, const Collection *collection);
// Like strcmp, along each dimension in turn. 0 if one test repeats the other.
int compare_settings(const Collection *collection, const RecordedTest *a, const RecordedTest *b);

enum { MAX_CURVES = 4 };

// The tests that share a value of the dimension, within one curve.
typedef struct {
    const RecordedTest *best, *worst;
    int curve;
    int place; // of its value among the sweep's values, in rising order
} ScoreSample;

// The scores along one dimension, reduced to what a plot shows.
typedef struct {
    const Dimension *dimension;
    int curve_count; // 0 if the dimension was not swept
    int sample_count, place_count;
    ScoreSample *samples; // by place; the caller frees them
} ScoreSeries;

// Scores depend on N above all, so along a setting each of the largest N has its own curve.
static inline bool has_curve_per_order(const Dimension *dimension) {
    return dimension->kind != DIMENSION_N && dimension->kind != DIMENSION_RECORD;
}

ScoreSeries sweep_along(const Dimension *dimension, const Collection *collection);

// machines.c puts a record's hardware and software in a few lines, however many ranks it has.
typedef __attribute__((format(printf, 3, 4))) void FactPrinter(FILE *stream, const char *name,
                                                               const char *format, ...);

void list_hardware(const Record *record, FactPrinter *print, FILE *stream);
void list_software(const Record *record, FactPrinter *print, FILE *stream);

// The same hosts, cores and GPUs, however they were dealt to ranks.
bool same_machine(const Record *a, const Record *b);
// The first record that is not of the first one's machine, or NULL.
const Record *find_other_machine(const Collection *collection);
