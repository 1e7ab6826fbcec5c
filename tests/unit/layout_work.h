// The update's time by the layout's own count of work.
// Each step takes as long as its slowest rank. Panels and messages cost nothing.
#pragma once

#include "solver/balance/placement.h"

typedef struct {
    double flops, seconds;
    double least_seconds; // at the summed rates of all the ranks, in the grid or not
} UpdateTime;

// For each step, the rows that each process row updates and then the columns of each process
// column. The caller frees it.
static inline double *count_extents(const PlacementTask *task, const Placement *placement) {
    const int p = placement->p, q = placement->q;
    double *extents = new_array(divide_up(task->n, task->nb) * (p + q), sizeof *extents);
    for (int i = 0; i < larger(p, q); i++) {
        GridPosition at;
        placement_find(placement, placement->rank_at[i % p * q + i % q], &at);
        Layout layout = layout_create(task->n, task->nb, at, method_for(FP64));
        for (int64_t k = 0; k < layout.steps; k++) {
            const Step step = layout_step(&layout, k);
            extents[k * (p + q) + at.row] = (double)range_size(step.below);
            extents[k * (p + q) + p + at.column] = (double)range_size(step.trailing);
        }
        layout_destroy(&layout);
    }
    return extents;
}

static inline UpdateTime update_time(const PlacementTask *task, const Placement *placement) {
    const int p = placement->p, q = placement->q;
    double *extents = count_extents(task, placement);
    UpdateTime update = {0};
    for (int64_t k = 0; k < divide_up(task->n, task->nb); k++) {
        const double *rows = extents + k * (p + q), *columns = rows + p;
        double flops = 0, slowest = 0;
        for (int row = 0; row < p; row++)
            for (int column = 0; column < q; column++) {
                const double work = 2 * rows[row] * columns[column] * (double)task->nb;
                const double rate = task->capacities[placement->rank_at[row * q + column]].rate;
                flops += work;
                if (work > slowest * rate)
                    slowest = work / rate;
            }
        update.flops += flops;
        update.seconds += slowest;
    }
    free(extents);
    double summed_rate = 0;
    for (int rank = 0; rank < task->ranks; rank++)
        summed_rate += task->capacities[rank].rate;
    update.least_seconds = update.flops / summed_rate;
    return update;
}
