// What differs between two records, and whether it matters. docs/compare.md has the rules.
#pragma once

#include "record/saved.h"

// Prints the answers' verdict, the change of speed and what else changed. EXIT_BAD_INPUT comes with
// the reason why some answers cannot be compared.
ExitStatus compare_records(FILE *stream, const SavedRecord records[2], Error *why);
