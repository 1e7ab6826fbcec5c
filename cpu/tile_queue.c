#include "tile_queue.h"
#include "hetlin/relax.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    Operation operation;
    uint64_t serial;
    uint64_t after[QUEUE_COUNT]; // how many operations of each queue must have finished
    Tiling tiling;
    int bands, bands_left;          // in all, and with tiles that no thread has taken
    int running;                    // tiles
    int64_t next_column[MAX_BANDS]; // where each band's next tile starts
    Timing timing;
} TiledOperation;

typedef struct {
    uint64_t submitted, collected;
    atomic_uint_least64_t finished;
    uint64_t next_after[QUEUE_COUNT]; // `after` for the next operation to be submitted
    TiledOperation operations[QUEUE_DEPTH];
} OperationRing;

struct TileQueue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_uint_least64_t version;
    int threads, tiles_held;
    CpuClocks clocks;
    double clocks_read; // when `clocks` was last brought up to date
    uint64_t serial;
    OperationRing queues[QUEUE_COUNT];
};

TileQueue *tile_queue_create(int threads) {
    TileQueue *self = new_array(1, sizeof *self);
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    self->threads = threads;
    self->clocks_read = clock_seconds();
    return self;
}

void tile_queue_destroy(TileQueue *self) {
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static void wake_waiters(TileQueue *self) {
    self->version++;
    pthread_cond_broadcast(&self->changed);
}

void tile_queue_wake_all(TileQueue *self) {
    pthread_mutex_lock(&self->lock);
    wake_waiters(self);
    pthread_mutex_unlock(&self->lock);
}

uint64_t tile_queue_version(TileQueue *self) {
    return self->version;
}

void tile_queue_wait(TileQueue *self, uint64_t version) {
    // Poll first, since most waits are far shorter than it takes to wake a sleeping core.
    const double sleep_after = clock_seconds() + 0.002;
    for (int64_t times = 0; self->version == version && clock_seconds() < sleep_after; times++)
        relax(times);
    if (self->version != version)
        return;
    pthread_mutex_lock(&self->lock);
    while (self->version == version)
        pthread_cond_wait(&self->changed, &self->lock);
    pthread_mutex_unlock(&self->lock);
}

void tile_queue_order(TileQueue *self, Queue queue, Queue other, int position) {
    self->queues[queue].next_after[other] = self->queues[other].collected + position + 1;
}

void tile_queue_submit(TileQueue *self, Queue index, const Operation *operation, Tiling tiling) {
    OperationRing *queue = &self->queues[index];
    TiledOperation *queued = &queue->operations[queue->submitted % QUEUE_DEPTH];
    queued->operation = *operation;
    queued->serial = ++self->serial;
    memcpy(queued->after, queue->next_after, sizeof queued->after);
    queued->tiling = tiling;
    queued->bands = queued->bands_left = (int)divide_up(tiling.rows, tiling.band_rows);
    memset(queued->next_column, 0, queued->bands * sizeof *queued->next_column);
    queued->timing = (Timing){0};

    pthread_mutex_lock(&self->lock);
    queue->submitted++;
    wake_waiters(self);
    pthread_mutex_unlock(&self->lock);
}

bool tile_queue_collect(TileQueue *self, Queue index, Timing *timing) {
    OperationRing *queue = &self->queues[index];
    if (queue->collected == queue->finished)
        return false;
    *timing = queue->operations[queue->collected++ % QUEUE_DEPTH].timing;
    return true;
}

static TiledOperation *first_unfinished(TileQueue *self, Queue index) {
    return &self->queues[index].operations[self->queues[index].finished % QUEUE_DEPTH];
}

static bool has_ready_tile(TileQueue *self, Queue index) {
    if (self->queues[index].finished == self->queues[index].submitted)
        return false;
    const TiledOperation *queued = first_unfinished(self, index);
    for (Queue other = 0; other < QUEUE_COUNT; other++)
        if (self->queues[other].finished < queued->after[other])
            return false;
    return queued->bands_left > 0;
}

// The ready queue with the best priority, and then the oldest operation; or QUEUE_COUNT.
static Queue most_urgent_queue(TileQueue *self, int priority) {
    Queue best = QUEUE_COUNT;
    for (Queue queue = 0; queue < QUEUE_COUNT && queue_priority(queue) <= priority; queue++) {
        if (!has_ready_tile(self, queue))
            continue;
        if (best == QUEUE_COUNT ||
            first_unfinished(self, queue)->serial < first_unfinished(self, best)->serial)
            best = queue;
        priority = queue_priority(queue);
    }
    return best;
}

// A thread keeps to its last band, which is still in its cache. Failing that, it starts the band of
// its own number, which it may have packed for an earlier gemm, or joins the one with most left.
static int choose_band(const TiledOperation *queued, const ThreadTile *last) {
    if (last->serial == queued->serial && queued->next_column[last->band] < queued->tiling.columns)
        return last->band;
    int best = last->thread % queued->bands;
    if (queued->next_column[best] == 0)
        return best;
    for (int band = 0; band < queued->bands; band++)
        if (queued->next_column[band] < queued->next_column[best])
            best = band;
    return best;
}

static void cut_tile(TiledOperation *queued, bool brief, ThreadTile *tile) {
    const Tiling *tiling = &queued->tiling;
    const int band = choose_band(queued, tile);
    const int64_t width = brief ? tiling->brief_tile_columns : tiling->tile_columns;
    const Range rows = range_piece(band * tiling->band_rows, tiling->band_rows, tiling->rows);
    const Range columns = range_piece(queued->next_column[band], width, tiling->columns);
    queued->next_column[band] = columns.end;
    queued->bands_left -= columns.end == tiling->columns;
    queued->running++;
    tile->operation = operation_tile(&queued->operation, rows, columns);
    tile->serial = queued->serial;
    tile->band = band;
}

static void count_tiles_held(TileQueue *self, int change) {
    const double now = clock_seconds();
    self->clocks.idle += (now - self->clocks_read) * (1 - (double)self->tiles_held / self->threads);
    self->clocks_read = now;
    self->tiles_held += change;
}

CpuClocks tile_queue_clocks(TileQueue *self) {
    pthread_mutex_lock(&self->lock);
    count_tiles_held(self, 0);
    const CpuClocks clocks = self->clocks;
    pthread_mutex_unlock(&self->lock);
    return clocks;
}

bool tile_queue_take(TileQueue *self, int priority, bool brief, ThreadTile *tile) {
    pthread_mutex_lock(&self->lock);
    const Queue queue = most_urgent_queue(self, priority);
    if (queue != QUEUE_COUNT) {
        tile->queue = queue;
        cut_tile(first_unfinished(self, queue), brief, tile);
        count_tiles_held(self, 1);
    }
    pthread_mutex_unlock(&self->lock);
    return queue != QUEUE_COUNT;
}

void tile_queue_finish(TileQueue *self, const ThreadTile *tile, Timing timing,
                       double core_seconds) {
    pthread_mutex_lock(&self->lock);
    count_tiles_held(self, -1);
    if (core_seconds >= 0) {
        self->clocks.sampled += timing.busy / self->threads;
        self->clocks.preempted += (timing.busy - core_seconds) / self->threads;
    }
    TiledOperation *queued = first_unfinished(self, tile->queue);
    if (queued->timing.begin == 0 || timing.begin < queued->timing.begin)
        queued->timing.begin = timing.begin;
    queued->timing.end = timing.end;
    queued->timing.busy += timing.busy / self->threads;
    if (--queued->running == 0 && queued->bands_left == 0) {
        self->queues[tile->queue].finished++;
        wake_waiters(self);
    }
    pthread_mutex_unlock(&self->lock);
}
