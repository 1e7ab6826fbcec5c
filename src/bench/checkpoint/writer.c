// Writes one rank's tiles on a thread of its own, while the solve goes on.
#include "hetlin/generator.h"
#include "state.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>
#include <xxhash.h>

struct Writer {
    const Folder *folder;
    Format precision;
    int compute_threads;
    Watch watch;
    Ring ring;
    WriterSetup setup;
    TileList lists[PART_COUNT];
    double began, stalled_seconds, core_seconds;
    pthread_t thread;
    bool started;
    WriteResult outcome;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    int64_t filled, emptied; // chunks, from the start
    bool ended, done;        // no more will be written; the thread has nothing left to do
};

// Tiles that share a chunk. They start at their offset in the file, modulo PAGE_BYTES.
typedef struct {
    Range tiles, bytes;
} Batch;

// Both threads cut a list into the same batches.
static Batch batch_after(const Writer *self, const TileList *list, Batch last) {
    Batch batch = {range_from(last.tiles.end, 0), range_from(last.bytes.end % PAGE_BYTES, 0)};
    for (; batch.tiles.end < list->count; batch.tiles.end++) {
        const int64_t bytes = tile_bytes(&list->tiles[batch.tiles.end], self->precision);
        if (batch.bytes.end + bytes > self->ring.chunk_bytes)
            break;
        batch.bytes.end += bytes;
    }
    return batch;
}

static char *chunk_at(const Writer *self, int64_t index) {
    return self->ring.memory + index % self->ring.chunks * self->ring.chunk_bytes;
}

// For the writing thread. False if the save ends first.
static bool await_full_chunk(Writer *self) {
    pthread_mutex_lock(&self->lock);
    while (self->filled == self->emptied && !self->ended)
        pthread_cond_wait(&self->changed, &self->lock);
    const bool going = !self->ended;
    pthread_mutex_unlock(&self->lock);
    return going;
}

// For the main thread, which must go on answering the watchdog. Waits until so many chunks are
// written, and is false if the flag is raised first.
static bool await_disk(Writer *self, int64_t chunks, const bool *flag) {
    pthread_mutex_lock(&self->lock);
    while (self->emptied < chunks && !*flag) {
        const int64_t before = self->emptied;
        const struct timespec until = real_time_after(0.1);
        pthread_cond_timedwait(&self->changed, &self->lock, &until);
        watch_note(self->watch, self->emptied > before ? MADE_PROGRESS : WAITS_FOR_DISK);
    }
    const bool going = !*flag;
    pthread_mutex_unlock(&self->lock);
    return going;
}

