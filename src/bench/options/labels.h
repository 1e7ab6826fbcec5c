// The fields of an HPL.dat are read by position. But most files keep netlib's comments, and those
// show where a line is missing or has been added.
#pragma once

#include "base/text.h"
#include "lines.h"

enum { LAST_FIELD = 31 };

typedef struct {
    int line; // the first that may be out of place
    String note;
} Slip;

// False if the comments show none. `file` holds no `hetlin:` lines.
bool labels_find_slip(const Lines *file, Slip *slip);
// Whether the comment of the file's line at this position, from 1, names the field that it holds.
bool label_confirms(const Lines *file, int position);
// Of the field at this position.
const char *field_name(int position);
