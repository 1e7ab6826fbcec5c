// From a file's bytes to a record, or to the reason why they are none.
#include "base/files.h"
#include "figures.h"

#include <math.h>
#include <sys/stat.h>

// Large enough for a thousand tests on two thousand ranks. Only the tree is held, not the text.
static const FileKind RECORD_FILE = {"record", 2048};

typedef struct {
    TextFile file;
    char first; // the first byte that is not white space, or 0
} Source;

static size_t read_more(void *buffer, size_t room, void *context) {
    Source *source = context;
    char *piece = buffer;
    const size_t bytes = text_file_read(&source->file, piece, room);
    for (size_t i = 0; i < bytes && !source->first; i++)
        if (!strchr(" \t\r\n", piece[i]))
            source->first = piece[i];
    // A record starts with a brace, so the rest of any other file is not read.
    return !source->first || source->first == '{' ? bytes : 0;
}

static bool fail_foreign(const char *path, Error *why) {
    return fail(why, "%.400s is not a hetlin record; hetlin --json FILE writes one", path);
}

static bool parse(Source *source, Record *record, Error *why) {
    json_error_t error = {0};
    record->json = json_load_callback(read_more, source, JSON_REJECT_DUPLICATES, &error);
    if (source->file.failed)
        return false;
    if (!source->first)
        return fail(why, "%.400s is empty", record->path);
    if (source->first != '{')
        return fail_foreign(record->path, why);
    if (record->json)
        return true;
    // Jansson gives no text when an allocation fails.
    if (!*error.text || json_error_code(&error) == json_error_out_of_memory)
        return fail(why, "there is not enough memory to read the record %.400s", record->path);
    return fail(why, "%.400s is damaged at line %d: %.200s", record->path, error.line,
                json_flaw(&error).text);
}

static bool check_format(const Record *record, Error *why) {
    const json_int_t format = json_integer_value(json_object_get(record->json, "format"));
    if (format > RECORD_FORMAT)
        return fail(why,
                    "%.400s has format %lld, and this hetlin reads format %d; use a newer hetlin",
                    record->path, format, RECORD_FORMAT);
    if (!json_object_get(json_object_get(record->json, "software"), "hetlin"))
        return fail_foreign(record->path, why);
    return format >= 1 ||
           fail(why, "%.400s is damaged: format is not a whole number from 1", record->path);
}

// Readers use a test's ranks as indices into the machine's, and tuning.best as one into the tests.
static bool check_indices(const Record *record, Error *why) {
    const RecordedTests tests = record->tests;
    if (record->machine.ranks.count == 0)
        return fail(why, "machine.ranks is empty");
    for (int i = 0; i < tests.count; i++)
        if (tests.items[i].ranks.count > record->machine.ranks.count)
            return fail(why, "tests[%d] has more ranks than the machine", i);
    const int64_t best = record->tuning.best;
    return best == NO_INTEGER || (best >= 0 && best < tests.count) ||
           fail(why, "tuning.best is not the index of a test");
}

// Reports divide and plot a survey's figures. NaN stands for one that is not known.
static const double LARGEST_FIGURE = 1e15;

static bool check_figures(const RecordKey *keys, const void *object, Error *why) {
    for (const RecordKey *key = keys; key->name; key++) {
        // The residual of a wrong answer can be any number.
        if (key->kind != HOLDS_NUMBER || same_string(key->name, "residual"))
            continue;
        const double figure = *(const double *)((const char *)object + key->offset);
        if (figure < 0 || figure > LARGEST_FIGURE)
            return fail(why, "%s is negative or too large", key->name);
    }
    return true;
}

static bool check_node(const SurveyNode *node, Error *why) {
    Error flaw;
    for (int i = 0; i < node->parts.count; i++)
        if (!check_figures(SURVEY_PART_KEYS, &node->parts.items[i], &flaw))
            return fail(why, "parts[%d].%.200s", i, flaw.text);
    return check_figures(SURVEY_NODE_KEYS, node, why);
}

