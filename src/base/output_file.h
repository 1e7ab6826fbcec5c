// Where an output goes. A file is replaced whole, so that a kill or a full disk leaves the old one.
// Functions that fail leave the cause in errno.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct {
    char path[PATH_MAX]; // where its links lead
    int descriptor;      // for "-", /dev/stdout, /dev/fd/3 and the like, or else -1
    bool replaceable;    // by a rename; anything else is written in place
} OutputFile;

// Finds out whether the file could be written, and leaves it as it is.
bool output_file_prepare(OutputFile *file, const char *path);
// The file has what is written to the stream once output_file_end has closed that.
FILE *output_file_begin(const OutputFile *file);
bool output_file_end(const OutputFile *file, FILE *stream);

typedef bool Printer(FILE *stream, const void *contents);
bool write_text(FILE *stream, const void *text);
bool output_file_write(const OutputFile *file, Printer *write, const void *contents);

// For a log, which is written in place so that it can be read while it grows.
FILE *log_file_open(const char *path);

// Whether both paths lead to one regular file, or would once it is made.
bool is_same_file(const char *first_path, const char *second_path);
// Whether replacing this file would lose what this process, or one that started it, prints to it.
bool takes_printed_text(const char *path);
