// The one file that says what a checkpoint is. Only rank 0 reads and writes it.
#pragma once

#include "checkpoint.h"
#include "tiles.h"

enum { SEAL_BYTES = 17 };

typedef struct {
    char text[SEAL_BYTES + 1];
} Seal;

typedef struct {
    json_t *sweep; // NULL if the folder has no manifest
    Bookmark bookmark;
    Journal finished;
    json_t *unfinished; // if the bookmark's test is begun
    TileFile *files;    // if it has a column
    int64_t file_count;
    Seal seal; // of the file that was read, or zeros
} Manifest;

// True also if there is none. Destroy it even if this fails.
bool manifest_read(const Folder *folder, Manifest *manifest, Error *why);
// False, with the reason, if the folder's is no longer the one that was read.
bool manifest_is_current(const Folder *folder, const Manifest *manifest, Error *why);
// Replaces the folder's at one stroke, once this and all files there are on the disk.
bool manifest_write(const Folder *folder, const Manifest *manifest, Error *why);
void manifest_destroy(Manifest *manifest);
