// What the files that read an HPL.dat share.
#pragma once

#include "base/files.h"
#include "parser.h"

enum { TITLE_LINES = 2, REQUIRED_LINES = 13 };
enum { DEVICE_STDOUT = 6, DEVICE_STDERR = 7, DEVICE_FILE = 8 }; // on line 4

typedef struct {
    const char *text; // without its line ending
    int number;       // in the file, from 1
} Line;

typedef struct {
    int count;
    Line *lines;
} Lines;

// `file` lacks the `hetlin:` lines, so the field at position k, from 1, is in lines[k - 1]. Fields
// past its end keep the values that `request` has.
bool fields_read(Lines file, Request *request, Error *why);

// A line seems to be missing or added, which shifts the fields after it.
typedef struct {
    int line; // the first that may be out of place, or NO_LINE if the comments show no shift
    String note;
} Shift;

Shift labels_find_shift(const Lines *file);
// Whether the comment at this position names the field that belongs there.
bool label_confirms(const Lines *file, int position);
const char *field_name(int position);
