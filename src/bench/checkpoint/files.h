// The files of a checkpoint: the folder, the tiles of the matrix, and the manifest that lists them.
// Nothing here is collective.
#pragma once

#include "bench/options/options.h"
#include "checkpoint.h"
#include "solver/lu/lu.h"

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

enum { TILE_ROWS = 256, TILE_COLUMNS = 1024, LARGEST_TILE_BYTES = 8 * TILE_ROWS * TILE_COLUMNS };

// An entry of a file's index, as it lies on the disk.
typedef struct {
    uint32_t row, column, rows, columns;
    uint64_t hash;
} Tile;

// What is finished is written once. The rest is written anew by every save.
typedef enum { PART_FACTORS, PART_TRAILING, PART_COUNT } Part;

static inline const char *part_ending(Part part) {
    return part == PART_FACTORS ? ".factors" : ".trailing";
}

static inline FileName part_name(const Folder *folder, int save, int rank, Part part) {
    return folder_name(folder, "%d-%d%s", save, rank, part_ending(part));
}

// A file as the manifest lists it: its tiles, and then their index.
typedef struct {
    FileName name;
    int64_t bytes, tile_count;
    uint64_t index_hash;
} TileFile;

typedef struct {
    Tile *tiles; // the caller frees them
    int64_t count, bytes;
} TileList;

// This rank's tiles of one part, when the LU has come to `eliminated.end` and what it had finished
// at `eliminated.first` is saved already.
TileList list_tiles(const Problem *problem, Range eliminated, Part part);
// Their bytes, or a little more, without the list.
int64_t bytes_to_save(const Problem *problem, Range eliminated);

// The tile by rows, at this address on the host.
static inline View tile_view(const Tile *tile, Format precision, void *data) {
    return view_packed((View){.data = data, .format = matrix_format(precision)}, tile->rows,
                       tile->columns);
}

static inline int64_t tile_bytes(const Tile *tile, Format precision) {
    return view_bytes(tile_view(tile, precision, NULL));
}

// Whether this rank has any of its entries.
bool tile_is_needed(const Layout *layout, const Tile *tile);
// Appends the copies between this rank's entries of the tile and `data`.
typedef enum { OUT_OF_MATRIX, INTO_MATRIX } Direction;
void carry_tile(const Problem *problem, Sequence *chain, const Tile *tile, void *data,
                Direction direction);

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

json_t *sweep_json(const Sweep *sweep);
// The same for every job on the problem. The Ns must be known.
uint32_t sweep_hash(const Sweep *sweep);
// Fills in each N that the sweep left to be found. False, with the reason, for another problem.
bool adopt_sweep(const Folder *folder, const Manifest *manifest, Sweep *sweep, Error *why);