static void count_chunk(Writer *self, int64_t *counter) {
    pthread_mutex_lock(&self->lock);
    ++*counter;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

static void raise_flag(Writer *self, bool *flag) {
    pthread_mutex_lock(&self->lock);
    *flag = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

// Copying into the page cache would take a core from the solve. A file system may refuse O_DIRECT,
// which does no harm.
static void bypass_cache(int file, bool bypasses) {
    fcntl(file, F_SETFL, bypasses ? O_DIRECT : 0);
}

static int create(const Folder *folder, const char *name) {
    return openat(folder->descriptor, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static bool append(int file, const void *data, int64_t bytes) {
    for (int64_t done = 0; done < bytes;) {
        const ssize_t written = write(file, (const char *)data + done, bytes - done);
        // O_DIRECT may want larger pages, as Lustre does where they are 64 KiB.
        if (written >= 0)
            done += written;
        else if (errno == EINVAL && fcntl(file, F_GETFL) & O_DIRECT)
            bypass_cache(file, false);
        else
            return false;
    }
    return true;
}

static bool sync_and_close(int file, bool written) {
    written = written && fsync(file) == 0;
    const int cause = errno;
    const bool closed = close(file) == 0;
    errno = written ? errno : cause;
    return written && closed;
}

// Only whole pages can bypass the cache, so the rest of each chunk goes to the head of the next.
static bool write_tiles(Writer *self, TileList *list, int file) {
    char rest[PAGE_BYTES] = {0};
    bypass_cache(file, true);
    for (Batch batch = {0}; batch.tiles.end < list->count; count_chunk(self, &self->emptied)) {
        if (!await_full_chunk(self)) {
            errno = ECANCELED;
            return false;
        }
        batch = batch_after(self, list, batch);
        char *chunk = chunk_at(self, self->emptied), *next = chunk + batch.bytes.first;
        for (Tile *tile = list->tiles + batch.tiles.first; tile < list->tiles + batch.tiles.end;
             tile++) {
            tile->hash = XXH3_64bits(next, tile_bytes(tile, self->precision));
            next += tile_bytes(tile, self->precision);
        }
        const int64_t left_over = batch.bytes.end % PAGE_BYTES;
        memcpy(chunk, rest, batch.bytes.first);
        memcpy(rest, next - left_over, left_over);
        if (!append(file, chunk, batch.bytes.end - left_over))
            return false;
    }
    bypass_cache(file, false);
    return append(file, rest, list->bytes % PAGE_BYTES);
}

// The tiles of a new segment start on a page, as O_DIRECT needs.
static int64_t start_after(Segment last) {
    return last.tile_count > 0 ? round_up(last.end + (int64_t)sizeof last, PAGE_BYTES) : 0;
}

// Writes `last` just ahead of the next segment's tiles.
static bool link_to(int file, Segment last) {
    return last.tile_count == 0 ||
           (lseek(file, start_after(last) - (off_t)sizeof last, SEEK_SET) >= 0 &&
            append(file, &last, sizeof last));
}

static bool write_part(Writer *self, MatrixPart part) {
    TileList *list = &self->lists[part];
    const char *name = self->outcome.files.of[part].name.text;
    Segment *last = &self->outcome.files.of[part].last;
    if (list->count == 0)
        return true;
    const int64_t index_bytes = list->count * (int64_t)sizeof(Tile);
    const int file = last->tile_count > 0
                         ? openat(self->folder->descriptor, name, O_WRONLY | O_CLOEXEC)
                         : create(self->folder, name);
    if (file < 0 || !sync_and_close(file, link_to(file, *last) && write_tiles(self, list, file) &&
                                              append(file, list->tiles, index_bytes)))
        return folder_fail(self->folder, "write", name, &self->outcome.why);
    *last = (Segment){start_after(*last) + list->bytes + index_bytes, list->count,
                      XXH3_64bits(list->tiles, index_bytes)};
    self->outcome.cost.bytes += (double)(list->bytes + index_bytes);
    return true;
}

static void *write_parts(void *writer) {
    Writer *self = writer;
    self->setup.on_thread_start(self->setup.context);
    const bool written = write_part(self, PART_FACTORS) && write_part(self, PART_TRAILING);
    self->outcome.written = written;
    self->outcome.cost.seconds = clock_seconds() - self->began;
    self->core_seconds = seconds_on_core();
    raise_flag(self, &self->ended);
    raise_flag(self, &self->done);
    return NULL;
}

static void copy_out(Writer *self, const Problem *problem, const TileList *list) {
    for (Batch batch = {0}; batch.tiles.end < list->count; count_chunk(self, &self->filled)) {
        if (!await_disk(self, self->filled + 1 - self->ring.chunks, &self->ended))
            return;
        batch = batch_after(self, list, batch);
        char *next = chunk_at(self, self->filled) + batch.bytes.first;
        for (int64_t i = batch.tiles.first; i < batch.tiles.end; i++) {
            // On two queues, so that small tiles too keep several threads busy.
            Sequence sequence =
                sequence_begin(problem->scheduler, i % 2 ? QUEUE_FETCH : QUEUE_RETURN, PHASE_SETUP);
            transfer_tile(problem, &sequence, &list->tiles[i], next, OUT_OF_MATRIX);
            next += tile_bytes(&list->tiles[i], self->precision);
        }
        scheduler_drain(problem->scheduler);
    }
}

Writer *writer_start(const Folder *folder, const Problem *problem, Ring ring, WriterSetup setup,
                     RankFiles files, int64_t column) {
    Writer *self = new_array(1, sizeof *self);
    *self = (Writer){.folder = folder,
                     .precision = problem->storage->precision,
                     .compute_threads = problem->devices.cpu->threads,
                     .watch = problem->devices.cpu->watch,
                     .ring = ring,
                     .setup = setup,
                     .began = clock_seconds(),
                     .outcome.files = files,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .changed = PTHREAD_COND_INITIALIZER};
    self->outcome.files.column = column;
    for (MatrixPart part = 0; part < PART_COUNT; part++)
        self->lists[part] = list_tiles(problem, (Range){files.column, column}, part);
    const int error = pthread_create(&self->thread, NULL, write_parts, self);
    self->started = error == 0;
    if (!self->started) {
        fail(&self->outcome.why, "cannot start a thread: %s", strerror(error));
        self->ended = self->done = true;
    }
    for (MatrixPart part = 0; part < PART_COUNT; part++)
        copy_out(self, problem, &self->lists[part]);
    self->stalled_seconds = clock_seconds() - self->began;
    return self;
}

bool writer_is_done(Writer *writer) {
    pthread_mutex_lock(&writer->lock);
    const bool done = writer->done;
    pthread_mutex_unlock(&writer->lock);
    return done;
}

void writer_cancel(Writer *writer) {
    raise_flag(writer, &writer->ended);
}

WriteResult writer_finish(Writer *writer) {
    await_disk(writer, INT64_MAX, &writer->done);
    if (writer->started)
        pthread_join(writer->thread, NULL);
    WriteResult outcome = writer->outcome;
    // While the solve went on, the writer's time on a core came out of one compute thread's.
    const double overlapped = fmax(1 - writer->stalled_seconds / outcome.cost.seconds, 0);
    outcome.cost.lost_seconds =
        writer->stalled_seconds + overlapped * writer->core_seconds / writer->compute_threads;
    for (MatrixPart part = 0; part < PART_COUNT; part++)
        free(writer->lists[part].tiles);
    free(writer);
    return outcome;
}

// Random bits, which no file system can compress.
double measure_disk(const Folder *folder, Ring ring, int rank) {
    enum { MEASURED_BYTES = 32 << 20 };
    const int64_t bytes = smaller(ring.chunks * ring.chunk_bytes, MEASURED_BYTES);
    const Jump next = generator_jump(1);
    uint64_t *words = (uint64_t *)ring.memory, state = (uint64_t)rank;
    for (int64_t i = 0; i < bytes / (int64_t)sizeof *words; i++)
        words[i] = state = jumped(state, next);
    const FileName name = folder_name(folder, "0-%d.trial", rank);
    const double began = clock_seconds();
    const int file = create(folder, name.text);
    if (file >= 0)
        bypass_cache(file, true);
    const bool written = file >= 0 && sync_and_close(file, append(file, words, bytes));
    const double seconds = clock_seconds() - began;
    unlinkat(folder->descriptor, name.text, 0);
    return written ? (double)bytes / seconds : 0;
}
