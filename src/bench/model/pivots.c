// Seeded pivots, for a dry run that has no matrix.
#include "hetlin/generator.h"
#include "world.h"

double draw_uniform(Rank *rank) {
    const Jump next = generator_jump(1);
    rank->random = rank->random * next.multiplier + next.increment;
    return (double)(rank->random >> 11) * 0x1p-53;
}

int64_t draw_pivot(Rank *rank, View panel, int64_t column) {
    return column + (int64_t)(draw_uniform(rank) * (double)(panel.rows - column));
}

void invent_pivots(Rank *rank, const Operation *factor) {
    for (int64_t j = 0; j < factor->target_rows.columns; j++)
        ((int64_t *)factor->target_rows.data)[j] = draw_pivot(rank, factor->target, j) + 1;
}
