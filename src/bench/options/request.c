// Builds the request in rising order of precedence: defaults, the file, the command line.
#include "input.h"

#include "foreign.h"
#include "hpl_dat.h"
#include "ignored.h"
#include "options.h"
#include "text.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const char default_input[] = "./HPL.dat";

static IntegerList only(int64_t value) {
    return (IntegerList){1, {value}};
}

static void set_defaults(Request *request) {
    memset(request, 0, sizeof *request);
    request->nb = request->p = request->q = only(AUTOMATIC);
    request->threshold = 16;
    request->precision = only(FP64);
    // The token that most published runs have: WR11C2R4.
    request->depth = request->bcast = request->rfact = only(1);
    request->ndiv = request->pfact = only(2);
    request->nbmin = only(4);
    static const long usual[LAST_FIELDS] = {
        [FIELD_SWAP] = 2, [FIELD_SWAP_THRESHOLD] = 64, [FIELD_EQUIL] = 1, [FIELD_ALIGN] = 8};
    memcpy(request->last_fields, usual, sizeof usual);
    request->split = (RealList){1, {AUTOMATIC}};
    request->panel = request->host_cores = only(AUTOMATIC);
    request->threads = AUTOMATIC;
    request->gpu_memory = AUTOMATIC;
    request->expected_gpus = AUTOMATIC;
    request->repeat_count = 1;
    request->budget_seconds = 300;
    request->trials = 2000;
    request->seed = 1;
    request->checkpoint_seconds = AUTOMATIC;
    request->market = (Market){AUTOMATIC, AUTOMATIC, AUTOMATIC, AUTOMATIC, AUTOMATIC,
                               AUTOMATIC, AUTOMATIC, AUTOMATIC, ""};
}

static bool is_missing(const char *path) {
    return access(path, F_OK) != 0 && errno == ENOENT;
}

static bool reads_records(Command command) {
    return command == COMMAND_REPORT || command == COMMAND_COMPARE || command == COMMAND_COST;
}

static bool read_record_paths(const char *const *paths, int count, Request *request, Error *why) {
    if (request->command == COMMAND_COMPARE && count != 2)
        return fail(why, "compare needs two records, and was given %d", count);
    if (request->command == COMMAND_COST && count != 1)
        return fail(why, "cost needs one record, which run --json FILE writes, and was given %d",
                    count);
    if (count < 1 || count > MAX_LIST)
        return fail(why, "report needs 1 to %d records, which run --json FILE writes", MAX_LIST);
    request->record_count = count;
    memcpy(request->record_paths, paths, count * sizeof *paths);
    return true;
}

static bool set_input_path(const char *path, Request *request, Error *why) {
    if (request->command == COMMAND_SELFTEST || request->command == COMMAND_FAULTS)
        return fail(why, "%s reads no file, but was given %s", command_name(request->command),
                    excerpt(path).text);
    if (*path == '\0')
        return fail(why, "the input file's name is empty");
    return snprintf(request->input_path, MAX_PATH, "%s", path) < MAX_PATH ||
           fail(why, "%s is longer than a path can be", excerpt(path).text);
}

static bool read_operands(const Arguments *arguments, Request *request, Error *why) {
    const char *const *operands = arguments->operands;
    const char *named = arguments->named_file;
    bool has_command = arguments->operand_count > 0 && command_find(operands[0], &request->command);
    int files = arguments->operand_count - has_command;
    if (named && reads_records(request->command))
        return fail(why, "%s reads records, and takes neither --dat nor -i",
                    command_name(request->command));
    if (reads_records(request->command))
        return read_record_paths(operands + 1, files, request, why);
    if (files == 0)
        return !named || set_input_path(named, request, why);
    const char *path = operands[has_command];
    if (!set_input_path(path, request, why))
        return false;
    if (!has_command && !strpbrk(path, "./") && is_missing(path))
        return fail(why, "%s is neither a command nor a file; see hetlin --help",
                    excerpt(path).text);
    if (named)
        return fail(why, "%s and %s are both given as the input, but hetlin reads one file",
                    excerpt(path).text, excerpt(named).text);
    if (files > 1)
        return fail(why,
                    "%s follows %s, but hetlin reads one file; a command comes first, and "
                    "a list has commas without spaces",
                    excerpt(operands[has_command + 1]).text, excerpt(path).text);
    return true;
}

