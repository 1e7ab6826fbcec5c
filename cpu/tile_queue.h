// The queues of the CPU device, from which any thread takes the next ready tile. There is no
// barrier: a thread idles only when no queue has a tile whose inputs are done.
#pragma once

#include "hetlin/cpu.h"
#include "kernels.h"

typedef struct Board Board;

typedef struct {
    Operation operation;
    Queue queue;
    uint64_t serial; // of the whole operation, from 1
    int band;
    int thread; // that takes it
} Tile;

Board *board_create(int threads);
void board_destroy(Board *board);

// As in Device, for the main thread.
void board_submit(Board *board, Queue index, const Operation *operation, Tiling tiling);
void board_order(Board *board, Queue queue, Queue other, int position);
bool board_collect(Board *board, Queue index, Timing *timing);

// Replaces the thread's last tile with the most urgent ready one of at least this priority,
// staying in the same band if it can.
bool board_take(Board *board, int priority, bool brief, Tile *tile);
// `core_seconds` is the thread's time on its core, or negative if that was not measured.
void board_give_back(Board *board, const Tile *tile, Timing timing, double core_seconds);
CpuClocks board_clocks(Board *board);

// Grows whenever there may be something new to do.
uint64_t board_version(Board *board);
void board_wake_all(Board *board);
void board_sleep(Board *board, uint64_t version);
