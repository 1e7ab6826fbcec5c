// What hetlin report makes of saved records: the HTML page, and TOP500's figures.
#pragma once

#include "bench/options/input.h"
#include "record/saved.h"

typedef struct Collection Collection;

// Reads the request's records. NULL, with the reason, if one is unusable or --power-of names no
// run.
Collection *collection_open(const Request *request, Error *why);
void collection_close(Collection *collection);

// `path` may be "-", for standard output. A failure leaves an existing file as it was.
bool page_write(const Collection *collection, const char *path, Error *why);

// Prints nothing, and gives the reason, if the runs are unfit for a submission.
bool top500_print(const Collection *collection, FILE *stream, Error *why);
