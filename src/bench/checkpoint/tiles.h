// The matrix in tiles under their global coordinates, and the files that hold them.
#pragma once

#include "folder.h"
#include "solver/lu/lu.h"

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
