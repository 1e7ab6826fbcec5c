// A save of the matrix: every rank's files, and then the manifest that names them.
#include "state.h"

#include <unistd.h>

enum { CHUNK_BYTES = 4 * LARGEST_TILE_BYTES };
// In bytes a second. The disk's rate is measured instead, if the matrix is large enough.
static const double COPY_RATE = 4e9, DISK_RATE = 1e8, SMALLEST_TO_MEASURE_DISK_FOR = 64 << 20;

static int64_t ring_bytes(Ring ring) {
    return ring.chunks * ring.chunk_bytes;
}

// Up to a tile's bytes go unused at the end of each chunk, and each part starts a new chunk.
static Ring plan_ring(const Problem *problem, int64_t spare_bytes) {
    const int64_t bytes = bytes_to_save(problem, (Range){0, 0});
    const int64_t nb = problem->layout->nb;
    const int64_t tile = smaller(nb, TILE_ROWS) * smaller(nb, TILE_COLUMNS) *
                         matrix_element_bytes(problem->storage->precision);
    const int64_t matrix = problem->layout->n * problem->layout->width * (int64_t)sizeof(double);
    const int64_t enough = divide_up(bytes, CHUNK_BYTES - PAGE_BYTES - tile) + PART_COUNT;
    return (Ring){.chunk_bytes = smaller(round_up(matrix, PAGE_BYTES) + PAGE_BYTES, CHUNK_BYTES),
                  .chunks = larger(smaller(enough, spare_bytes / CHUNK_BYTES), FEWEST_CHUNKS)};
}

static bool allocate_ring(Checkpoint *self, Error *why) {
    const Devices devices = self->problem->devices;
    Device *cpu = &devices.cpu->device;
    Ring ring = plan_ring(self->problem, self->setup.spare_bytes);
    ring.memory = cpu->allocate(cpu, ring_bytes(ring), why);
    if (ring.memory && devices.gpu &&
        !devices.gpu->pin(devices.gpu, ring.memory, ring_bytes(ring), why)) {
        cpu->release(cpu, ring.memory, ring_bytes(ring));
        return false;
    }
    self->ring = ring;
    return ring.memory != NULL;
}

bool checkpoint_attach(Checkpoint *self, const Problem *problem, WriterSetup setup, Error *why) {
    self->problem = problem;
    self->setup = setup;
    if (!group_agree_signed(self->job->all, !problem || allocate_ring(self, why), why))
        return false;
    // The spare bytes are half of what is left, and the folder holds two saves at a time.
    if (problem && self->job->all.rank == 0 && folder_is_in_memory(&self->folder) &&
        bytes_to_save(problem, (Range){0, 0}) > setup.spare_bytes)
        say(stderr,
            "hetlin: warning: %s is in memory, which may lack room for two saves, and the job may "
            "then be killed; give --checkpoint a folder on a disk",
            self->folder.path);
    // All ranks write at once, as they do in a save.
    if (problem && self->disk_rate == 0 &&
        (double)bytes_to_save(problem, (Range){0, 0}) > SMALLEST_TO_MEASURE_DISK_FOR)
        self->disk_rate = measure_disk(&self->folder, self->ring, self->job->all.rank);
    return true;
}

void checkpoint_detach(Checkpoint *self) {
    if (self->ring.memory) {
        const Devices devices = self->problem->devices;
        if (devices.gpu)
            devices.gpu->unpin(devices.gpu, self->ring.memory);
        devices.cpu->device.release(&devices.cpu->device, self->ring.memory,
                                    ring_bytes(self->ring));
    }
    self->ring = (Ring){0};
    self->problem = NULL;
}

