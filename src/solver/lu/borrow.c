// A multiply on the device that does not store its target: tiles stream in, are multiplied and
// stream back, all three at once.
#include "solver.h"

#include <math.h>

// Square tiles are best for the multiply. Even a small target is cut, to keep the pipeline full.
// Cuts lie at multiples of `unit`, where there is room for that.
static void choose_tile(View target, int64_t capacity, int64_t unit, int64_t *rows,
                        int64_t *columns) {
    const int64_t wanted = larger(target.rows * target.columns / (STAGE_SLOTS + 1), 1 << 18);
    const int64_t elements = smaller(capacity, wanted);
    const int64_t side = larger((int64_t)sqrt((double)elements), elements / target.rows);
    unit = capacity >= 4 * unit * unit ? unit : 1;
    *columns = round_up(divide_up(target.columns, divide_up(target.columns, side)), unit);
    *columns = smaller(*columns, capacity / unit * unit);
    const int64_t tallest = larger(elements / *columns, 1);
    *rows = round_up(divide_up(target.rows, divide_up(target.rows, tallest)), unit);
    if (*rows * *columns > capacity)
        *rows = tallest >= unit ? tallest / unit * unit : tallest;
}

void gemm_borrowed(Solver *solver, Sequence *sequence, const Operation *multiply) {
    const View target = multiply->target;
    const Place borrower = multiply->left.place;
    const Mirror *stages = solver->storage->stages;
    int64_t tile_rows, tile_columns;
    choose_tile(target, stages[0].at[borrower].columns, column_unit(solver), &tile_rows,
                &tile_columns);

    const Sequence operands = sequence_fork(sequence, QUEUE_FETCH, PHASE_BORROW);
    for (int64_t j = 0; j < target.columns; j += tile_columns)
        for (int64_t i = 0; i < target.rows; i += tile_rows) {
            const Range rows = {i, smaller(i + tile_rows, target.rows)};
            const Range columns = {j, smaller(j + tile_columns, target.columns)};
            const View at_home = view_block(target, rows, columns);
            const int64_t slot = solver->tiles_borrowed[borrower]++ % STAGE_SLOTS;
            const View staged =
                view_columns(view_packed(stages[slot].at[borrower], at_home.rows, tile_columns),
                             range_from(0, at_home.columns));

            Sequence tile = operands;
            sequence_wait_for(&tile, solver->stage_free[borrower][slot]);
            enqueue(&tile, op_copy(staged, at_home));
            tile = sequence_fork(&tile, QUEUE_BORROWED, PHASE_MULTIPLY);
            Operation update = gemm_block(*multiply, rows, columns);
            update.target = staged;
            enqueue_gemm(&tile, update);
            tile = sequence_fork(&tile, QUEUE_RETURN, PHASE_BORROW);
            enqueue(&tile, op_copy(at_home, staged));
            solver->stage_free[borrower][slot] = sequence->reached = tile.reached;
        }
}