static bool check_link(const SurveyLink *link, Error *why) {
    return link->hosts.count == 2 ? check_figures(SURVEY_LINK_KEYS, link, why)
                                  : fail(why, "hosts does not have two names");
}

static bool check_survey(const RecordedSurvey *survey, Error *why) {
    Error flaw;
    if (survey->nodes.count == 0)
        return fail(why, "survey.nodes is empty");
    if (!check_figures(SURVEY_KEYS, survey, &flaw))
        return fail(why, "survey.%.200s", flaw.text);
    if (survey->tolerance > 1)
        return fail(why, "survey.tolerance is not a share from 0 to 1");
    for (int i = 0; i < survey->nodes.count; i++)
        if (!check_node(&survey->nodes.items[i], &flaw))
            return fail(why, "survey.nodes[%d].%.300s", i, flaw.text);
    for (int i = 0; i < survey->links.count; i++)
        if (!check_link(&survey->links.items[i], &flaw))
            return fail(why, "survey.links[%d].%.200s", i, flaw.text);
    return true;
}

// What its multiplies achieved. The rates that a test was planned with may be only nominal, so they
// stand in only where they have kept the rank out.
static double recorded_gflops(const RecordedRank *rank) {
    const double achieved = rank->cpu_gflops + rank->gpu_gflops;
    const RecordedRates *planned = &rank->planned_rates;
    return achieved > 0 || !same_string(rank->sits_out, sits_out_name(SITS_TOO_SLOW))
               ? achieved
               : planned->thread_gflops * (double)rank->threads + planned->gpu_gflops;
}

// Fills in the fields that have no key.
static void complete_test(Record *record, int index) {
    RecordedTest *test = &record->tests.items[index];
    test->json = json_array_get(json_object_get(record->json, "tests"), index);
    test->record = record;
    test->number = index + 1;
    test->norm_r = NAN;
    test_set_basis(test, record->assumptions.exists, record->simulated);
    if (status_of(test) == TEST_PLANNED) {
        test->seconds = test->prediction.seconds;
        test->gflops = test->prediction.gflops;
    }
    // A resumed test's score covers all the jobs that ran it, but its power only the last.
    if (is_resumed(test))
        test->energy.gflops_per_watt = 0;
    for (int i = 0; i < test->ranks.count; i++) {
        RecordedRank *rank = &test->ranks.items[i];
        rank->hardware = &record->machine.ranks.items[i];
        rank->gflops = test->basis == BASIS_MEASURED ? recorded_gflops(rank) : 0;
    }
}

static bool read_keys(Record *record, Error *why) {
    if (!keys_check(RECORD_KEYS, record->json, why))
        return false;
    keys_read(RECORD_KEYS, record->json, record, &record->memory);
    if (!check_indices(record, why) ||
        (record->survey.exists && !check_survey(&record->survey, why)))
        return false;
    for (int i = 0; i < record->tests.count; i++)
        complete_test(record, i);
    return true;
}

bool record_read(const char *path, Record *record, Error *why) {
    *record = (Record){.path = path};
    Source source = {0};
    if (!text_file_open(&source.file, path, RECORD_FILE, why))
        return false;
    const bool parsed = parse(&source, record, why);
    text_file_close(&source.file);
    Error flaw;
    return parsed && check_format(record, why) &&
           (read_keys(record, &flaw) || fail(why, "%.400s is damaged: %.200s", path, flaw.text));
}

void record_free(Record *record) {
    json_decref(record->json);
    arena_free(&record->memory);
    *record = (Record){.path = record->path};
}

// A pipe must not be read.
bool is_a_record(const char *path) {
    struct stat file;
    Record record = {0};
    const bool is_one = strcmp(path, "-") != 0 && stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
                        record_read(path, &record, &(Error){0});
    record_free(&record);
    return is_one;
}

bool test_is_sound(const json_t *json) {
    return keys_check(TEST_KEYS, json, &(Error){0});
}

RecordedTest test_read(json_t *json, Arena *arena) {
    RecordedTest test = {.json = json, .norm_r = NAN};
    keys_read(TEST_KEYS, json, &test, arena);
    return test;
}
