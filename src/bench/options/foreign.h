// The options of NVIDIA's and Intel's HPL, and of rocHPL.
#pragma once

#include "options.h"

// NULL unless `word` is such an option. `*value` is what the word holds after the name, or NULL.
const ForeignOption *foreign_find(const char *word, const char **value);
// False, with what to do instead, if hetlin has no option of the same meaning.
bool foreign_check(const ForeignOption *option, Error *why);
// Replaces the settings that came from such options by hetlin's own.
bool foreign_translate(Arguments *arguments, Error *why);
