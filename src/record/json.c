#include "json.h"

#include <limits.h>
#include <math.h>

json_t *text_json(const char *text) {
    json_t *valid = json_string(text);
    if (valid)
        return valid;
    char plain[PATH_MAX];
    snprintf(plain, sizeof plain, "%s", text);
    for (char *letter = plain; *letter; letter++)
        if ((unsigned char)*letter > 127)
            *letter = '?';
    return json_string(plain);
}

json_t *number_json(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

String json_flaw(const json_error_t *error) {
    switch (json_error_code(error)) {
    case json_error_premature_end_of_input:
        return (String){"it ends too early"};
    case json_error_invalid_utf8:
        return (String){"it is not in UTF-8; save it as that"};
    case json_error_null_character:
        return (String){"a text holds \\u0000"};
    case json_error_stack_overflow:
        return string_printf("it is nested more than %d deep", JSON_PARSER_MAX_DEPTH);
    default:
        return string_printf("%s", error->text);
    }
}

bool journal_open(Journal *journal) {
    *journal = (Journal){.file = tmpfile()};
    return journal->file != NULL;
}

void journal_add(Journal *journal, const json_t *value) {
    FILE *file = journal->file;
    if (!journal->overflow && (fseek(file, 0, SEEK_END) != 0 ||
                               json_dumpf(value, file, JSON_COMPACT) != 0 || fflush(file) != 0))
        journal->overflow = json_array();
    if (journal->overflow)
        json_array_append_new(journal->overflow, or_exit(json_deep_copy(value)));
    journal->count++;
}

bool journal_visit(const Journal *journal, JournalVisitor *visit, void *context) {
    const int64_t in_file = journal->count - (int64_t)json_array_size(journal->overflow);
    rewind(journal->file);
    bool going = true;
    for (int64_t index = 0; going && index < journal->count; index++) {
        json_t *value = index < in_file
                            ? json_loadf(journal->file, JSON_DISABLE_EOF_CHECK, NULL)
                            : json_deep_copy(json_array_get(journal->overflow, index - in_file));
        going = value && visit(context, index, value);
        json_decref(value);
    }
    return going;
}

void journal_close(Journal *journal) {
    if (journal->file)
        fclose(journal->file);
    json_decref(journal->overflow);
    *journal = (Journal){0};
}
