// One rank's part of one save. The main thread copies tiles into a ring of chunks, and a thread of
// its own hashes and writes them. With a ring as large as the data, the solve waits only for the
// copies.
#pragma once

#include "checkpoint.h"
#include "tiles.h"

// A chunk is whole pages, and holds any one tile with a page to spare.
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
} Written;

typedef struct Writer Writer;

// Returns when the last tile has been copied. `save` numbers the job's saves.
Writer *writer_start(const Folder *folder, const Problem *problem, Ring ring, WriterSetup setup,
                     Range eliminated, int save, int rank);
bool writer_is_done(Writer *writer);
void writer_cancel(Writer *writer);
// Waits for it, and frees it.
Written writer_finish(Writer *writer);

// Bytes a second that reach the disk from here, by a short trial; 0 if that failed.
double measure_disk(const Folder *folder, Ring ring, int rank);
