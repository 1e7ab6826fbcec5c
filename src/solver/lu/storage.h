// A rank's part of the matrix and every buffer of a solve, all allocated before the timer starts.
#pragma once

#include "runtime/scheduler/scheduler.h"

// One buffer on the host and its twin on the GPU. Either may be empty.
typedef struct {
    View at[PLACE_COUNT];
} Mirror;

enum {
    PANEL_SLOTS = 2, // the panel being applied, and the next
    STAGE_SLOTS = 3, // a borrowed tile arriving, one being multiplied and one leaving
    SWAP_LISTS = 6,  // index lists in a swap plan
    ABFT_BANDS = 7,
    ABFT_COLUMNS = ABFT_BANDS + 1,
    MAX_BUFFERS = 80,
};

// Room on the GPU for the inverted diagonal blocks of one triangle, one under another.
typedef struct {
    View blocks;
    View narrow; // the same again, if the precision is a narrow one
} Inverses;

typedef struct {
    int64_t rows, columns, nb; // local
    Format precision;
    Scales scales;
    int p;
    bool guarded; // the last ABFT_COLUMNS of the columns are checksums
    int threads;
    int64_t gpu_budget;            // bytes, or 0 without a GPU
    int64_t getrf_workspace_bytes; // bytes, or 0 if cuSOLVER is not used
    double host_part; // of the columns, at least: they stay on the host even if they would fit
} StorageShape;

typedef struct {
    Format precision;
    Range stored[PLACE_COUNT];  // the local columns that live in each place
    Mirror matrix;              // by rows
    Mirror u;                   // the block row of U, under all local columns
    Mirror gathered, displaced; // rows on their way through the process column
    Mirror panels[PANEL_SLOTS], pivots[PANEL_SLOTS], swap_lists[PANEL_SLOTS];
    Mirror leaf_lists, leaf_rows, workspace; // for factoring a panel
    View corner, hand_over;
    Mirror stages[STAGE_SLOTS];
    // For solves by inverted blocks: of L11, and without pivoting of U11 too. Unless the precision
    // is a narrow one, a block's right-hand sides are copied to `u_copy` or `l_copy`.
    Inverses l11_inverses[PANEL_SLOTS], u11_inverses;
    View u_copy, l_copy;
    Mirror x, y; // for triangular solves
    View partial;
    Mirror row_states, column_jumps;

    Mirror narrow_panels[PANEL_SLOTS], narrow_u; // the operands, if the precision is a narrow one
    // For refinement, in FP64. Each device's part of a product ends in its column of `sums`.
    Mirror solution;
    View diagonal, sums, gpu_sums; // by local rows

    // For the guard.
    Range guard; // the local columns of checksums, or none at the end
    Mirror weights, starts, lanes;
    View checksums;

    int64_t bytes[PLACE_COUNT];
    int buffer_count;
    struct {
        size_t offset; // of its View in this struct
        int64_t bytes;
        bool pinned;
    } buffers[MAX_BUFFERS];
} Storage;

// Sizes everything and allocates nothing. The GPU gets as many of the rightmost columns as fit its
// budget; if even its buffers do not, bytes[GPU] exceeds the budget.
void storage_plan(Storage *storage, const StorageShape *shape);
bool storage_allocate(Storage *storage, Devices devices, Error *why);
// Also after a failed allocation.
void storage_release(Storage *storage, Devices devices);

// x in FP64, under this rank's columns.
static inline const double *storage_solution(const Storage *storage) {
    return (is_mixed(storage->precision) ? storage->solution : storage->x).at[HOST].data;
}

static inline Place storage_home(const Storage *storage, int64_t column) {
    return column < storage->stored[HOST].end ? HOST : GPU;
}

// Local columns, all stored in one place, as indices into that place's part of the matrix.
static inline Range storage_columns(const Storage *storage, Place place, Range columns) {
    return range_from(columns.first - storage->stored[place].first, range_size(columns));
}

static inline View storage_block(const Storage *storage, Place place, Range rows, Range columns) {
    return view_block(storage->matrix.at[place], rows, storage_columns(storage, place, columns));
}
