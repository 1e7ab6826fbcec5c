// The queues of the CPU device, from which any thread takes the next ready tile. There is no
// barrier: a thread idles only when no queue has a tile whose inputs are done.
#pragma once

#include "tiles.h"

typedef struct TileQueue TileQueue;

// The tile that one thread is running, or ran last.
typedef struct {
    Operation operation;
    Queue queue;
    uint64_t serial; // of the whole operation, counted from 1 in the order of submission
    int band;
    int thread;
} ThreadTile;

TileQueue *tile_queue_create(int threads);
void tile_queue_destroy(TileQueue *self);

// These implement Device's `submit`, `order` and `collect`. Only the main thread calls them.
void tile_queue_submit(TileQueue *self, Queue index, const Operation *operation, Tiling tiling);
void tile_queue_order(TileQueue *self, Queue queue, Queue other, int position);
bool tile_queue_collect(TileQueue *self, Queue index, Timing *timing);

// Replaces `tile`, the thread's last, with the most urgent ready one, in the same band if it can.
// Returns false if no queue with a priority number up to `priority` has one.
bool tile_queue_take(TileQueue *self, int priority, bool brief, ThreadTile *tile);
// Reports that a tile has run. `core_seconds` is the thread's CPU time in it, or negative if that
// was not measured.
void tile_queue_finish(TileQueue *self, const ThreadTile *tile, Timing timing, double core_seconds);
CpuClocks tile_queue_clocks(TileQueue *self);

// A counter that grows whenever there may be new work. A thread reads it, looks for a tile, and
// if it finds none waits for the counter to change. tile_queue_wake_all changes it.
uint64_t tile_queue_version(TileQueue *self);
void tile_queue_wait(TileQueue *self, uint64_t version);
void tile_queue_wake_all(TileQueue *self);
