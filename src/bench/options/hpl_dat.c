// Reads and writes a whole HPL.dat: netlib's fields, and the `hetlin:` lines that override them.
#include "hpl_dat.h"

#include <strings.h>

static int count_bytes(const char *text, char byte) {
    int count = 0;
    for (; *text; text++)
        count += *text == byte;
    return count;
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

// Cuts `text` into the lines of fields, and the options of the `hetlin:` lines. The caller frees
// both arrays.
static void split_lines(char *text, Lines *fields, Lines *options) {
    // Where LF ends the lines, a stray CR is a blank, as it is to xhpl.
    const int line_feeds = count_bytes(text, '\n'), room = line_feeds + count_bytes(text, '\r') + 1;
    const char *endings = line_feeds >= REQUIRED_LINES - 1 ? "\n" : "\r\n";
    fields->lines = new_array(room, sizeof(Line));
    options->lines = new_array(room, sizeof(Line));
    for (int number = 1; *text; number++) {
        const Line line = {cut_line(&text, endings), number};
        if (options_in(line))
            options->lines[options->count++] = (Line){options_in(line), number};
        else
            fields->lines[fields->count++] = line;
    }
}

bool hpl_dat_read(Request *request, Error *why) {
    const char *path = request->input.path;
    char *text = text_file_load(path, (FileKind){"input file", 1}, why);
    if (!text)
        return false;
    Lines fields = {0}, options = {0};
    split_lines(text, &fields, &options);
    bool good = options.count > 0 && options.lines[0].number <= REQUIRED_LINES
                    ? fail_at_line(why, path, options.lines[0].number,
                                   "a hetlin: line must come after line %d", REQUIRED_LINES)
                    : fields_read(fields, request, why);
    for (const Line *line = options.lines; good && line < options.lines + options.count; line++) {
        Error cause;
        good = apply_text(line->text, line->number, request, &cause) ||
               fail_at_line(why, path, line->number, "%s", cause.text);
    }
    free(options.lines);
    free(fields.lines);
    free(text);
    return good;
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
