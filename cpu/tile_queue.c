#include "tile_queue.h"
#include "hetlin/relax.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

typedef struct {
    Operation operation;
    uint64_t serial;
    uint64_t after[QUEUE_COUNT]; // how many tasks of each queue must have finished
    Tiling tiling;
    int bands, open_bands, running;
    int64_t next_column[MAX_BANDS];
    Timing timing;
} Task;

typedef struct {
    uint64_t submitted, collected;
    atomic_uint_least64_t finished;
    uint64_t next_after[QUEUE_COUNT];
    Task tasks[QUEUE_DEPTH];
} TaskQueue;

struct TileQueue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_uint_least64_t version;
    int threads, tiles_held;
    CpuClocks clocks;
    double clocks_read;
    uint64_t serial;
    TaskQueue queues[QUEUE_COUNT];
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

static void announce(TileQueue *tile_queue) {
    tile_queue->version++;
    pthread_cond_broadcast(&tile_queue->changed);
}

void tile_queue_wake_all(TileQueue *tile_queue) {
    pthread_mutex_lock(&tile_queue->lock);
    announce(tile_queue);
    pthread_mutex_unlock(&tile_queue->lock);
}

uint64_t tile_queue_version(TileQueue *tile_queue) {
    return tile_queue->version;
}

void tile_queue_sleep(TileQueue *tile_queue, uint64_t version) {
    // Most gaps are far shorter than waking a sleeping core takes.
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
    TaskQueue *queue = &tile_queue->queues[index];
    Task *task = &queue->tasks[queue->submitted % QUEUE_DEPTH];
    task->operation = *operation;
    task->serial = ++tile_queue->serial;
    memcpy(task->after, queue->next_after, sizeof task->after);
    task->tiling = tiling;
    task->bands = task->open_bands = (int)divide_up(task->tiling.rows, task->tiling.band_rows);
    memset(task->next_column, 0, task->bands * sizeof *task->next_column);
    task->timing = (Timing){0};

    pthread_mutex_lock(&tile_queue->lock);
    queue->submitted++;
    announce(tile_queue);
    pthread_mutex_unlock(&tile_queue->lock);
}

bool tile_queue_collect(TileQueue *tile_queue, Queue index, Timing *timing) {
    TaskQueue *queue = &tile_queue->queues[index];
    if (queue->collected == queue->finished)
        return false;
    *timing = queue->tasks[queue->collected++ % QUEUE_DEPTH].timing;
    return true;
}

static Task *first_task(TileQueue *tile_queue, Queue index) {
    return &tile_queue->queues[index].tasks[tile_queue->queues[index].finished % QUEUE_DEPTH];
}

static bool has_ready_tile(TileQueue *tile_queue, Queue index) {
    if (tile_queue->queues[index].finished == tile_queue->queues[index].submitted)
        return false;
    const Task *task = first_task(tile_queue, index);
    for (Queue other = 0; other < QUEUE_COUNT; other++)
        if (tile_queue->queues[other].finished < task->after[other])
            return false;
    return task->open_bands > 0;
}

// By priority, then by age. QUEUE_COUNT if there is none.
static Queue most_urgent_queue(TileQueue *tile_queue, int priority) {
    Queue best = QUEUE_COUNT;
    for (Queue queue = 0; queue < QUEUE_COUNT && queue_priority(queue) <= priority; queue++) {
        if (!has_ready_tile(tile_queue, queue))
            continue;
        if (best == QUEUE_COUNT ||
            first_task(tile_queue, queue)->serial < first_task(tile_queue, best)->serial)
            best = queue;
        priority = queue_priority(queue);
    }
    return best;
}

// A thread's last band is still in its cache. Failing that, its own, which it may have packed for
// an earlier multiply; and failing that, the band with the most left.
static int choose_band(const Task *task, const Tile *last) {
    if (last->serial == task->serial && task->next_column[last->band] < task->tiling.columns)
        return last->band;
    int best = last->thread % task->bands;
    if (task->next_column[best] == 0)
        return best;
    for (int band = 0; band < task->bands; band++)
        if (task->next_column[band] < task->next_column[best])
            best = band;
    return best;
}

static void cut_tile(Task *task, bool brief, Tile *tile) {
    const Tiling *tiling = &task->tiling;
    const int band = choose_band(task, tile);
    const int64_t width = brief ? tiling->brief_tile_columns : tiling->tile_columns;
    const Range rows = range_piece(band * tiling->band_rows, tiling->band_rows, tiling->rows);
    const Range columns = range_piece(task->next_column[band], width, tiling->columns);
    task->next_column[band] = columns.end;
    task->open_bands -= columns.end == tiling->columns;
    task->running++;
    tile->operation = operation_tile(&task->operation, rows, columns);
    tile->serial = task->serial;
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

bool tile_queue_take(TileQueue *tile_queue, int priority, bool brief, Tile *tile) {
    pthread_mutex_lock(&tile_queue->lock);
    const Queue queue = most_urgent_queue(tile_queue, priority);
    if (queue != QUEUE_COUNT) {
        tile->queue = queue;
        cut_tile(first_task(tile_queue, queue), brief, tile);
        count_tiles_held(tile_queue, 1);
    }
    pthread_mutex_unlock(&tile_queue->lock);
    return queue != QUEUE_COUNT;
}

void tile_queue_give_back(TileQueue *tile_queue, const Tile *tile, Timing timing,
                          double core_seconds) {
    pthread_mutex_lock(&tile_queue->lock);
    count_tiles_held(tile_queue, -1);
    if (core_seconds >= 0) {
        tile_queue->clocks.watched += timing.busy / tile_queue->threads;
        tile_queue->clocks.preempted += (timing.busy - core_seconds) / tile_queue->threads;
    }
    Task *task = first_task(tile_queue, tile->queue);
    if (task->timing.begin == 0 || timing.begin < task->timing.begin)
        task->timing.begin = timing.begin;
    task->timing.end = timing.end;
    task->timing.busy += timing.busy / tile_queue->threads;
    if (--task->running == 0 && task->open_bands == 0) {
        tile_queue->queues[tile->queue].finished++;
        announce(tile_queue);
    }
    pthread_mutex_unlock(&tile_queue->lock);
}
