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
} QueuedOperation;

typedef struct {
    uint64_t submitted, collected;
    atomic_uint_least64_t finished;
    uint64_t next_after[QUEUE_COUNT]; // `after` for the next operation to be submitted
    QueuedOperation operations[QUEUE_DEPTH];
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
    TileQueue *tile_queue = new_array(1, sizeof *tile_queue);
    pthread_mutex_init(&tile_queue->lock, NULL);
    pthread_cond_init(&tile_queue->changed, NULL);
    tile_queue->threads = threads;
    tile_queue->clocks_read = clock_seconds();
    return tile_queue;
}

void tile_queue_destroy(TileQueue *tile_queue) {
    pthread_cond_destroy(&tile_queue->changed);
    pthread_mutex_destroy(&tile_queue->lock);
    free(tile_queue);
}

static void wake_waiters(TileQueue *tile_queue) {
    tile_queue->version++;
    pthread_cond_broadcast(&tile_queue->changed);
}

void tile_queue_wake_all(TileQueue *tile_queue) {
    pthread_mutex_lock(&tile_queue->lock);
    wake_waiters(tile_queue);
    pthread_mutex_unlock(&tile_queue->lock);
}

uint64_t tile_queue_version(TileQueue *tile_queue) {
    return tile_queue->version;
}

void tile_queue_wait(TileQueue *tile_queue, uint64_t version) {
    // Poll first, since most waits are far shorter than it takes to wake a sleeping core.
    const double sleep_after = clock_seconds() + 0.002;
    for (int64_t times = 0; tile_queue->version == version && clock_seconds() < sleep_after;
         times++)
        relax(times);
    if (tile_queue->version != version)
        return;
    pthread_mutex_lock(&tile_queue->lock);
    while (tile_queue->version == version)
        pthread_cond_wait(&tile_queue->changed, &tile_queue->lock);
    pthread_mutex_unlock(&tile_queue->lock);
}

void tile_queue_order(TileQueue *tile_queue, Queue queue, Queue other, int position) {
    tile_queue->queues[queue].next_after[other] =
        tile_queue->queues[other].collected + position + 1;
}

void tile_queue_submit(TileQueue *tile_queue, Queue index, const Operation *operation,
                       Tiling tiling) {
    OperationRing *queue = &tile_queue->queues[index];
    QueuedOperation *queued = &queue->operations[queue->submitted % QUEUE_DEPTH];
    queued->operation = *operation;
    queued->serial = ++tile_queue->serial;
    memcpy(queued->after, queue->next_after, sizeof queued->after);
    queued->tiling = tiling;
    queued->bands = queued->bands_left =
        (int)divide_up(queued->tiling.rows, queued->tiling.band_rows);
    memset(queued->next_column, 0, queued->bands * sizeof *queued->next_column);
    queued->timing = (Timing){0};

    pthread_mutex_lock(&tile_queue->lock);
    queue->submitted++;
    wake_waiters(tile_queue);
    pthread_mutex_unlock(&tile_queue->lock);
}

bool tile_queue_collect(TileQueue *tile_queue, Queue index, Timing *timing) {
    OperationRing *queue = &tile_queue->queues[index];
    if (queue->collected == queue->finished)
        return false;
    *timing = queue->operations[queue->collected++ % QUEUE_DEPTH].timing;
    return true;
}

static QueuedOperation *first_unfinished(TileQueue *tile_queue, Queue index) {
    return &tile_queue->queues[index].operations[tile_queue->queues[index].finished % QUEUE_DEPTH];
}

static bool has_ready_tile(TileQueue *tile_queue, Queue index) {
    if (tile_queue->queues[index].finished == tile_queue->queues[index].submitted)
        return false;
    const QueuedOperation *queued = first_unfinished(tile_queue, index);
    for (Queue other = 0; other < QUEUE_COUNT; other++)
        if (tile_queue->queues[other].finished < queued->after[other])
            return false;
    return queued->bands_left > 0;
}

// The ready queue with the best priority, and then the oldest operation; or QUEUE_COUNT.
static Queue most_urgent_queue(TileQueue *tile_queue, int priority) {
    Queue best = QUEUE_COUNT;
    for (Queue queue = 0; queue < QUEUE_COUNT && queue_priority(queue) <= priority; queue++) {
        if (!has_ready_tile(tile_queue, queue))
            continue;
        if (best == QUEUE_COUNT || first_unfinished(tile_queue, queue)->serial <
                                       first_unfinished(tile_queue, best)->serial)
            best = queue;
        priority = queue_priority(queue);
    }
    return best;
}

// The first choice is the thread's last band, which is still in its cache. The second is the band
// of its own number, which it may have packed for an earlier gemm. The third has the most left.
static int choose_band(const QueuedOperation *queued, const ThreadTile *last) {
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

static void cut_tile(QueuedOperation *queued, bool brief, ThreadTile *tile) {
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

static void count_tiles_held(TileQueue *tile_queue, int change) {
    const double now = clock_seconds();
    tile_queue->clocks.vacant += (now - tile_queue->clocks_read) *
                                 (1 - (double)tile_queue->tiles_held / tile_queue->threads);
    tile_queue->clocks_read = now;
    tile_queue->tiles_held += change;
}

CpuClocks tile_queue_clocks(TileQueue *tile_queue) {
    pthread_mutex_lock(&tile_queue->lock);
    count_tiles_held(tile_queue, 0);
    const CpuClocks clocks = tile_queue->clocks;
    pthread_mutex_unlock(&tile_queue->lock);
    return clocks;
}

bool tile_queue_take(TileQueue *tile_queue, int priority, bool brief, ThreadTile *tile) {
    pthread_mutex_lock(&tile_queue->lock);
    const Queue queue = most_urgent_queue(tile_queue, priority);
    if (queue != QUEUE_COUNT) {
        tile->queue = queue;
        cut_tile(first_unfinished(tile_queue, queue), brief, tile);
        count_tiles_held(tile_queue, 1);
    }
    pthread_mutex_unlock(&tile_queue->lock);
    return queue != QUEUE_COUNT;
}

void tile_queue_finish(TileQueue *tile_queue, const ThreadTile *tile, Timing timing,
                       double core_seconds) {
    pthread_mutex_lock(&tile_queue->lock);
    count_tiles_held(tile_queue, -1);
    if (core_seconds >= 0) {
        tile_queue->clocks.watched += timing.busy / tile_queue->threads;
        tile_queue->clocks.preempted += (timing.busy - core_seconds) / tile_queue->threads;
    }
    QueuedOperation *queued = first_unfinished(tile_queue, tile->queue);
    if (queued->timing.begin == 0 || timing.begin < queued->timing.begin)
        queued->timing.begin = timing.begin;
    queued->timing.end = timing.end;
    queued->timing.busy += timing.busy / tile_queue->threads;
    if (--queued->running == 0 && queued->bands_left == 0) {
        tile_queue->queues[tile->queue].finished++;
        wake_waiters(tile_queue);
    }
    pthread_mutex_unlock(&tile_queue->lock);
}
