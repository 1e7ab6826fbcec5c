// From the files back into a matrix of any layout. Rank 0 reads each index for all, and each rank
// then reads the tiles that have entries of its own.
#include "state.h"

#include <xxhash.h>

typedef struct {
    const Checkpoint *checkpoint;
    const TestCase *test;
    TileFile file;
    FILE *stream; // or NULL
    Tile *index;
} TileReader;

static bool damaged(const TileReader *self, const char *how, Error *why) {
    return folder_damaged(&self->checkpoint->folder, self->file.name.text, how, why);
}

static bool open_file(TileReader *self, Error *why) {
    int64_t bytes;
    self->stream = folder_read(&self->checkpoint->folder, self->file.name.text, &bytes, why);
    return self->stream &&
           (bytes == self->file.bytes ||
            damaged(self, bytes < self->file.bytes ? "it is cut short" : "it has grown", why));
}

static bool read_at(const TileReader *self, int64_t offset, void *data, int64_t bytes, Error *why) {
    return (fseeko(self->stream, offset, SEEK_SET) == 0 &&
            fread(data, 1, bytes, self->stream) == (size_t)bytes) ||
           folder_fail(&self->checkpoint->folder, "read", self->file.name.text, why);
}

static int64_t index_bytes(const TileReader *self) {
    return self->file.tile_count * (int64_t)sizeof(Tile);
}

static bool lies_in_matrix(const Tile *tile, const TestCase *test) {
    return tile->rows > 0 && tile->rows <= TILE_ROWS && tile->columns > 0 &&
           tile->columns <= TILE_COLUMNS && (int64_t)tile->row + tile->rows <= test->n &&
           (int64_t)tile->column + tile->columns <= test->n + method_for(test->precision).carries_b;
}

static bool read_index(TileReader *self, Error *why) {
    self->index = new_array(self->file.tile_count, sizeof(Tile));
    int64_t bytes = self->file.bytes - index_bytes(self);
    if (!read_at(self, bytes, self->index, index_bytes(self), why))
        return false;
    if (XXH3_64bits(self->index, index_bytes(self)) != self->file.index_hash)
        return damaged(self, "its index does not match its hash", why);
    bool fits = true;
    for (const Tile *tile = self->index; fits && tile < self->index + self->file.tile_count;
         tile++) {
        fits = lies_in_matrix(tile, self->test);
        bytes -= fits ? tile_bytes(tile, self->test->precision) : 0;
    }
    return (fits && bytes == 0) || damaged(self, "its tiles are not this matrix's", why);
}

// The ring serves as one buffer, which is emptied whenever it is full.
static bool read_tiles(TileReader *self, Error *why) {
    const Problem *problem = self->checkpoint->problem;
    const Ring ring = self->checkpoint->ring;
    Sequence sequence = sequence_begin(problem->scheduler, QUEUE_FETCH, PHASE_SETUP);
    int64_t offset = 0, used = 0;
    bool sound = true;
    for (const Tile *tile = self->index; sound && tile < self->index + self->file.tile_count;
         tile++) {
        const int64_t bytes = tile_bytes(tile, self->test->precision);
        offset += bytes;
        if (!tile_is_needed(problem->layout, tile))
            continue;
        if (used + bytes > FEWEST_CHUNKS * ring.chunk_bytes) {
            sequence_finish(&sequence);
            used = 0;
        }
        char *data = ring.memory + used;
        used += bytes;
        sound = read_at(self, offset - bytes, data, bytes, why) &&
                (XXH3_64bits(data, bytes) == tile->hash ||
                 damaged(self, "a tile does not match its hash", why));
        if (sound)
            transfer_tile(problem, &sequence, tile, data, INTO_MATRIX);
    }
    sequence_finish(&sequence);
    return sound;
}

static void close_file(TileReader *self) {
    if (self->stream)
        fclose(self->stream);
    self->stream = NULL;
}

// Keeps the index only if this rank needs some tile of the file.
static bool share_index(TileReader *self, Error *why) {
    const Group all = self->checkpoint->job->all;
    const Problem *problem = self->checkpoint->problem;
    group_broadcast(all, &self->file, sizeof self->file, 0);
    // The count of tiles is trusted only once the file's size agrees with it, so nothing is
    // allocated before that.
    const bool sound =
        group_agree(all, all.rank > 0 || (open_file(self, why) && read_index(self, why)), why);
    close_file(self);
    if (sound && all.rank > 0)
        self->index = new_array(self->file.tile_count, sizeof(Tile));
    if (sound)
        group_broadcast(all, self->index, index_bytes(self), 0);
    bool needed = false;
    for (int64_t i = 0; sound && problem && !needed && i < self->file.tile_count; i++)
        needed = tile_is_needed(problem->layout, &self->index[i]);
    if (!needed) {
        free(self->index);
        self->index = NULL;
    }
    return sound;
}

bool checkpoint_load(Checkpoint *self, Error *why) {
    const Group all = self->job->all;
    int64_t count = self->manifest.file_count;
    group_broadcast(all, &count, sizeof count, 0);
    TileReader *readers = new_array(count, sizeof *readers);
    const TestCase test =
        sweep_test(self->sweep, self->resume_point.finished_tests % sweep_length(self->sweep));
    bool sound = true;
    for (int64_t i = 0; sound && i < count; i++) {
        readers[i] = (TileReader){.checkpoint = self, .test = &test};
        if (all.rank == 0)
            readers[i].file = self->manifest.files[i];
        sound = share_index(&readers[i], why);
    }
    for (TileReader *reader = readers; reader < readers + count; reader++) {
        sound = sound && (!reader->index || (open_file(reader, why) && read_tiles(reader, why)));
        close_file(reader);
        free(reader->index);
    }
    free(readers);
    return group_agree_signed(all, sound, why);
}
