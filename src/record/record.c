// Keeping the record, and saving it so that a kill at any moment leaves a whole file.
#include "base/output_file.h"
#include "journal.h"
#include "record_json.h"
#include "report/text/report.h"
#include "saved.h"

#include <errno.h>
#include <math.h>
#include <string.h>

static const double SECONDS_BETWEEN_SAVES = 10, SHARE_FOR_SAVES = 0.01;
// A repeat this far from its first run's rate is unusual.
static const double UNUSUAL_CHANGE = 0.1;

struct Record {
    RunSettings settings;
    const JobProfile *job;
    json_t *root; // all but the tests; NULL without --json
    Journal tests;
    const BurnIn *burn_in; // or NULL
    OutputFile file;
    double next_save;
};

typedef struct {
    const Record *record;
    FILE *stream;
    int depth;           // of the value being written
    double *first_rates; // of each test of the sweep, in a repeat
} Writing;

static int write_indented(const char *text, size_t bytes, void *context) {
    const Writing *self = context;
    for (size_t i = 0; i < bytes; i++)
        if (text[i] == '\n')
            fprintf(self->stream, "\n%*s", self->depth, "");
        else
            fputc(text[i], self->stream);
    return ferror(self->stream) ? -1 : 0;
}

static bool write_value(Writing *self, const json_t *value) {
    return json_dump_callback(value, write_indented, self, JSON_INDENT(1) | JSON_ENCODE_ANY) == 0;
}

// A long repeat keeps the ranks of each test's first run, its last, and any that is unusual.
static void thin_repeat(const Writing *self, int64_t index, json_t *test) {
    const int64_t sweep = self->record->settings.sweep_length;
    const double rate = saved_number(test, "gflops");
    double *first_rate = &self->first_rates[index % sweep];
    if (index < sweep)
        *first_rate = rate;
    else if (index < self->record->tests.count - sweep &&
             strcmp(saved_text(test, "status"), "passed") == 0 &&
             json_array_size(json_object_get(test, "faults")) == 0 &&
             fabs(rate - *first_rate) <= UNUSUAL_CHANGE * *first_rate) {
        json_object_del(test, "ranks");
        json_object_del(test, "steps");
    }
}

static bool write_test(void *context, int64_t index, json_t *test) {
    Writing *self = context;
    if (self->record->settings.repeats_sweep)
        thin_repeat(self, index, test);
    fputs(index > 0 ? ",\n  " : "\n  ", self->stream);
    return write_value(self, test);
}

// The tests pass through memory one at a time.
static bool write_json(FILE *stream, const void *contents) {
    const Record *record = contents;
    Writing self = {record, stream, 1, new_array(record->settings.sweep_length, sizeof(double))};
    const char *key;
    const json_t *value;
    fputc('{', stream);
    json_object_foreach(record->root, key, value) {
        fprintf(stream, "\n \"%s\": ", key);
        write_value(&self, value);
        fputc(',', stream);
    }
    fputs("\n \"tests\": [", stream);
    self.depth++;
    const bool written = journal_visit(&record->tests, write_test, &self);
    free(self.first_rates);
    return written && fputs("\n ]\n}\n", stream) != EOF && !ferror(stream);
}

static bool cannot_write(const Record *record, Error *why) {
    return fail(why, "cannot write the record %s: %s", record->settings.record_path,
                strerror(errno));
}

static bool save(Record *record, Error *why) {
    if (record->burn_in)
        record_set(record, "burn_in", burn_in_verdict(record->burn_in));
    return output_file_write(&record->file, write_json, record) || cannot_write(record, why);
}

Record *record_open(RunSettings settings, const JobProfile *job, Error *why) {
    Record *record = new_array(1, sizeof *record);
    *record = (Record){.settings = settings, .job = job, .next_save = -INFINITY};
    if (!*settings.record_path)
        return record;
    record->root = record_head_json(&settings, job);
    if ((output_file_prepare(&record->file, settings.record_path) || cannot_write(record, why)) &&
        (journal_open(&record->tests) ||
         fail(why, "cannot make a temporary file for the record: %s", strerror(errno))))
        return record;
    record_discard(record);
    return NULL;
}

void record_follow(Record *record, const BurnIn *burn_in) {
    record->burn_in = burn_in;
}

static void keep(Record *record, const json_t *test) {
    journal_add(&record->tests, test);
    const double began = clock_seconds();
    if (!record->file.replaceable || began < record->next_save)
        return;
    Error why;
    if (!save(record, &why))
        say(stderr, "hetlin: warning: %s", why.text);
    record->next_save =
        clock_seconds() + fmax(SECONDS_BETWEEN_SAVES, (clock_seconds() - began) / SHARE_FOR_SAVES);
}

void record_add(Record *record, const TestResult *result) {
    if (!record->root)
        return;
    json_t *test = record_test_json(record->settings, record->job, result);
    keep(record, test);
    json_decref(test);
}

// Its ranks are not those that the record's machine describes.
void record_add_earlier(Record *record, json_t *test) {
    if (!record->root)
        return;
    json_object_set_new(test, "from_earlier_job", json_true());
    json_object_set(test, "earlier_ranks", json_object_get(test, "ranks"));
    json_object_del(test, "ranks");
    journal_add(&record->tests, test);
}

void record_assume(Record *record, const char *name, double value) {
    if (!record->root)
        return;
    if (!json_object_get(record->root, "assumptions"))
        json_object_set_new(record->root, "assumptions", json_object());
    json_object_set_new(json_object_get(record->root, "assumptions"), name, json_real(value));
}

void record_set(Record *record, const char *key, json_t *value) {
    json_object_set_new(record->root, key, value); // which frees it if there is no root
}

void record_tuning(Record *record, int64_t n, int64_t best) {
    if (record->root)
        json_object_set_new(record->root, "tuning",
                            json_pack("{sI sI}", "n", (json_int_t)n, "best", (json_int_t)best));
}

bool record_close(Record *record) {
    Error why;
    const bool saved = !record->root || save(record, &why);
    if (!saved)
        say(stderr, "hetlin: %s", why.text);
    record_discard(record);
    return saved;
}

bool record_close_after(Record *record, ExitStatus status) {
    if (status != EXIT_BAD_INPUT || record->tests.count > 0)
        return record_close(record);
    record_discard(record);
    return true;
}

void record_discard(Record *record) {
    if (!record)
        return;
    journal_close(&record->tests);
    json_decref(record->root);
    free(record);
}
