// Finds the ranks and devices that may have caused the wrong checksums. An error stays within its
// process column, so each column searches alone. There it moves with swapped rows, and once its row
// becomes a pivot row it spreads to all the rows below.
#include "state.h"

// Both are multiples of the tolerance. Rounding errors stay under the first. An error grows by less
// than the second as it spreads, so if some row exceeds that, the first wrong row is noticeable.
static const double NOTICEABLE = 0.5, UNMISTAKABLE = 1000;

// Marks each process row that has held the row since the last check.
static void trace_row(const Abft *self, int64_t row, int64_t column, bool *held) {
    const Layout *layout = self->problem->layout;
    const int64_t *pivots = self->abft_log.pivots;
    held[axis_owner(&layout->rows, row)] = true;
    // A step's swaps are made at once, so only where the row was between steps counts.
    for (int64_t k = smaller(column - 1, row); k >= self->checked; k--) {
        row = row == k ? pivots[k] : row == pivots[k] ? k : row;
        if (k % layout->nb == 0 || k == self->checked)
            held[axis_owner(&layout->rows, row)] = true;
    }
}

typedef struct {
    double worst, noticed; // of the process column: the largest excess, and how many rows have some
    int64_t first;         // of those rows
} Evidence;

static Evidence gather_evidence(const Abft *self) {
    const Layout *layout = self->problem->layout;
    const Group ranks = self->grid->column;
    Evidence evidence = {.first = layout->n};
    for (int64_t i = self->rows.end - 1; i >= self->rows.first; i--)
        if (self->excesses[i] > NOTICEABLE) {
            evidence.worst = fmax(evidence.worst, self->excesses[i]);
            evidence.noticed++;
            evidence.first = axis_global(&layout->rows, i);
        }
    return (Evidence){group_reduce_one(ranks, REDUCE_MAX, evidence.worst),
                      group_reduce_one(ranks, REDUCE_SUM, evidence.noticed),
                      (int64_t)group_reduce_one(ranks, REDUCE_MIN, (double)evidence.first)};
}

// Whether this rank has held the row in which the fault began. If the first wrong row is in U, the
// error spread from it. Otherwise the suspects are the ranks that have held every wrong row.
static bool held_the_origin(const Abft *self, int64_t column, Evidence evidence) {
    enum { MOST_TRACED = 64 };
    const Axis *rows = &self->problem->layout->rows;
    double *counts = new_array(rows->owners + 1, sizeof *counts), *traced = counts + rows->owners;
    bool *held = new_array(rows->owners, sizeof *held);
    for (int64_t i = self->rows.first; i < self->rows.end && *traced < MOST_TRACED; i++) {
        const int64_t row = axis_global(rows, i);
        if (evidence.first < column ? row != evidence.first : self->excesses[i] <= 1)
            continue;
        memset(held, 0, rows->owners * sizeof *held);
        trace_row(self, row, column, held);
        for (int owner = 0; owner < rows->owners; owner++)
            counts[owner] += held[owner];
        ++*traced;
    }
    group_reduce(self->grid->column, REDUCE_SUM, counts, rows->owners + 1);
    bool one_held_all = false;
    for (int owner = 0; owner < rows->owners; owner++)
        one_held_all |= counts[owner] == *traced;
    const bool mine = one_held_all ? counts[rows->me] == *traced : counts[rows->me] > 0;
    free(counts);
    free(held);
    return mine;
}

// The devices that store the failing bands, or have worked on them since the last check.
static unsigned devices_of(const Abft *self, const double *fails) {
    const Storage *storage = self->problem->storage;
    const Layout *layout = self->problem->layout;
    unsigned devices = 0;
    for (int band = 0; band <= ABFT_BANDS; band++) {
        const Range columns =
            band < ABFT_BANDS ? band_columns(layout, band) : storage->abft.columns;
        for (int64_t j = columns.first; fails[band] > 0 && j < columns.end; j += layout->nb)
            devices |= 1U << storage_home(storage, j) |
                       (band < ABFT_BANDS ? self->abft_log.workers[j / layout->nb] : 0);
    }
    return devices ? devices : 1U << storage_home(storage, storage->abft.columns.first);
}

unsigned find_suspect_devices(const Abft *self, int64_t column) {
    const Evidence evidence = gather_evidence(self);
    if (evidence.worst <= 1)
        return 0;
    double fails[ABFT_BANDS + 1] = {0};
    for (int64_t i = self->rows.first; i < self->rows.end; i++)
        for (int band = 0; band <= ABFT_BANDS; band++)
            fails[band] += self->bands[i] >> band & 1;
    group_reduce(self->grid->column, REDUCE_SUM, fails, COUNT_OF(fails));
    const bool is_traceable = evidence.noticed == 1 || evidence.worst > UNMISTAKABLE;
    return !is_traceable || held_the_origin(self, column, evidence) ? devices_of(self, fails) : 0;
}
