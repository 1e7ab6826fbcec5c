// Options, from the command line or a `hetlin:` line. They are split first and applied later,
// because the command line names the file, and yet overrides it.
#pragma once

#include "catalogue.h"

typedef enum { MEANS_SAME, MEANS_FILE, MEANS_ROWS, MEANS_COLUMNS, MEANS_OTHER } Meaning;

// An option of another HPL.
typedef struct {
    const char *name, *program;
    Meaning meaning;
    const char *ours; // hetlin's spelling; or for MEANS_OTHER, what to do instead
} ForeignOption;

typedef struct {
    const Option *option;
    const char *value;
    const ForeignOption *foreign; // as it was typed, or NULL
} Setting;

// Points into the words that it was split from.
typedef struct {
    int setting_count, operand_count;
    Setting *settings;
    const char **operands;
    // From the options of other HPLs:
    const char *named_file; // or NULL
    char grid[24];
    String overruled; // the names of those that rocHPL's -i leaves without effect
} Arguments;

// Skips words[0]. The caller frees `arguments`, whether or not this succeeds.
bool arguments_split(int count, char **words, Arguments *arguments, Error *why);
void arguments_free(Arguments *arguments);
bool arguments_have(const Arguments *arguments, const char *option_name);

// Refuses an option that request->command does not take.
bool arguments_apply(const Arguments *arguments, Request *request, Error *why);
// Checks such an option and passes over it, since one file serves every command.
bool arguments_apply_from_file(const Arguments *arguments, Request *request, Error *why);
// Takes only the options that can differ by rank, with one value each.
bool arguments_apply_per_rank(const Arguments *arguments, Request *request, Error *why);

// On the heap, since a stack may have no room for a Request. The caller frees it.
static inline Request *request_copy(const Request *request) {
    Request *copy = new_array(1, sizeof *copy);
    *copy = *request;
    return copy;
}

typedef bool Applier(const Arguments *arguments, Request *request, Error *why);
// Splits the text into words as a shell would, with no expansion, and applies them.
bool options_apply_text(const char *text, Applier *apply, Request *request, Error *why);
