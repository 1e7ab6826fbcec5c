// Reads netlib's 31 fields of an HPL.dat. Each has a fixed line, which starts with its values and
// ends with any comment.
#include "hpl_dat.h"

#include <inttypes.h>

enum { PMAP_COLUMN_MAJOR = 1, FACT_RIGHT = 2, BCAST_MODIFIED_RING = 1, LAST_BCAST = 5 };

static const Bounds any_integer = {INT32_MIN, INT32_MAX};

// Only a known label may touch a number, as in 900Ns. Any suffix would let 10k be read as 10.
static bool is_label(const char *text) {
    static const char *const labels[] = {
        "#", "!", "(", "//", "N", "P", "Q", "RFACT", "BCAST", "DEPTH", "device", "threshold", NULL,
    };
    return prefix_length(text, labels) > 0;
}

// Something like {{ name }} or $NAME, which a script was meant to replace.
static bool is_placeholder(const char *word) {
    return starts_with_one_of(word, "{$@%") || (*word == '<' && !starts_with(word, "<-"));
}

static bool fail_word(Error *why, const char *word, const char *predicate) {
    return fail(why, "%s %s", word_excerpt(word).text, predicate);
}

// On success, number->end is where the next value or the comment may start.
static bool read_word(const char *word, const char *marks, Number *number, Error *why) {
    Error cause;
    if (*word == '\0')
        return fail(why, "the line is blank");
    if (is_placeholder(word))
        return fail_word(why, word, "is a placeholder that was not replaced by a number");
    if (!number_read(word, marks, number, &cause))
        return fail_word(why, word, cause.text);
    if (starts_with_one_of(number->end, ",;") && at_word_end(number->end + 1))
        number->end++;
    if (at_word_end(number->end) || is_label(number->end))
        return true;
    if (starts_with_one_of(number->end, ",;"))
        return fail_word(why, word,
                         "is ambiguous; put spaces between values, and no separators in them");
    return fail_word(why, word, "is not a plain number");
}

// 10 000 must not be read as 10. No value is written 000 or 050; and 500 belongs to the number
// before it when a lone no-break space joins them and the count leaves no room for it.
static bool digit_group_follows(const char *end, bool is_last) {
    const char *next = skip_blanks(end);
    return is_digit_group(next) &&
           (*next == '0' || (is_last && next == end + wide_blank_length(end)));
}

// Whether `word` stands for a value, well formed or not, and so does not start the comment.
static bool is_meant_as_value(const char *word) {
    bool between_numbers = !is_label(word) && number_starts(skip_blanks(skip_word(word)), ".");
    return number_starts(word, ".") || is_placeholder(word) || between_numbers;
}

// Reads at least one value and at most `wanted`.
static bool scan_integers(const char *line, int wanted, Bounds bounds, IntegerList *list,
                          Error *why) {
    const char *word = skip_blanks(line);
    list->count = 0;
    do {
        Number number = {.end = word};
        Error cause;
        if (!read_word(word, ".", &number, why))
            return false;
        if (!number_to_integer(number, bounds, &list->values[list->count++], &cause))
            return fail_word(why, word, cause.text);
        const char *next = skip_blanks(number.end);
        if (digit_group_follows(number.end, list->count == wanted))
            return fail(why, "%s and %s look like one number; write it without separators",
                        word_excerpt(word).text, word_excerpt(next).text);
        word = next;
    } while (list->count < wanted && is_meant_as_value(word));
    return true;
}

// Takes a decimal comma as well as a point.
static bool scan_decimal(const char *line, double *value, Error *why) {
    const char *word = skip_blanks(line);
    Number number = {.end = word};
    if (!read_word(word, ".,", &number, why))
        return false;
    if (number.looks_like_groups && number.end[-4] == ',')
        return fail_word(why, word, "is ambiguous; use a decimal point and no separators");
    *value = number.value;
    return true;
}

typedef struct {
    const Lines *file;
    int taken;          // lines read so far
    int end;            // lines up to the last one that is not blank
    Line line;          // the latest
    const char *field;  // and what it holds
    const Shift *shift; // or NULL
    Request *request;
    Error *why;
} Reader;

static String *next_note(Request *request) {
    return &request->input.notes[request->input.note_count++];
}

static bool is_shifted(const Reader *reader) {
    return reader->shift && reader->line.number >= reader->shift->line;
}

// Past a missing or added line, a note would mislead. Notes reach the report, which other tools
// search, so they never repeat the user's text.
__attribute__((format(printf, 2, 3))) static void add_note(Reader *reader, const char *format,
                                                           ...) {
    _Static_assert(MAX_NOTES > 31, "a field gives at most one note, and a shift one");
    if (is_shifted(reader))
        return;
    String *note = next_note(reader->request);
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
    if (is_shifted(reader))
        error_add_hint(reader->why, reader->shift->note.text);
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
    if (!scan_integers(reader->line.text, 1, bounds, &list, &cause))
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
    if (!scan_integers(reader->line.text, (int)count, bounds, list, &cause))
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
           (scan_decimal(reader->line.text, value, &cause) || fail_value(reader, &cause));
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
    reader->request->outputs.report = device == DEVICE_STDOUT   ? OUTPUT_STDOUT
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
    if (reader->request->outputs.report != OUTPUT_FILE)
        return true;

    const char *name = skip_blanks(at_name.line.text);
    const size_t length = find_name(&name);
    if (length == 0)
        return fail_field(&at_name, "the line is blank, but line 4 sends the report to a file "
                                    "(each field has a fixed line)");
    if (length >= MAX_PATH)
        return fail_field(&at_name, "the name is longer than a path can be");
    snprintf(reader->request->outputs.report_path, MAX_PATH, "%.*s", (int)length, name);
    return true;
}

