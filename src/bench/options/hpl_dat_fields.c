// Reads netlib's 31 fields of an HPL.dat. Each has a fixed line, which starts with its values and
// ends with any comment.
#include "hpl_dat.h"

enum { OUTPUT_NAME_POSITION = 3 };
enum { PMAP_COLUMN_MAJOR = 1, FACT_RIGHT = 2, BCAST_MODIFIED_RING = 1, LAST_BCAST = 5 };

static const Bounds any_integer = {INT32_MIN, INT32_MAX}, any_count = {1, MAX_LIST};

typedef struct {
    Lines file;   // up to its last line that is not blank
    int position; // of the field that is being read, from 1
    Shift shift;
    Request *request;
    Error *why;
} Reader;

static bool at_end(const Reader *reader) {
    return reader->position >= reader->file.count;
}

static int line_number(const Reader *reader) {
    const int position = reader->position;
    return position > reader->file.count ? position : reader->file.lines[position - 1].number;
}

static const char *field_text(const Reader *reader, int position) {
    return position > reader->file.count ? "" : skip_blanks(reader->file.lines[position - 1].text);
}

static bool is_shifted(const Reader *reader) {
    return reader->shift.line != NO_LINE && line_number(reader) >= reader->shift.line;
}

// Past a missing or added line, a note would mislead. Notes reach the report, which other tools
// search, so they never repeat the user's text.
static void add_note(const Reader *reader, String note) {
    _Static_assert(MAX_NOTES > 31, "a field gives at most one note, and a shift one");
    InputFile *input = &reader->request->input;
    if (!is_shifted(reader))
        input->notes[input->note_count++] = note;
}

static bool fail_field(const Reader *reader, const char *cause) {
    fail_at_line(reader->why, reader->request->input.path, line_number(reader), "%s: %s",
                 field_name(reader->position), cause);
    if (is_shifted(reader))
        error_add_hint(reader->why, reader->shift.note.text);
    return false;
}

// For the mistakes that an added or missing line further up also causes.
static bool fail_value(const Reader *reader, const char *cause) {
    return fail_field(reader, string_printf("%s (each field has a fixed line)", cause).text);
}

static bool fail_word(const Reader *reader, const char *word, const char *predicate) {
    return fail_value(reader, string_printf("%s %s", word_excerpt(word).text, predicate).text);
}

static bool next_line(Reader *reader) {
    return ++reader->position <= reader->file.count ||
           fail_field(reader, "the file ends before this line; it needs at least 13");
}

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

// On success, number->end is where the next value or the comment may start.
static bool read_word(const Reader *reader, const char *word, const char *marks, Number *number) {
    Error cause;
    if (*word == '\0')
        return fail_value(reader, "the line is blank");
    if (is_placeholder(word))
        return fail_word(reader, word, "is a placeholder that was not replaced by a number");
    if (!number_read(word, marks, number, &cause))
        return fail_word(reader, word, cause.text);
    if (starts_with_one_of(number->end, ",;") && at_word_end(number->end + 1))
        number->end++;
    if (at_word_end(number->end) || is_label(number->end))
        return true;
    if (starts_with_one_of(number->end, ",;"))
        return fail_word(reader, word,
                         "is ambiguous; put spaces between values, and no separators in them");
    return fail_word(reader, word, "is not a plain number");
}

// 10 000 must not be read as 10. Three digits belong to the number before them if they start with
// 0, or if one no-break space joins them to the last value that the line's count allows.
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

