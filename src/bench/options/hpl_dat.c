#include "hpl_dat.h"

#include "fields.h"
#include "options.h"
#include "text.h"

// What follows `hetlin:`, or NULL on any other line.
static const char *options_in(Line line) {
    static const char *const markers[] = {"hetlin:", "Hetlin:", "HETLIN:", NULL};
    const char *text = skip_blanks(line.text);
    int length = prefix_length(text, markers);
    if (length == 0)
        return NULL;
    const char *options = skip_blanks(text + length);
    bool is_title = line.number <= TITLE_LINES && *options != '-';
    return is_title ? NULL : options;
}

static bool read_fields(const Lines *file, Request *request, Error *why) {
    for (int i = 0; i < file->count && i < REQUIRED_LINES; i++)
        if (options_in(file->lines[i]))
            return fail_at_line(why, file->path, i + 1, "a hetlin: line must come after line %d",
                                REQUIRED_LINES);
    Lines fields = {.path = file->path, .lines = new_array(file->count, sizeof(Line))};
    for (int i = 0; i < file->count; i++)
        if (!options_in(file->lines[i]))
            fields.lines[fields.count++] = file->lines[i];
    bool read = fields_read(&fields, request, why);
    lines_free(&fields);
    return read;
}

static bool read_option_line(const char *options, int line, Request *request, Error *why) {
    const uint64_t earlier = request->given;
    request->given = 0;
    const bool read = options_apply_text(options, arguments_apply_from_file, request, why);
    for (int row = 0; row < MAX_OPTIONS; row++)
        if (request->given >> row & 1)
            request->given_on_line[row] = line;
    request->given |= earlier;
    return read;
}

static bool read_option_lines(const Lines *file, Request *request, Error *why) {
    for (int i = 0; i < file->count; i++) {
        const char *options = options_in(file->lines[i]);
        Error cause;
        if (options && !read_option_line(options, i + 1, request, &cause))
            return fail_at_line(why, file->path, i + 1, "%s", cause.text);
    }
    return true;
}

bool hpl_dat_read(Request *request, Error *why) {
    Lines file;
    bool read = lines_read(request->input_path, &file, why) && read_fields(&file, request, why) &&
                read_option_lines(&file, request, why);
    lines_free(&file);
    return read;
}
