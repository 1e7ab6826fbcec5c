// The one way in for a user's text file: an HPL.dat, a record or a price history. It may be a pipe.
// A UTF-8 byte-order mark is dropped. A zero byte is refused, and with it UTF-16.
#pragma once

#include "hetlin/basics.h"

typedef struct {
    const char *name; // for messages, such as "record"
    int largest_mib;
} FileKind;

typedef struct {
    const char *path;
    FileKind kind;
    FILE *stream;
    int64_t bytes_read;
    int line_feeds;
    bool failed; // and `why` has the cause
    Error *why;
} TextFile;

bool text_file_open(TextFile *file, const char *path, FileKind kind, Error *why);
// Fills `piece`, which has room for 3 bytes or more. Returns how many: 0 at the end or on a
// failure.
size_t text_file_read(TextFile *file, char *piece, size_t room);
void text_file_close(TextFile *file);

// All of it as a string, which the caller frees; or NULL with the reason.
char *text_file_load(const char *path, FileKind kind, Error *why);

// Cuts the first line off `*rest`, at CRLF or any one of `endings`.
char *cut_line(char **rest, const char *endings);

// Like `fail`, with PATH:LINE: in front.
__attribute__((format(printf, 4, 5))) bool fail_at_line(Error *why, const char *path, int line,
                                                        const char *format, ...);
