// Every command and option. The tables drive the parser, the checks by command and --help, so a
// new option is one row and its setter; and a row in ignored.c wherever it has no effect.
#pragma once

#include "setters.h"

// Sets of commands.
enum {
    RUN = 1 << COMMAND_RUN,
    PLAN = 1 << COMMAND_PLAN,
    SELFTEST = 1 << COMMAND_SELFTEST,
    MODEL = 1 << COMMAND_MODEL,
    TUNE = 1 << COMMAND_TUNE,
    REPORT = 1 << COMMAND_REPORT,
    COMPARE = 1 << COMMAND_COMPARE,
    COST = 1 << COMMAND_COST,
    FAULTS = 1 << COMMAND_FAULTS,
    SOLVING = RUN | PLAN | TUNE,
    EVERY = SOLVING | SELFTEST | MODEL | REPORT | COMPARE | COST | FAULTS,
    PER_RANK = 1 << 16,
};

typedef struct {
    const char *name;     // with its dashes; NULL ends the table
    const char *argument; // as --help shows it; NULL if there is none
    enum { SINGLE, LIST } shape;
    unsigned commands; // one bit for each Command that takes it
    Setter *set;       // NULL for --help and --version, which stand for commands
    const char *help;
} Option;

typedef struct {
    const char *name, *usage, *job, *details, *exit_statuses;
} CommandText;

extern const Option option_table[];
extern const CommandText command_table[COMMAND_HELP];

// NULL if there is none.
const Option *option_named(const char *name);
// Only for its name, argument, shape and help.
const Option *option_as_shown(const Option *option, Command topic);
bool option_applies(const Option *option, Command command);
// Whether --on takes it.
bool option_is_per_rank(const Option *option);
bool command_find(const char *name, Command *command);
const char *command_name(Command command);

static inline uint64_t option_bit(const Option *option) {
    return UINT64_C(1) << (option - option_table);
}

// Such a value must follow an equals sign.
static inline bool value_is_optional(const Option *option) {
    return option->argument && *option->argument == '[';
}
