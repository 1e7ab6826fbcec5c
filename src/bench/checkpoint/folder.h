// The folder, and which job has it. Nothing here is collective.
#pragma once

#include "bench/options/options.h"

enum { NAME_BYTES = 96 };

#define MANIFEST_NAME "hetlin.checkpoint"

typedef struct {
    const char *path;
    int descriptor, lock; // or -1
    // Every file but the manifest and the lock is named hetlin-PROBLEM-JOB-...
    uint32_t problem, job;
} Folder;

typedef struct {
    char text[NAME_BYTES];
} FileName;

bool folder_open(Folder *folder, bool creates, Error *why);
void folder_close(Folder *folder);
// Opens one of its files and gives the size. NULL, with the reason, for anything but a regular
// file. errno is then ENOENT if there is none.
FILE *folder_read(const Folder *folder, const char *name, int64_t *bytes, Error *why);

// False if that output would be the manifest or the lock.
bool folder_spares(const Folder *folder, const char *output, Error *why);
bool folder_is_in_memory(const Folder *folder);

// For rank 0. False if another job has the folder.
bool folder_lock(Folder *folder, Error *why);
// For rank 0. Marks the folder as this job's, and no longer any other's.
bool folder_claim(const Folder *folder, Error *why);
// Whether that mark is still there. Where locks do not reach other nodes, a later job removes it.
bool folder_is_ours(const Folder *folder);
// For each rank: that it sees the mark, and can make files.
bool folder_try(const Folder *folder, int rank, Error *why);

// A name for one of this job's files.
__attribute__((format(printf, 2, 3))) FileName folder_name(const Folder *folder, const char *format,
                                                           ...);
// Removes what any job on this problem has made, but for this job's mark and the files that
// `is_needed` asks to keep.
void folder_tidy(const Folder *folder, bool (*is_needed)(const void *context, const char *name),
                 const void *context);

// As in: cannot write DIR/NAME: No space left on device.
bool folder_fail(const Folder *folder, const char *verb, const char *name, Error *why);
bool folder_in_use(const Folder *folder, Error *why);
bool folder_damaged(const Folder *folder, const char *name, const char *how, Error *why);