static bool use_default_problem(Request *request, Error *why) {
    if (request->command == COMMAND_TUNE)
        return set_order((Item){"best", 0}, request, why);
    if (request->command == COMMAND_FAULTS)
        return set_order((Item){"1000", 0}, request, why);
    if (request->command == COMMAND_MODEL)
        return fail(why, "model needs an input file or an order, as in: hetlin model -n 100000");
    if (is_missing(default_input)) {
        char folder[MAX_PATH];
        return fail(why,
                    "cannot find %s in %s; name an input file, or run without one, as in: "
                    "hetlin -n 10000",
                    default_input,
                    path_excerpt(getcwd(folder, sizeof folder) ? folder : "this folder").text);
    }
    snprintf(request->input_path, MAX_PATH, "%s", default_input);
    return true;
}

static bool check_checkpoint(const Request *request, Error *why) {
    return request->checkpoint_seconds == AUTOMATIC || *request->checkpoint_path ||
           request->command == COMMAND_COST ||
           fail(why, "--checkpoint-every needs --checkpoint DIR");
}

static bool check_sweep_length(const Request *request, Error *why) {
    return sweep_length(request) <= MAX_TESTS ||
           fail(why, "the sweep has more than %d tests; list fewer values, or try --variants first",
                MAX_TESTS);
}

static bool read_arguments(const Arguments *arguments, Request *request, Error *why) {
    if (arguments_have(arguments, "--help") || arguments_have(arguments, "--version")) {
        request->command = arguments_have(arguments, "--help") ? COMMAND_HELP : COMMAND_VERSION;
        if (arguments->operand_count == 0 ||
            !command_find(arguments->operands[0], &request->help_topic))
            request->help_topic = COMMAND_HELP;
        return true;
    }
    if (!read_operands(arguments, request, why))
        return false;
    if (request->command == COMMAND_SELFTEST || request->command == COMMAND_FAULTS)
        request->precision.count = 0;
    // A mistake in the options is reported before any in the file, or the lack of one.
    Request *trial = request_copy(request);
    const bool valid = arguments_apply(arguments, trial, why), has_order = trial->n.count > 0;
    free(trial);
    if (!valid)
        return false;
    const bool needs_problem =
        request->command != COMMAND_SELFTEST && !reads_records(request->command);
    const bool lacks_problem = needs_problem && !*request->input_path && !has_order;
    if (lacks_problem && !use_default_problem(request, why))
        return false;
    if (*request->input_path && !hpl_dat_read(request, why))
        return false;
    // Where a file's `hetlin:` line names a record or a trace, it means a run's.
    if (request->command != COMMAND_RUN)
        *request->json_path = *request->trace_path = '\0';
    return arguments_apply(arguments, request, why) && check_overwrites(request, why) &&
           check_sweep_length(request, why) && check_checkpoint(request, why);
}

bool request_read(int argc, char **argv, Request *request, Error *why) {
    set_defaults(request);
    Arguments arguments;
    bool read = arguments_split(argc, argv, &arguments, why) &&
                foreign_translate(&arguments, why) && read_arguments(&arguments, request, why);
    if (read)
        find_ignored(request);
    if (read && *arguments.overruled.text)
        *next_ignored(request) = string_printf(
            "with -i, as in rocHPL, the file decides and these have no effect: %s; hetlin's -n, "
            "--nb and --grid override it",
            arguments.overruled.text);
    arguments_free(&arguments);
    return read;
}
