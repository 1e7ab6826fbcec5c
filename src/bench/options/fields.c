#include "fields.h"

#include "base/text.h"
#include "field_values.h"
#include "ignored.h"
#include "labels.h"
#include "text.h"

#include <inttypes.h>

enum { DEVICE_STDOUT = 6, DEVICE_STDERR = 7, PMAP_COLUMN_MAJOR = 1 };
enum { FACT_RIGHT = 2, BCAST_MODIFIED_RING = 1, LAST_BCAST = 5 };

static const Bounds any_integer = {INT32_MIN, INT32_MAX};

typedef struct {
    const Lines *file;
    int taken;         // lines read so far
    int end;           // lines up to the last one that is not blank
    Line line;         // the latest
    const char *field; // and what it holds
    const Slip *slip;  // or NULL
    Request *request;
    Error *why;
} Reader;

static bool has_slipped(const Reader *reader) {
    return reader->slip && reader->line.number >= reader->slip->line;
}

// Past a slip they would only mislead. Notes reach the report, which other tools search, so they
// never repeat the user's text.
__attribute__((format(printf, 2, 3))) static void add_note(Reader *reader, const char *format,
                                                           ...) {
    _Static_assert(MAX_NOTES > 31, "a field gives at most one note, and a slip one");
    if (has_slipped(reader))
        return;
    String *note = &reader->request->notes[reader->request->note_count++];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note->text, sizeof note->text, format, arguments);
    va_end(arguments);
}

static bool at_end(const Reader *reader) {
    return reader->taken >= reader->end;
}

static bool fail_field(const Reader *reader, const char *cause) {
    fail_at_line(reader->why, reader->file->path, reader->line.number, "%s: %s", reader->field,
                 cause);
    if (has_slipped(reader))
        error_add_hint(reader->why, reader->slip->note.text);
    return false;
}

// For the faults that an added or missing line further up also causes.
static bool fail_value(const Reader *reader, const Error *cause) {
    Error hinted;
    fail(&hinted, "%s (each field has a fixed line)", cause->text);
    return fail_field(reader, hinted.text);
}

static bool take_line(Reader *reader) {
    reader->field = field_name(reader->taken + 1);
    if (at_end(reader)) {
        reader->line.number = reader->end + 1;
        return fail_field(reader, "the file ends before this line; it needs at least 13");
    }
    reader->line = reader->file->lines[reader->taken++];
    return true;
}

static bool read_integer(Reader *reader, Bounds bounds, int64_t *value) {
    IntegerList list;
    Error cause;
    if (!take_line(reader))
        return false;
    if (!field_integers(reader->line.text, 1, bounds, &list, &cause))
        return fail_value(reader, &cause);
    *value = list.values[0];
    return true;
}

static bool read_count(Reader *reader, int64_t *count) {
    return read_integer(reader, (Bounds){1, MAX_LIST}, count);
}

static bool read_list(Reader *reader, int64_t count, Bounds bounds, IntegerList *list) {
    Error cause;
    if (!take_line(reader))
        return false;
    if (!field_integers(reader->line.text, (int)count, bounds, list, &cause))
        return fail_value(reader, &cause);
    if (list->count < count)
        add_note(reader,
                 "line %d of the input lists %d of the %" PRId64 " values of %s that its count "
                 "announces; only those listed are run",
                 reader->line.number, list->count, count, reader->field);
    return true;
}

static bool read_real(Reader *reader, double *value) {
    Error cause;
    return take_line(reader) &&
           (field_real(reader->line.text, value, &cause) || fail_value(reader, &cause));
}

static bool read_output_kind(Reader *reader) {
    int64_t device = 0;
    const char *word = at_end(reader) ? "" : skip_blanks(reader->file->lines[reader->taken].text);
    if (*word == '\0' || number_starts(word, ".") || is_placeholder(word)) {
        if (!read_integer(reader, any_integer, &device))
            return false;
    } else {
        reader->taken++;
        if (!starts_with(word, "file"))
            add_note(reader, "line 4 of the input holds a word, not 6 or 7, so the report "
                             "goes to the file that line 3 names");
    }
    reader->request->output = device == DEVICE_STDOUT   ? OUTPUT_STDOUT
                              : device == DEVICE_STDERR ? OUTPUT_STDERR
                                                        : OUTPUT_FILE;
    return true;
}

// The first word, as for xhpl; or what stands between quotes. Moves `*name` to its start.
static size_t find_name(const char **name) {
    const char *closing = starts_with_one_of(*name, "'\"") ? strchr(*name + 1, **name) : NULL;
    return closing && closing > *name + 1 ? closing - ++*name : skip_word(*name) - *name;
}

static bool read_output(Reader *reader) {
    if (!take_line(reader))
        return false;
    Reader at_name = *reader;
    if (!read_output_kind(reader))
        return false;
    if (reader->request->output != OUTPUT_FILE)
        return true;

    const char *name = skip_blanks(at_name.line.text);
    const size_t length = find_name(&name);
    if (length == 0)
        return fail_field(&at_name, "the line is blank, but line 4 sends the report to a file "
                                    "(each field has a fixed line)");
    if (length >= MAX_PATH)
        return fail_field(&at_name, "the name is longer than a path can be");
    snprintf(reader->request->output_path, MAX_PATH, "%.*s", (int)length, name);
    return true;
}