// Reads the next line, which has at least one value. Any past the `wanted` are its comment.
static bool read_list(Reader *reader, int64_t wanted, Bounds bounds, IntegerList *list) {
    if (!next_line(reader))
        return false;
    const char *word = field_text(reader, reader->position);
    list->count = 0;
    do {
        Number number = {.end = word};
        Error cause;
        if (!read_word(reader, word, ".", &number))
            return false;
        if (!number_to_integer(number, bounds, &list->values[list->count++], &cause))
            return fail_word(reader, word, cause.text);
        const char *next = skip_blanks(number.end);
        if (digit_group_follows(number.end, list->count == wanted)) {
            fail(&cause, "and %s look like one number; write it without separators",
                 word_excerpt(next).text);
            return fail_word(reader, word, cause.text);
        }
        word = next;
    } while (list->count < wanted && is_meant_as_value(word));
    if (list->count < wanted)
        add_note(reader, string_printf("line %d of the input lists %d of the %d values of %s that "
                                       "its count announces; only those listed are run",
                                       line_number(reader), list->count, (int)wanted,
                                       field_name(reader->position)));
    return true;
}

static bool read_integer(Reader *reader, Bounds bounds, int64_t *value) {
    IntegerList list = {0};
    const bool read = read_list(reader, 1, bounds, &list);
    *value = list.values[0];
    return read;
}

// A line with a count, and then one with the values. The file may end before either, once it has
// the required lines.
static bool read_counted_list(Reader *reader, Bounds bounds, IntegerList *list) {
    const bool is_optional = reader->position >= REQUIRED_LINES;
    int64_t count = 0;
    return ((is_optional && at_end(reader)) || read_integer(reader, any_count, &count)) &&
           ((is_optional && at_end(reader)) || read_list(reader, count, bounds, list));
}

// Takes a decimal comma as well as a point.
static bool read_threshold(Reader *reader) {
    const char *word = field_text(reader, reader->position + 1);
    Number number = {.end = word};
    if (!next_line(reader) || !read_word(reader, word, ".,", &number))
        return false;
    if (number.looks_like_groups && number.end[-4] == ',')
        return fail_word(reader, word, "is ambiguous; use a decimal point and no separators");
    reader->request->job.threshold = number.value;
    return true;
}

// A word in place of the number stands for a file, as it does to xhpl.
static bool read_device(Reader *reader, int64_t *device) {
    const char *word = field_text(reader, reader->position + 1);
    if (*word == '\0' || number_starts(word, ".") || is_placeholder(word))
        return read_integer(reader, any_integer, device);
    if (!starts_with(word, "file"))
        add_note(reader, (String){"line 4 of the input holds a word, not 6 or 7, so the report "
                                  "goes to the file that line 3 names"});
    *device = DEVICE_FILE;
    return next_line(reader);
}

// The first word, as for xhpl; or what stands between quotes. Moves `*name` to its start.
static size_t find_name(const char **name) {
    const char *closing = starts_with_one_of(*name, "'\"") ? strchr(*name + 1, **name) : NULL;
    return closing && closing > *name + 1 ? closing - ++*name : skip_word(*name) - *name;
}

// Lines 1 to 4: two titles, the output's name, and its device.
static bool read_output(Reader *reader) {
    while (reader->position < OUTPUT_NAME_POSITION)
        if (!next_line(reader))
            return false;
    const Reader at_name = *reader;
    int64_t device = 0;
    if (!read_device(reader, &device))
        return false;
    OutputOptions *outputs = &reader->request->outputs;
    outputs->report = device == DEVICE_STDOUT   ? OUTPUT_STDOUT
                      : device == DEVICE_STDERR ? OUTPUT_STDERR
                                                : OUTPUT_FILE;
    if (outputs->report != OUTPUT_FILE)
        return true;

    const char *name = field_text(reader, OUTPUT_NAME_POSITION);
    const int length = (int)find_name(&name);
    if (length == 0)
        return fail_value(&at_name, "the line is blank, but line 4 sends the report to a file");
    return snprintf(outputs->report_path, MAX_PATH, "%.*s", length, name) < MAX_PATH ||
           fail_field(&at_name, "the name is longer than a path can be");
}

