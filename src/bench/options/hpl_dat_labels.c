// The fields of an HPL.dat are read by position. But most files keep netlib's comments, which label
// the fields, and so show where a line is missing or has been added.
#include "hpl_dat.h"

#include <ctype.h>
#include <strings.h>

enum { NO_LABEL = 0, LAST_FIELD = 31 };

// By position. A label is how a comment starts, after any "#" and "number".
static const struct {
    const char *name, *labels[2];
} fields[LAST_FIELD + 1] = {
    [1] = {"first title"},
    {"second title"},
    {"output name", {"output file"}},
    {"output device", {"device", "standard output"}},
    {"count of Ns", {"of problem", "of N"}},
    {"N", {"N", "problem size"}},
    {"count of NBs", {"of NB", "of block size"}},
    {"NB", {"NB", "block size"}},
    {"PMAP", {"PMAP"}},
    {"count of grids", {"of process grid", "of grid"}},
    {"P", {"P"}},
    {"Q", {"Q"}},
    {"threshold", {"threshold"}},
    {"count of PFACTs", {"of panel fact", "of PFACT"}},
    {"PFACT", {"PFACT"}},
    {"count of NBMINs", {"of recursive stopping", "of NBMIN"}},
    {"NBMIN", {"NBMIN"}},
    {"count of NDIVs", {"of panels in recursion", "of NDIV"}},
    {"NDIV", {"NDIV"}},
    {"count of RFACTs", {"of recursive panel", "of RFACT"}},
    {"RFACT", {"RFACT"}},
    {"count of BCASTs", {"of broadcast", "of BCAST"}},
    {"BCAST", {"BCAST"}},
    {"count of DEPTHs", {"of lookahead", "of DEPTH"}},
    {"DEPTH", {"DEPTH"}},
    {"SWAP", {"SWAP"}},
    {"swapping threshold", {"swapping threshold", "threshold"}},
    {"L1", {"L1"}},
    {"U", {"U"}},
    {"EQUIL", {"equilibration", "EQUIL"}},
    {"ALIGN", {"memory alignment", "ALIGN"}},
};

const char *field_name(int position) {
    return fields[position].name;
}

// What follows these words, in any case and perhaps in the plural; or NULL.
static const char *skip_phrase(const char *text, const char *phrase) {
    if (!phrase || strncasecmp(text, phrase, strlen(phrase)) != 0)
        return NULL;
    text += strlen(phrase);
    text += *text == 's';
    return isalnum((unsigned char)*text) ? NULL : skip_blanks(text);
}

static const char *comment_of(const char *line) {
    const char *text = skip_blanks(line);
    do
        text = skip_blanks(skip_word(text));
    while (number_starts(text, "."));
    text = skip_blanks(text + (*text == '#'));
    const char *after_number = skip_phrase(text, "number");
    return after_number ? after_number : text;
}

// The position of the field that this line's comment names, or NO_LABEL. Where a label fits two
// fields, as "threshold" does, it is the nearer.
static int labelled_position(const Lines *file, int position) {
    const char *comment = comment_of(file->lines[position - 1].text);
    int nearest = NO_LABEL;
    for (int field = 1; field <= LAST_FIELD; field++)
        for (int i = 0; i < COUNT_OF(fields[field].labels); i++)
            if (skip_phrase(comment, fields[field].labels[i]) &&
                (nearest == NO_LABEL || abs(field - position) < abs(nearest - position)))
                nearest = field;
    return nearest;
}

bool label_confirms(const Lines *file, int position) {
    return labelled_position(file, position) == position;
}

// One odd comment is no shift: the next label, if there is one, must be off in the same direction.
static bool next_label_agrees(const Lines *file, int position, int missing) {
    for (int next = position + 1; next <= file->count; next++) {
        const int label = labelled_position(file, next);
        if (label != NO_LABEL)
            return (label - next) * missing > 0;
    }
    return true;
}

// `last_right` is the last position whose label is right, or 0.
static Shift describe(const Lines *file, int last_right, int position, int label) {
    const int first = file->lines[last_right].number, line = file->lines[position - 1].number;
    const int count = abs(label - position);
    Shift shift = {.line = first};
    string_append(&shift.note, "",
                  "line %d of the input is labelled as %s, but stands where %s belongs:", line,
                  field_name(label), field_name(position));
    string_append(&shift.note, " ", "%d line%s seem%s to %s", count, plural(count),
                  count == 1 ? "s" : "", label > position ? "be missing" : "have been added");
    if (first < line)
        string_append(&shift.note, " ", "between lines %d and %d", first - (last_right > 0), line);
    else
        string_append(&shift.note, " ", label > position ? "before it" : "there");
    return shift;
}

Shift labels_find_shift(const Lines *file) {
    int last_right = 0;
    for (int position = 1; position <= smaller(file->count, LAST_FIELD); position++) {
        const int label = labelled_position(file, position);
        if (label == position)
            last_right = position;
        else if (label != NO_LABEL && next_label_agrees(file, position, label - position))
            return describe(file, last_right, position, label);
    }
    return (Shift){.line = NO_LINE};
}
