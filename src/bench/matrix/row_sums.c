#include "row_sums.h"

#include "hetlin/generator.h"
#include "hetlin/vectors.h"

// Rows at a time. Each keeps its own sums, so the loop over them vectorises.
enum { BAND = 128 };

typedef struct {
    const Storage *storage;
    const double *x;
    int64_t rows, columns; // local, without b
    bool has_b;
    RowSums sums;
} Summing;

FOR_EACH_VECTOR_WIDTH static void sum_band(void *context, int64_t band) {
    const Summing *self = context;
    const View jumps = self->storage->column_jumps.at[HOST];
    const uint64_t *multipliers = view_address(jumps, 0, 0),
                   *increments = view_address(jumps, 1, 0);
    const double *x = self->x;
    const int64_t first = band * BAND, count = smaller(BAND, self->rows - first);
    const uint64_t *states = view_address(self->storage->row_states.at[HOST], 0, first);
    double products[BAND] = {0}, magnitudes[BAND] = {0};
    for (int64_t j = 0; j < self->columns; j++)
        for (int64_t i = 0; i < count; i++) {
            const double entry = generator_entry(states[i], multipliers[j], increments[j]);
            products[i] += entry * x[j];
            magnitudes[i] += fabs(entry);
        }
    for (int64_t i = 0; i < count; i++) {
        const int64_t j = self->columns;
        const double b =
            self->has_b ? generator_entry(states[i], multipliers[j], increments[j]) : 0;
        self->sums.residuals[first + i] = products[i] - b;
        self->sums.magnitudes[first + i] = magnitudes[i];
        self->sums.b[first + i] = b;
    }
}

// From sums over HPL's matrix to sums over HPL-MxP's. Only a diagonal entry's owner has both its
// row and its x, so the others add nothing.
static void replace_diagonal(const Summing *self, const Layout *layout, Group row) {
    const RowSums *sums = &self->sums;
    double *changes = new_array(2 * self->rows, sizeof *changes);
    for (int64_t k = 0; k < layout->steps; k++) {
        const Step step = layout_step(layout, k);
        for (int64_t i = 0; has_diagonal_block(&step) && i < step.width; i++) {
            const int64_t local = step.top.first + i;
            const uint64_t state = generator_state(1 + (step.first + i) * (layout->n + 1));
            const double generated = generator_entry(state, 1, 0);
            const double others = sums->magnitudes[local] - fabs(generated);
            changes[local] = (others - generated) * self->x[step.panel.first + i];
            changes[self->rows + local] = others;
        }
    }
    group_reduce(row, REDUCE_SUM, changes, 2 * self->rows);
    for (int64_t i = 0; i < self->rows; i++) {
        sums->residuals[i] += changes[i];
        sums->magnitudes[i] = 2 * changes[self->rows + i];
    }
    free(changes);
}

RowSums sum_rows(const Problem *problem, const Grid *grid, const double *x) {
    const Layout *layout = problem->layout;
    const int64_t rows = axis_size(&layout->rows),
                  columns = axis_local(&layout->columns, layout->n);
    double *all = new_array(3 * rows, sizeof *all);
    Summing self = {.storage = problem->storage,
                    .x = x,
                    .rows = rows,
                    .columns = columns,
                    .has_b = axis_size(&layout->columns) > columns,
                    .sums = {all, all + rows, all + 2 * rows}};
    cpu_for_each(problem->devices.cpu, divide_up(rows, BAND), sum_band, &self);
    group_reduce(grid->row, REDUCE_SUM, all, 3 * rows);
    if (is_mixed(problem->storage->precision))
        replace_diagonal(&self, layout, grid->row);
    return self.sums;
}