// Lines 5 to 12.
static bool read_problems(Reader *reader) {
    const Bounds side = {1, MAX_RANKS};
    IntegerList n = {0}, nb = {0}, p = {0}, q = {0};
    int64_t mapping = 0, grids = 0;
    if (!read_counted_list(reader, (Bounds){0, MAX_ORDER}, &n) ||
        !read_counted_list(reader, (Bounds){1, MAX_NB}, &nb) ||
        !read_integer(reader, any_integer, &mapping) || !read_integer(reader, any_count, &grids) ||
        !read_list(reader, grids, side, &p) || !read_list(reader, grids, side, &q))
        return false;
    Sweep *sweep = &reader->request->sweep;
    sweep->common.column_major = mapping == PMAP_COLUMN_MAJOR;
    sweep->count[AXIS_N] = n.count;
    sweep->count[AXIS_NB] = nb.count;
    sweep->count[AXIS_GRID] = (int)smaller(p.count, q.count);
    sweep->from_fields[AXIS_N] = sweep->from_fields[AXIS_NB] = sweep->from_fields[AXIS_GRID] = true;
    for (int i = 0; i < MAX_LIST; i++) {
        TestCase *item = &sweep->values[i];
        item->n = n.values[i];
        item->sizing = (Sizing){SIZE_GIVEN, 0};
        item->nb = nb.values[i];
        item->p = (int)p.values[i];
        item->q = (int)q.values[i];
        if (p.values[i] * q.values[i] > MAX_RANKS)
            return fail_at_line(reader->why, reader->request->input.path, line_number(reader),
                                "Q: the grid %dx%d has more than %d ranks", item->p, item->q,
                                MAX_RANKS);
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
    if (!read_counted_list(reader, any_integer, &netlib->pfact) ||
        !read_counted_list(reader, (Bounds){1, INT32_MAX}, &netlib->nbmin) ||
        !read_counted_list(reader, (Bounds){2, INT32_MAX}, &netlib->ndiv) ||
        !read_counted_list(reader, any_integer, &netlib->rfact) ||
        !read_counted_list(reader, any_integer, &netlib->bcast) ||
        !read_counted_list(reader, (Bounds){0, INT32_MAX}, &netlib->depth))
        return false;
    replace_unknown(&netlib->pfact, FACT_RIGHT, FACT_RIGHT);
    replace_unknown(&netlib->rfact, FACT_RIGHT, FACT_RIGHT);
    replace_unknown(&netlib->bcast, LAST_BCAST, BCAST_MODIFIED_RING);
    return true;
}

// Lines 26 to 31. Any number will do, but a word here shows that the file is not as meant.
static bool read_last_fields(Reader *reader) {
    for (int i = 0; i < LAST_FIELDS; i++) {
        if (at_end(reader)) {
            const char *doubt = ", and if a line is missing further up, those after it are misread";
            add_note(reader,
                     string_printf("the input's fields end at line %d; the rest take defaults%s",
                                   line_number(reader),
                                   label_confirms(&reader->file, reader->position) ? "" : doubt));
            break;
        }
        const char *word = field_text(reader, ++reader->position);
        if (number_starts(word, "."))
            reader->request->sweep.netlib.last_fields[i] = strtol(word, NULL, 10);
        else if (*word != '\0')
            return fail_word(reader, word, "is not a number");
    }
    return true;
}

// A shift that changes the problem is a warning too, since --quiet prints no notes.
static void tell_of_shift(const Shift *shift, Request *request) {
    String *note = &request->input.notes[request->input.note_count++];
    *note = string_printf("%s; the fields are read by position all the same", shift->note.text);
    if (shift->line <= REQUIRED_LINES)
        *next_warning(request) = *note;
}

bool fields_read(Lines file, Request *request, Error *why) {
    while (file.count > 0 && *skip_blanks(file.lines[file.count - 1].text) == '\0')
        file.count--;
    if (file.count == 0)
        return fail_at_line(why, request->input.path, 1, "the file is empty");
    Reader reader = {
        .file = file, .shift = labels_find_shift(&file), .request = request, .why = why};
    const bool read = read_output(&reader) && read_problems(&reader) && read_threshold(&reader) &&
                      read_variants(&reader) && read_last_fields(&reader);
    if (read && reader.shift.line != NO_LINE)
        tell_of_shift(&reader.shift, request);
    return read;
}
