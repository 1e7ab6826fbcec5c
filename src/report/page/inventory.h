// What a record says of its hardware and software, in a few lines however many ranks it has.
#pragma once

#include "collection.h"

typedef void FactPrinter(FILE *stream, const char *name, const char *text);

void list_hardware(const SavedRecord *record, FactPrinter *print, FILE *stream);
void list_software(const SavedRecord *record, FactPrinter *print, FILE *stream);

// The same hosts, cores and GPUs, however they were dealt to ranks.
bool same_machine(const SavedRecord *a, const SavedRecord *b);
// The first record that is not of `record`'s machine, or NULL.
const SavedRecord *find_other_machine(const Collection *collection, const SavedRecord *record);