static bool read_sizes(Reader *reader) {
    Request *request = reader->request;
    int64_t count = 0;
    return read_count(reader, &count) &&
           read_list(reader, count, (Bounds){0, MAX_ORDER}, &request->n) &&
           read_count(reader, &count) &&
           read_list(reader, count, (Bounds){1, MAX_NB}, &request->nb);
}

static bool read_grids(Reader *reader) {
    reader->request->grids_from_file = reader->request->block_sizes_from_file = true;
    IntegerList *p = &reader->request->p, *q = &reader->request->q;
    int64_t mapping = 0, count = 0;
    if (!read_integer(reader, any_integer, &mapping) || !read_count(reader, &count) ||
        !read_list(reader, count, (Bounds){1, MAX_RANKS}, p) ||
        !read_list(reader, count, (Bounds){1, MAX_RANKS}, q))
        return false;
    reader->request->column_major = mapping == PMAP_COLUMN_MAJOR;
    p->count = q->count = (int)smaller(p->count, q->count);
    for (int i = 0; i < p->count; i++)
        if (p->values[i] * q->values[i] > MAX_RANKS)
            return fail_at_line(reader->why, reader->file->path, reader->line.number,
                                "Q: the grid %" PRId64 "x%" PRId64 " has more than %d ranks",
                                p->values[i], q->values[i], MAX_RANKS);
    return true;
}

static void replace_unknown(IntegerList *codes, int64_t last_known, int64_t replacement) {
    for (int i = 0; i < codes->count; i++)
        if (codes->values[i] < 0 || codes->values[i] > last_known)
            codes->values[i] = replacement;
}

// Lines 14 to 25, as far as the file goes.
static bool read_variants(Reader *reader) {
    Request *request = reader->request;
    const struct {
        Bounds bounds;
        IntegerList *list;
    } variants[] = {
        {any_integer, &request->pfact},   {{1, INT32_MAX}, &request->nbmin},
        {{2, INT32_MAX}, &request->ndiv}, {any_integer, &request->rfact},
        {any_integer, &request->bcast},   {{0, INT32_MAX}, &request->depth},
    };
    for (int i = 0; i < COUNT_OF(variants) && !at_end(reader); i++) {
        int64_t count = 0;
        if (!read_count(reader, &count))
            return false;
        if (!at_end(reader) && !read_list(reader, count, variants[i].bounds, variants[i].list))
            return false;
    }
    replace_unknown(&request->pfact, FACT_RIGHT, FACT_RIGHT);
    replace_unknown(&request->rfact, FACT_RIGHT, FACT_RIGHT);
    replace_unknown(&request->bcast, LAST_BCAST, BCAST_MODIFIED_RING);
    return true;
}

// Lines 26 to 31. Any number will do, but a word here shows that the file is not as meant.
static bool read_last_fields(Reader *reader) {
    for (int i = 0; i < LAST_FIELDS; i++) {
        if (at_end(reader)) {
            add_note(reader, "the input's fields end at line %d; the rest take defaults%s",
                     reader->line.number,
                     label_confirms(reader->file, reader->taken)
                         ? ""
                         : ", and if a line is missing further up, those after it are misread");
            break;
        }
        take_line(reader);
        const char *word = skip_blanks(reader->line.text);
        if (number_starts(word, ".")) {
            reader->request->last_fields[i] = strtol(word, NULL, 10);
        } else if (*word != '\0') {
            Error cause;
            fail(&cause, "%s is not a number", word_excerpt(word).text);
            return fail_value(reader, &cause);
        }
    }
    return true;
}

static bool read_fields(Reader *reader) {
    while (reader->taken < TITLE_LINES)
        if (!take_line(reader))
            return false;
    return read_output(reader) && read_sizes(reader) && read_grids(reader) &&
           read_real(reader, &reader->request->threshold) && read_variants(reader) &&
           read_last_fields(reader);
}

// A slip that changes the problem must be seen where no notes are printed, as under --quiet.
static void tell_of_slip(const Slip *slip, Request *request) {
    String *note = &request->notes[request->note_count++];
    *note = string_printf("%s; the fields are read by position all the same", slip->note.text);
    if (slip->line <= REQUIRED_LINES)
        *next_ignored(request) = *note;
}

bool fields_read(const Lines *file, Request *request, Error *why) {
    Reader reader = {.file = file, .end = file->count, .request = request, .why = why};
    while (reader.end > 0 && *skip_blanks(file->lines[reader.end - 1].text) == '\0')
        reader.end--;
    if (reader.end == 0)
        return fail_at_line(why, file->path, 1, "the file is empty");
    Slip slip;
    reader.slip = labels_find_slip(file, &slip) ? &slip : NULL;
    if (!read_fields(&reader))
        return false;
    if (reader.slip)
        tell_of_slip(&slip, request);
    return true;
}
