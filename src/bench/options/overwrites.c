// The files that a request writes, checked before any is opened, so that a mistake loses nothing.
#include "base/output_file.h"
#include "input.h"
#include "text.h"

typedef struct {
    const char *source;
    const char *path; // "" for none
} Output;

static Output file_or_none(const char *source, const char *path) {
    return (Output){source, same_text(path, "-") ? "" : path};
}

static bool check_inputs_survive(Output output, const Request *request, Error *why) {
    const char *const others[] = {request->input_path, request->machine_path,
                                  request->market.history_path, request->blas};
    for (int i = 0; i < COUNT_OF(others) + request->record_count; i++) {
        const char *input =
            i < COUNT_OF(others) ? others[i] : request->record_paths[i - COUNT_OF(others)];
        if (is_same_file(output.path, input))
            return fail(why, "%s would overwrite the input file, %s", output.source,
                        path_excerpt(input).text);
    }
    return true;
}

static bool check_printed_text_survives(Output output, Error *why) {
    return !takes_printed_text(output.path) ||
           fail(why, "%s would overwrite %s, to which the standard output or error goes",
                output.source, path_excerpt(output.path).text);
}

// A device or a pipe can take both.
static bool check_apart(Output first, Output second, Error *why) {
    return !is_same_file(first.path, second.path) ||
           fail(why, "%s and %s name the same file, %s", first.source, second.source,
                path_excerpt(first.path).text);
}

bool check_overwrites(const Request *request, Error *why) {
    const Output report = {"the output name on line 3", request->output_path},
                 record = file_or_none("--json", request->json_path),
                 trace = {"--trace", request->trace_path},
                 product = file_or_none("-o", request->product_path);
    const Output replaced[] = {record, trace, product};
    if (same_text(trace.path, "-"))
        return fail(why, "--trace needs a file's name, such as ./- or /dev/stdout");
    for (int i = 0; i < COUNT_OF(replaced); i++)
        if (!check_inputs_survive(replaced[i], request, why) ||
            !check_printed_text_survives(replaced[i], why))
            return false;
    return check_inputs_survive(report, request, why) && check_apart(record, trace, why) &&
           check_apart(product, record, why) &&
           (request->command != COMMAND_RUN ||
            (check_apart(report, record, why) && check_apart(report, trace, why)));
}
