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

struct Board {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_uint_least64_t version;
    int threads, tiles_held;
    CpuClocks clocks;
    double clocks_read;
    uint64_t serial;
    TaskQueue queues[QUEUE_COUNT];
};

Board *board_create(int threads) {
    Board *board = new_array(1, sizeof *board);
    pthread_mutex_init(&board->lock, NULL);
    pthread_cond_init(&board->changed, NULL);
    board->threads = threads;
    board->clocks_read = clock_seconds();
    return board;
}

void board_destroy(Board *board) {
    pthread_cond_destroy(&board->changed);
    pthread_mutex_destroy(&board->lock);
    free(board);
}

static void announce(Board *board) {
    board->version++;
    pthread_cond_broadcast(&board->changed);
}

void board_wake_all(Board *board) {
    pthread_mutex_lock(&board->lock);
    announce(board);
    pthread_mutex_unlock(&board->lock);
}

uint64_t board_version(Board *board) {
    return board->version;
}

void board_sleep(Board *board, uint64_t version) {
    // Most gaps are far shorter than waking a sleeping core takes.
    const double sleep_after = clock_seconds() + 0.002;
    for (int64_t times = 0; board->version == version && clock_seconds() < sleep_after; times++)
        relax(times);
    if (board->version != version)
        return;
    pthread_mutex_lock(&board->lock);
    while (board->version == version)
        pthread_cond_wait(&board->changed, &board->lock);
    pthread_mutex_unlock(&board->lock);
}

void board_order(Board *board, Queue queue, Queue other, int position) {
    board->queues[queue].next_after[other] = board->queues[other].collected + position + 1;
}

void board_submit(Board *board, Queue index, const Operation *operation, Tiling tiling) {
    TaskQueue *queue = &board->queues[index];
    Task *task = &queue->tasks[queue->submitted % QUEUE_DEPTH];
    task->operation = *operation;
    task->serial = ++board->serial;
    memcpy(task->after, queue->next_after, sizeof task->after);
    task->tiling = tiling;
    task->bands = task->open_bands = (int)divide_up(task->tiling.rows, task->tiling.band_rows);
    memset(task->next_column, 0, task->bands * sizeof *task->next_column);
    task->timing = (Timing){0};

    pthread_mutex_lock(&board->lock);
    queue->submitted++;
    announce(board);
    pthread_mutex_unlock(&board->lock);
}

bool board_collect(Board *board, Queue index, Timing *timing) {
    TaskQueue *queue = &board->queues[index];
    if (queue->collected == queue->finished)
        return false;
    *timing = queue->tasks[queue->collected++ % QUEUE_DEPTH].timing;
    return true;
}

static Task *first_task(Board *board, Queue index) {
    return &board->queues[index].tasks[board->queues[index].finished % QUEUE_DEPTH];
}

static bool has_ready_tile(Board *board, Queue index) {
    if (board->queues[index].finished == board->queues[index].submitted)
        return false;
    const Task *task = first_task(board, index);
    for (Queue other = 0; other < QUEUE_COUNT; other++)
        if (board->queues[other].finished < task->after[other])
            return false;
    return task->open_bands > 0;
}

// By priority, then by age. QUEUE_COUNT if there is none.
static Queue most_urgent_queue(Board *board, int priority) {
    Queue best = QUEUE_COUNT;
    for (Queue queue = 0; queue < QUEUE_COUNT && queue_priority(queue) <= priority; queue++) {
        if (!has_ready_tile(board, queue))
            continue;
        if (best == QUEUE_COUNT ||
            first_task(board, queue)->serial < first_task(board, best)->serial)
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

static void count_tiles_held(Board *board, int change) {
    const double now = clock_seconds();
    board->clocks.vacant +=
        (now - board->clocks_read) * (1 - (double)board->tiles_held / board->threads);
    board->clocks_read = now;
    board->tiles_held += change;
}

CpuClocks board_clocks(Board *board) {
    pthread_mutex_lock(&board->lock);
    count_tiles_held(board, 0);
    const CpuClocks clocks = board->clocks;
    pthread_mutex_unlock(&board->lock);
    return clocks;
}

bool board_take(Board *board, int priority, bool brief, Tile *tile) {
    pthread_mutex_lock(&board->lock);
    const Queue queue = most_urgent_queue(board, priority);
    if (queue != QUEUE_COUNT) {
        tile->queue = queue;
        cut_tile(first_task(board, queue), brief, tile);
        count_tiles_held(board, 1);
    }
    pthread_mutex_unlock(&board->lock);
    return queue != QUEUE_COUNT;
}

void board_give_back(Board *board, const Tile *tile, Timing timing, double core_seconds) {
    pthread_mutex_lock(&board->lock);
    count_tiles_held(board, -1);
    if (core_seconds >= 0) {
        board->clocks.watched += timing.busy / board->threads;
        board->clocks.preempted += (timing.busy - core_seconds) / board->threads;
    }
    Task *task = first_task(board, tile->queue);
    if (task->timing.begin == 0 || timing.begin < task->timing.begin)
        task->timing.begin = timing.begin;
    task->timing.end = timing.end;
    task->timing.busy += timing.busy / board->threads;
    if (--task->running == 0 && task->open_bands == 0) {
        board->queues[tile->queue].finished++;
        announce(board);
    }
    pthread_mutex_unlock(&board->lock);
}
