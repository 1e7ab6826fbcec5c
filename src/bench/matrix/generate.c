// Fills the matrix where it is stored.
#include "hetlin/generator.h"
#include "row_sums.h"

static void fill_tables(const Layout *layout, View row_states, View column_jumps) {
    for (int64_t i = 0; i < row_states.columns; i++)
        *(uint64_t *)view_address(row_states, 0, i) =
            generator_state(1 + axis_global(&layout->rows, i));
    for (int64_t j = 0; j < axis_size(&layout->columns); j++) {
        const Jump jump = generator_jump(axis_global(&layout->columns, j) * layout->n);
        *(uint64_t *)view_address(column_jumps, 0, j) = jump.multiplier;
        *(uint64_t *)view_address(column_jumps, 1, j) = jump.increment;
    }
}

// HPL-MxP's: in FP64 for refinement, and in the matrix, which it reaches by way of y.
static void generate_diagonal(const Problem *problem, const Grid *grid) {
    const Storage *storage = problem->storage;
    const RowSums sums = sum_rows(problem, grid, storage_solution(storage));
    for (int64_t i = 0; i < storage->refinement.diagonal.rows; i++) {
        *view_at(storage->refinement.diagonal, i, 0) = sums.magnitudes[i] / 2;
        view_set(storage->y.at[HOST], i, 0, sums.magnitudes[i] / 2);
    }
    free(sums.residuals);
    Sequence sequence = sequence_begin(problem->scheduler, QUEUE_MULTIPLY, PHASE_SETUP);
    for (int64_t k = 0; k < problem->layout->steps; k++) {
        const Step step = layout_step(problem->layout, k);
        if (!has_diagonal_block(&step))
            continue;
        const Place home = storage_home(storage, step.panel.first);
        const View by_rows =
            view_packed(view_transposed(storage->y.at[HOST]), storage->refinement.diagonal.rows, 1);
        enqueue(&sequence,
                op_copy(view_diagonal(storage_block(storage, home, step.top, step.panel)),
                        view_rows(by_rows, step.top)));
    }
    sequence_finish(&sequence);
}

void generate_tables(const Problem *problem) {
    const Mirror states = problem->storage->row_states, jumps = problem->storage->column_jumps;
    fill_tables(problem->layout, states.at[HOST], jumps.at[HOST]);
    if (!problem->devices.gpu)
        return;
    Sequence sequence = sequence_begin(problem->scheduler, QUEUE_MULTIPLY, PHASE_SETUP);
    enqueue(&sequence, op_copy(states.at[GPU], states.at[HOST]));
    enqueue(&sequence, op_copy(jumps.at[GPU], jumps.at[HOST]));
    sequence_finish(&sequence);
}

void generate_matrix(const Problem *problem, const Grid *grid) {
    const Storage *storage = problem->storage;
    generate_tables(problem);
    for (Place place = 0; place < (problem->devices.gpu ? PLACE_COUNT : 1); place++) {
        Sequence sequence = sequence_begin(problem->scheduler, QUEUE_MULTIPLY, PHASE_SETUP);
        enqueue(&sequence,
                op_generate(storage->matrix.at[place], storage->row_states.at[place],
                            view_columns(storage->column_jumps.at[place], storage->stored[place])));
    }
    scheduler_drain(problem->scheduler);
    if (is_mixed(storage->precision))
        generate_diagonal(problem, grid);
}
