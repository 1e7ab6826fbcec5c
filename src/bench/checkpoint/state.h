// A checkpoint's state in memory, and the writer of one rank's files.
#pragma once

#include "files.h"

// A Writer does one rank's part of one save. The main thread copies tiles into a ring buffer of
// chunks, and a thread of its own hashes and writes them. With a ring as large as the data, the
// solve waits only for the copies. A chunk is whole pages, and holds any one tile with a page to
// spare.
enum { FEWEST_CHUNKS = 2, PAGE_BYTES = 4096 };

typedef struct {
    char *memory; // pinned
    int64_t chunk_bytes, chunks;
} Ring;

typedef struct {
    bool written;
    Error why;
    TileFile files[PART_COUNT]; // one with no tiles does not exist
    SaveCost cost;
} WriteResult;

typedef struct Writer Writer;

// Returns when the last tile has been copied. `save` numbers the job's saves.
Writer *writer_start(const Folder *folder, const Problem *problem, Ring ring, WriterSetup setup,
                     Range eliminated, int save, int rank);
bool writer_is_done(Writer *writer);
void writer_cancel(Writer *writer);
// Waits for it, and frees it.
WriteResult writer_finish(Writer *writer);

// The bytes a second that this rank can write, measured with a small file; 0 if that failed.
double measure_disk(const Folder *folder, Ring ring, int rank);

struct Checkpoint {
    Job *job;
    const Sweep *sweep;
    Folder folder;
    ResumePoint resume_point; // the same on every rank
    double began;             // when the sweep would have begun, if it had never stopped

    // Rank 0's alone.
    Manifest manifest;
    bool is_behind;    // the folder's manifest lacks some finished tests
    ResumePoint found; // when the job began
    bool has_advanced, has_failed;
    double next_write;
    TileFile *fresh_files; // of the save that has ended, two for each rank

    const Problem *problem; // NULL between tests, and on a rank that sits out
    WriterSetup setup;
    Ring ring;
    double disk_rate; // bytes a second, or 0 if unknown

    int saves;
    ResumePoint saving;
    Writer *writer; // or NULL
};

// For rank 0. Writes the next manifest, which on success takes the present one's place.
bool replace_manifest(Checkpoint *self, Manifest *next, Error *why);
// For rank 0, while no rank writes and the folder's manifest is not behind.
void remove_unlisted_files(const Checkpoint *self);
