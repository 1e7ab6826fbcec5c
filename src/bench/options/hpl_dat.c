// Reads and writes a whole HPL.dat: netlib's fields, and the `hetlin:` lines that override them.
#include "hpl_dat.h"

#include <strings.h>

static int count_bytes(const char *text, char byte) {
    int count = 0;
    for (; *text; text++)
        count += *text == byte;
    return count;
}

// Cuts up `text`. The caller frees the array of lines.
static Lines split_lines(const char *path, char *text) {
    // Where LF ends the lines, a stray CR is a blank, as it is to xhpl.
    const int line_feeds = count_bytes(text, '\n');
    const char *endings = line_feeds >= REQUIRED_LINES - 1 ? "\n" : "\r\n";
    Lines file = {path, 0, new_array(line_feeds + count_bytes(text, '\r') + 1, sizeof(Line))};
    for (; *text; file.count++)
        file.lines[file.count] = (Line){cut_line(&text, endings), file.count + 1};
    return file;
}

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
    Lines fields = {.path = file->path, .lines = new_array(file->count, sizeof(Line))};
    bool good = true;
    for (int i = 0; good && i < file->count; i++)
        if (!options_in(file->lines[i]))
            fields.lines[fields.count++] = file->lines[i];
        else if (i < REQUIRED_LINES)
            good = fail_at_line(why, file->path, i + 1, "a hetlin: line must come after line %d",
                                REQUIRED_LINES);
    good = good && fields_read(fields, request, why);
    free(fields.lines);
    return good;
}

static bool read_option_lines(const Lines *file, Request *request, Error *why) {
    for (int i = 0; i < file->count; i++) {
        const char *options = options_in(file->lines[i]);
        Error cause;
        if (options && !apply_text(options, i + 1, request, &cause))
            return fail_at_line(why, file->path, i + 1, "%s", cause.text);
    }
    return true;
}

bool hpl_dat_read(Request *request, Error *why) {
    char *text = text_file_load(request->input.path, (FileKind){"input file", 1}, why);
    if (!text)
        return false;
    const Lines file = split_lines(request->input.path, text);
    const bool read = read_fields(&file, request, why) && read_option_lines(&file, request, why);
    free(file.lines);
    free(text);
    return read;
}

static void write_field(FILE *stream, long long value, const char *label) {
    fprintf(stream, "%-12lld %s\n", value, label);
}

static void write_list_of_one(FILE *stream, long long value, const char *name, const char *note) {
    fprintf(stream, "%-12d number of %s\n", 1, name);
    fprintf(stream, "%-12lld %s%s\n", value, name, note);
}

// Quotes only where they are needed, since xhpl would take them for part of the name.
static void write_output_name(FILE *stream, const char *name) {
    const bool is_plain = *skip_word(name) == '\0' && !starts_with_one_of(name, "'\"") &&
                          strncasecmp(name, "hetlin:", strlen("hetlin:")) != 0;
    const char quote = strchr(name, '"') ? '\'' : '"';
    if (is_plain || strchr(name, quote))
        fprintf(stream, "%-12s", name);
    else
        fprintf(stream, "%c%s%c", quote, name, quote);
    fputs(" output file, if the next line asks for one\n", stream);
}

static void write_fields(FILE *stream, const Request *request, const TestCase *test) {
    static const int devices[] = {[OUTPUT_STDOUT] = DEVICE_STDOUT,
                                  [OUTPUT_STDERR] = DEVICE_STDERR,
                                  [OUTPUT_FILE] = DEVICE_FILE};
    const OutputOptions *outputs = &request->outputs;
    const NetlibTuning *netlib = &request->sweep.netlib;
    write_output_name(stream, outputs->report == OUTPUT_FILE ? outputs->report_path : "HPL.out");
    write_field(stream, devices[outputs->report],
                "6 standard output, 7 standard error, else that file");
    write_list_of_one(stream, test->n, "Ns", "");
    write_list_of_one(stream, test->nb, "NBs", "");
    write_field(stream, test->column_major, "PMAP: 0 by rows, 1 by columns");
    write_field(stream, 1, "number of grids");
    write_field(stream, test->p, "Ps");
    write_field(stream, test->q, "Qs");
    fprintf(stream, "%-12.15g threshold\n", request->job.threshold);
    write_list_of_one(stream, netlib->pfact.values[0], "PFACTs", "; from here on, for xhpl alone");
    write_list_of_one(stream, netlib->nbmin.values[0], "NBMINs", "");
    write_list_of_one(stream, netlib->ndiv.values[0], "NDIVs", "");
    write_list_of_one(stream, netlib->rfact.values[0], "RFACTs", "");
    write_list_of_one(stream, netlib->bcast.values[0], "BCASTs", "");
    write_list_of_one(stream, netlib->depth.values[0], "DEPTHs", "");
    write_field(stream, 2, "SWAP");
    write_field(stream, test->nb, "swapping threshold");
    write_field(stream, 0, "L1");
    write_field(stream, 0, "U");
    write_field(stream, 1, "EQUIL");
    write_field(stream, 8, "ALIGN");
}

void hpl_dat_write(FILE *stream, const Request *request, const char *title) {
    const TestCase test = sweep_test(&request->sweep, 0);
    fprintf(stream, "HPL.dat for hetlin and for xhpl\n%s\n", title);
    write_fields(stream, request, &test);
    for (const Option *option = option_table; option->name; option++)
        if (option->key && option_applies(option, COMMAND_TUNE) && !option->in_fields)
            value_write(stream, option, value_for_test(option, request, &test));
}
