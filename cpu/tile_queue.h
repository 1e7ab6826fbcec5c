// The queues of the CPU device, from which any thread takes the next ready tile. There is no
// barrier: a thread idles only when no queue has a tile whose inputs are done.
#pragma once

#include "tiles.h"

typedef struct TileQueue TileQueue;

typedef struct {
    Operation operation;
    Queue queue;
    uint64_t serial; // of the whole operation, from 1
    int band;
    int thread; // that takes it
} Tile;

TileQueue *tile_queue_create(int threads);
void tile_queue_destroy(TileQueue *tile_queue);

// As in Device, for the main thread.
void tile_queue_submit(TileQueue *tile_queue, Queue index, const Operation *operation,
                       Tiling tiling);
void tile_queue_order(TileQueue *tile_queue, Queue queue, Queue other, int position);
bool tile_queue_collect(TileQueue *tile_queue, Queue index, Timing *timing);

// Replaces the thread's last tile with the most urgent ready one of at least this priority,
// staying in the same band if it can.
bool tile_queue_take(TileQueue *tile_queue, int priority, bool brief, Tile *tile);
// `core_seconds` is the thread's time on its core, or negative if that was not measured.
void tile_queue_give_back(TileQueue *tile_queue, const Tile *tile, Timing timing,
                          double core_seconds);
CpuClocks tile_queue_clocks(TileQueue *tile_queue);

// Grows whenever there may be something new to do.
uint64_t tile_queue_version(TileQueue *tile_queue);
void tile_queue_wake_all(TileQueue *tile_queue);
void tile_queue_sleep(TileQueue *tile_queue, uint64_t version);