static void set_length(Sweep *sweep, SweepAxis axis, int count) {
    sweep->count[axis] = count;
    sweep->from_fields[axis] = true;
}

static bool read_sizes(Reader *reader) {
    Sweep *sweep = &reader->request->sweep;
    IntegerList n = {0}, nb = {0};
    int64_t count = 0;
    if (!read_count(reader, &count) || !read_list(reader, count, (Bounds){0, MAX_ORDER}, &n) ||
        !read_count(reader, &count) || !read_list(reader, count, (Bounds){1, MAX_NB}, &nb))
        return false;
    set_length(sweep, AXIS_N, n.count);
    set_length(sweep, AXIS_NB, nb.count);
    for (int i = 0; i < MAX_LIST; i++) {
        sweep->values[i].n = n.values[i];
        sweep->values[i].sizing = (Sizing){SIZE_GIVEN, 0};
        sweep->values[i].nb = nb.values[i];
    }
    return true;
}

static bool read_grids(Reader *reader) {
    Sweep *sweep = &reader->request->sweep;
    IntegerList p = {0}, q = {0};
    int64_t mapping = 0, count = 0;
    if (!read_integer(reader, any_integer, &mapping) || !read_count(reader, &count) ||
        !read_list(reader, count, (Bounds){1, MAX_RANKS}, &p) ||
        !read_list(reader, count, (Bounds){1, MAX_RANKS}, &q))
        return false;
    sweep->common.column_major = mapping == PMAP_COLUMN_MAJOR;
    set_length(sweep, AXIS_GRID, (int)smaller(p.count, q.count));
    for (int i = 0; i < sweep->count[AXIS_GRID]; i++) {
        if (p.values[i] * q.values[i] > MAX_RANKS)
            return fail_at_line(reader->why, reader->file->path, reader->line.number,
                                "Q: the grid %" PRId64 "x%" PRId64 " has more than %d ranks",
                                p.values[i], q.values[i], MAX_RANKS);
        sweep->values[i].p = (int)p.values[i];
        sweep->values[i].q = (int)q.values[i];
    }
    return true;
}

static void replace_unknown(IntegerList *codes, int64_t last_known, int64_t replacement) {
    for (int i = 0; i < codes->count; i++)
        if (codes->values[i] < 0 || codes->values[i] > last_known)
            codes->values[i] = replacement;
}

// Lines 14 to 25, as far as the file goes.
static bool read_variants(Reader *reader) {
    NetlibTuning *netlib = &reader->request->sweep.netlib;
    const struct {
        Bounds bounds;
        IntegerList *list;
    } variants[] = {
        {any_integer, &netlib->pfact},   {{1, INT32_MAX}, &netlib->nbmin},
        {{2, INT32_MAX}, &netlib->ndiv}, {any_integer, &netlib->rfact},
        {any_integer, &netlib->bcast},   {{0, INT32_MAX}, &netlib->depth},
    };
    for (int i = 0; i < COUNT_OF(variants) && !at_end(reader); i++) {
        int64_t count = 0;
        if (!read_count(reader, &count))
            return false;
        if (!at_end(reader) && !read_list(reader, count, variants[i].bounds, variants[i].list))
            return false;
    }
    replace_unknown(&netlib->pfact, FACT_RIGHT, FACT_RIGHT);
    replace_unknown(&netlib->rfact, FACT_RIGHT, FACT_RIGHT);
    replace_unknown(&netlib->bcast, LAST_BCAST, BCAST_MODIFIED_RING);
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
            reader->request->sweep.netlib.last_fields[i] = strtol(word, NULL, 10);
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
           read_real(reader, &reader->request->job.threshold) && read_variants(reader) &&
           read_last_fields(reader);
}

// A shift that changes the problem must be seen where no notes are printed, as under --quiet.
static void tell_of_shift(const Shift *shift, Request *request) {
    String *note = next_note(request);
    *note = string_printf("%s; the fields are read by position all the same", shift->note.text);
    if (shift->line <= REQUIRED_LINES)
        *next_warning(request) = *note;
}

bool fields_read(const Lines *file, Request *request, Error *why) {
    Reader reader = {.file = file, .end = file->count, .request = request, .why = why};
    while (reader.end > 0 && *skip_blanks(file->lines[reader.end - 1].text) == '\0')
        reader.end--;
    if (reader.end == 0)
        return fail_at_line(why, file->path, 1, "the file is empty");
    Shift shift;
    reader.shift = labels_find_shift(file, &shift) ? &shift : NULL;
    if (!read_fields(&reader))
        return false;
    if (reader.shift)
        tell_of_shift(&shift, request);
    return true;
}
