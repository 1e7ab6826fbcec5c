// What hetlin report makes of saved records: the HTML page, and TOP500's figures.
#pragma once

#include "bench/options/input.h"
#include "record/saved.h"

typedef struct Survey Survey;

// Reads the request's records. NULL, with the reason, if one is unusable or --power-of names no
// run.
Survey *survey_open(const Request *request, Reason *why);
void survey_close(Survey *survey);

// `path` may be "-", for standard output. A failure leaves an existing file as it was.
bool page_write(const Survey *survey, const char *path, Reason *why);

// Prints nothing, and gives the reason, if the runs are unfit for a submission.
bool top500_print(const Survey *survey, FILE *stream, Reason *why);
