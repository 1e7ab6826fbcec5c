// What the files of this folder share.
#pragma once

#include "manifest.h"
#include "writer.h"

struct Checkpoint {
    Job *job;
    const Sweep *sweep;
    Folder folder;
    Bookmark bookmark; // the same on every rank
    double began;      // when the sweep would have, if it had never stopped

    // Rank 0's alone.
    Manifest manifest;
    bool is_behind; // the folder's manifest lacks some finished tests
    Bookmark found; // when the job began
    bool has_advanced, has_failed;
    double next_write;
    TileFile *fresh_files; // of the save that has ended, two for each rank

    const Problem *problem; // NULL between tests, and on a rank that sits out
    WriterSetup setup;
    Ring ring;
    double disk_rate; // bytes a second, or 0 if unknown

    int saves;
    Bookmark saving;
    Writer *writer; // or NULL
};

// For rank 0. Writes the next manifest, which on success takes the present one's place.
bool replace_manifest(Checkpoint *self, Manifest *next, Error *why);
// For rank 0, while no rank writes and the folder's manifest is not behind.
void remove_unlisted_files(const Checkpoint *self);
