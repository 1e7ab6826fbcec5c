// --help: of one command, or of all.
#include "catalogue.h"

static bool is_shown(const Option *option, Command topic) {
    return topic == COMMAND_HELP || option_applies(option, topic);
}

static void print_commands(FILE *stream) {
    fputs("Usage: hetlin [COMMAND] [FILE] [options]\n"
          "The Linpack benchmark on CPUs and GPUs together, in place of xhpl.\n\nCommands:\n",
          stream);
    for (int i = 0; i < COUNT_OF(command_table); i++)
        fprintf(stream, "  %-22s %s\n", command_table[i].usage, command_table[i].job);
    fputs("\nFILE is an HPL.dat, which options override. Without FILE or -n, run and plan read\n"
          "./HPL.dat. A RECORD is what --json wrote. hetlin COMMAND --help lists the options\n"
          "of one command.\n",
          stream);
}

static void print_option(FILE *stream, const Option *option) {
    char usage[64];
    snprintf(usage, sizeof usage, "%s%s%s%s", option->name, value_is_optional(option) ? "" : " ",
             option->argument ? option->argument : "", option->shape == LIST ? " *" : "");
    fprintf(stream, "  %-30s %s\n", usage, option->help);
}

// With a note on each kind of value that they take.
static void print_options(FILE *stream, Command topic) {
    bool lists = false, sizes = false, times = false;
    fputs("\nOptions:\n", stream);
    for (const Option *option = option_table; option->name; option++) {
        if (!is_shown(option, topic))
            continue;
        print_option(stream, option_as_shown(option, topic));
        lists |= option->shape == LIST;
        sizes |= option->argument && strstr(option->argument, "SIZE");
        times |= option->argument && strstr(option->argument, "TIME");
    }
    fprintf(stream, "%s%s%s%s", lists || sizes || times ? "\n" : "",
            lists ? "* takes a comma-separated list and sweeps it.\n" : "",
            sizes ? "SIZE is like 512M or 70G.\n" : "",
            times ? "TIME is like 90s, 10m, 2h or HH:MM:SS.\n" : "");
}

void request_print_help(FILE *stream, Command topic) {
    const CommandText *command = &command_table[topic == COMMAND_HELP ? COMMAND_RUN : topic];
    if (topic == COMMAND_HELP)
        print_commands(stream);
    else
        fprintf(stream, "Usage: hetlin %s [options]\n%s.\n%s\n", command->usage, command->job,
                command->details);
    print_options(stream, topic);
    fprintf(stream, "\nExit status: %s.\n", command->exit_statuses);
}
