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

// The lines that hold netlib's fields, which are all but the `hetlin:` lines. The field at position
// k, from 1, is in lines[k - 1].
typedef struct {
    const char *path;
    int count;
    Line *lines;
} Lines;

// Fields past the file's end keep the values that `request` has.
bool fields_read(const Lines *file, Request *request, Error *why);

// A line seems to be missing or added, which shifts the fields after it.
typedef struct {
    int line; // the first that may be out of place
    String note;
} Shift;

// False if the comments show none.
bool labels_find_shift(const Lines *file, Shift *shift);
// Whether the comment at this position names the field that belongs there.
bool label_confirms(const Lines *file, int position);
const char *field_name(int position);