SaveCost checkpoint_estimate(const Checkpoint *self, int64_t column) {
    if (!self->problem)
        return (SaveCost){0};
    const double bytes =
        (double)bytes_to_save(self->problem, (Range){self->resume_point.column, column});
    const double rate = self->disk_rate > 0 ? self->disk_rate : DISK_RATE;
    const double at_once = fmin(bytes, (double)ring_bytes(self->ring));
    return (SaveCost){at_once / COPY_RATE + (bytes - at_once) / rate, bytes / rate, bytes};
}

void checkpoint_begin_save(Checkpoint *self, int64_t step, int64_t column) {
    self->saving = self->resume_point;
    self->saving.test_is_begun = true;
    self->saving.step = step;
    self->saving.column = column;
    self->saves++;
    if (self->problem)
        self->writer = writer_start(&self->folder, self->problem, self->ring, self->setup,
                                    (Range){self->resume_point.column, column}, self->saves,
                                    self->job->all.rank);
}

bool checkpoint_is_writing(const Checkpoint *self) {
    return self->writer && !writer_is_done(self->writer);
}

static WriteResult await_writer(Checkpoint *self) {
    const WriteResult written =
        self->writer ? writer_finish(self->writer) : (WriteResult){.written = true};
    self->writer = NULL;
    return written;
}

static void discard_save(const Checkpoint *self) {
    for (MatrixPart part = 0; part < PART_COUNT; part++)
        unlinkat(self->folder.descriptor,
                 part_name(&self->folder, self->saves, self->job->all.rank, part).text, 0);
}

void checkpoint_cancel_save(Checkpoint *self) {
    if (self->writer)
        writer_cancel(self->writer);
    await_writer(self);
    discard_save(self);
}

bool checkpoint_end_save(Checkpoint *self, SaveCost *cost, Error *why) {
    const Group all = self->job->all;
    const WriteResult mine = await_writer(self);
    if (mine.written && mine.cost.bytes > SMALLEST_TO_MEASURE_DISK_FOR)
        self->disk_rate = mine.cost.bytes / mine.cost.seconds;
    double slowest[] = {mine.cost.lost_seconds, mine.cost.seconds};
    group_reduce(all, REDUCE_MAX, slowest, COUNT_OF(slowest));
    *cost = (SaveCost){slowest[0], slowest[1], group_reduce_one(all, REDUCE_SUM, mine.cost.bytes)};
    *why = mine.why;
    if (!group_agree_signed(self->job->all, mine.written, why)) {
        self->has_failed = true;
        discard_save(self);
        return false;
    }
    if (all.rank == 0 && !self->fresh_files)
        self->fresh_files = new_array(all.size, sizeof mine.files);
    group_gather(all, mine.files, self->fresh_files, sizeof mine.files);
    return true;
}

static bool commit(Checkpoint *self, json_t *test, Error *why) {
    const Manifest old = self->manifest;
    const int64_t fresh_count = (int64_t)PART_COUNT * self->job->all.size;
    Manifest next = old;
    next.resume_point = self->saving;
    next.unfinished = json_incref(test);
    next.files = new_array(old.file_count + fresh_count, sizeof(TileFile));
    next.file_count = 0;
    for (int64_t i = 0; i < old.file_count; i++)
        if (strstr(old.files[i].name.text, part_ending(PART_FACTORS)))
            next.files[next.file_count++] = old.files[i];
    for (int64_t i = 0; i < fresh_count; i++)
        if (self->fresh_files[i].tile_count > 0)
            next.files[next.file_count++] = self->fresh_files[i];

    const bool replaced = replace_manifest(self, &next, why);
    json_decref(replaced ? old.unfinished : next.unfinished);
    free(replaced ? old.files : next.files);
    if (replaced)
        remove_unlisted_files(self);
    return replaced;
}

bool checkpoint_commit(Checkpoint *self, json_t *test, Error *why) {
    const Group all = self->job->all;
    const bool committed = group_agree(all, all.rank > 0 || commit(self, test, why), why);
    if (committed)
        self->resume_point = self->saving;
    else
        discard_save(self);
    return committed;
}
