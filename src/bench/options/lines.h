// An input file in memory, as lines without their endings.
#pragma once

#include "base/text_file.h"

typedef struct {
    const char *text;
    int number; // from 1
} Line;

typedef struct {
    const char *path;
    char *text;
    int count;
    Line *lines;
} Lines;

// The caller frees `file`, whether or not this succeeds.
bool lines_read(const char *path, Lines *file, Error *why);
void lines_free(Lines *file);
