// From a file's bytes to a record, or to the reason why they are none.
#include "check.h"

#include "base/text_file.h"

enum { NEWEST_FORMAT = 1 };

// Large enough for a thousand tests on two thousand ranks. Only the tree is held, not the text.
static const FileKind RECORD_FILE = {"record", 2048};

typedef struct {
    TextFile file;
    char first; // byte that is not white space, or 0
} Source;

static size_t read_more(void *buffer, size_t room, void *context) {
    Source *source = context;
    char *piece = buffer;
    const size_t bytes = text_file_read(&source->file, piece, room);
    for (size_t i = 0; i < bytes && !source->first; i++)
        if (!strchr(" \t\r\n", piece[i]))
            source->first = piece[i];
    // What starts otherwise is no record, however long it goes on.
    return !source->first || source->first == '{' ? bytes : 0;
}

static bool fail_foreign(const char *path, Error *why) {
    return fail(why, "%.400s is not a hetlin record; hetlin --json FILE writes one", path);
}

String json_flaw(const json_error_t *error) {
    String flaw;
    switch (json_error_code(error)) {
    case json_error_premature_end_of_input:
        return (String){"it ends too early"};
    case json_error_invalid_utf8:
        return (String){"it is not in UTF-8; save it as that"};
    case json_error_null_character:
        return (String){"a text holds \\u0000"};
    case json_error_stack_overflow:
        flaw = string_printf("it is nested more than %d deep", JSON_PARSER_MAX_DEPTH);
        return flaw;
    default:
        flaw = string_printf("%s", error->text);
        return flaw;
    }
}

static bool parse(Source *source, SavedRecord *record, Error *why) {
    json_error_t error = {0};
    record->root = json_load_callback(read_more, source, JSON_REJECT_DUPLICATES, &error);
    if (source->file.failed)
        return false;
    if (!source->first)
        return fail(why, "%.400s is empty", record->path);
    if (source->first != '{')
        return fail_foreign(record->path, why);
    if (record->root)
        return true;
    // Jansson gives no text when an allocation fails.
    if (!*error.text || json_error_code(&error) == json_error_out_of_memory)
        return fail(why, "there is not enough memory to read the record %.400s", record->path);
    return fail(why, "%.400s is damaged at line %d: %.200s", record->path, error.line,
                json_flaw(&error).text);
}

static bool check_format(const SavedRecord *record, Error *why) {
    const json_int_t format = json_integer_value(json_object_get(record->root, "format"));
    if (format > NEWEST_FORMAT)
        return fail(why,
                    "%.400s has format %lld, and this hetlin reads format %d; use a newer hetlin",
                    record->path, format, NEWEST_FORMAT);
    if (!json_object_get(json_object_get(record->root, "software"), "hetlin"))
        return fail_foreign(record->path, why);
    if (format < 1)
        return fail(why, "%.400s is damaged: format is not a whole number from 1", record->path);
    Error flaw;
    return check_keys(record->root, &flaw) ||
           fail(why, "%.400s is damaged: %.200s", record->path, flaw.text);
}

bool saved_open(const char *path, SavedRecord *record, Error *why) {
    *record = (SavedRecord){.path = path};
    Source source = {0};
    if (!text_file_open(&source.file, path, RECORD_FILE, why))
        return false;
    const bool parsed = parse(&source, record, why);
    text_file_close(&source.file);
    record->tests = json_object_get(record->root, "tests");
    return parsed && check_format(record, why);
}

void saved_close(SavedRecord *record) {
    json_decref(record->root);
    record->root = record->tests = NULL;
}
