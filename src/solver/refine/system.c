#include "system.h"

#include "hetlin/generator.h"

static void add_diagonal_block(System *system, const Step *step, const double *diagonal) {
    const int64_t n = system->problem->layout->n;
    const Jump down = generator_jump(1), along_diagonal = generator_jump(n + 1);
    uint64_t at_b = generator_state(1 + step->first + n * n);
    uint64_t at_diagonal = generator_state(1 + step->first * (n + 1));
    for (int64_t i = 0; i < step->width; i++, system->count++) {
        const int64_t row = step->top.first + i;
        system->entries[system->count] =
            (DiagonalEntry){step->first + i, row, step->panel.first + i,
                            diagonal[row] - generator_entry(at_diagonal, 1, 0)};
        system->b[system->count] = generator_entry(at_b, 1, 0);
        at_b = jumped(at_b, down);
        at_diagonal = jumped(at_diagonal, along_diagonal);
    }
}

System system_open(const Problem *problem, const Grid *grid) {
    const View diagonal = problem->storage->refinement.diagonal;
    System system = {.problem = problem,
                     .grid = grid,
                     .entries = new_array(diagonal.rows, sizeof(DiagonalEntry)),
                     .b = new_array(diagonal.rows, sizeof(double))};
    for (int64_t k = 0; k < problem->layout->steps; k++) {
        const Step step = layout_step(problem->layout, k);
        if (has_diagonal_block(&step))
            add_diagonal_block(&system, &step, diagonal.data);
    }
    // The magnitudes of a row's other entries add up to its diagonal entry.
    system.norm_a = 2 * group_infinity_norm(grid->all, diagonal.data, diagonal.rows);
    system.norm_b = group_infinity_norm(grid->all, system.b, system.count);
    return system;
}

void system_close(System *system) {
    free(system->entries);
    free(system->b);
}

// sums(:, place) = A(:, columns) x(columns), for the columns that each place stores. The LU has
// overwritten A, so it is generated again.
static void multiply_own_part(const Problem *problem) {
    const Storage *storage = problem->storage;
    const Range of_a = {0, axis_local(&problem->layout->columns, problem->layout->n)};
    memset(storage->refinement.sums.data, 0, view_room(storage->refinement.sums));
    for (Place place = PLACE_COUNT; place-- > 0;) {
        const Range columns = range_overlap(of_a, storage->stored[place]);
        if (range_size(columns) == 0)
            continue;
        const View x = view_rows(storage->refinement.solution.at[place], columns);
        const View on_host = view_columns(storage->refinement.sums, range_from(place, 1));
        const View sums = place == GPU ? storage->refinement.gpu_sums : on_host;
        Sequence sequence = sequence_begin(problem->scheduler, QUEUE_MULTIPLY, PHASE_REFINE);
        enqueue(&sequence, op_copy(x, view_rows(storage->refinement.solution.at[HOST], columns)));
        enqueue(&sequence,
                op_generated_product(sums, storage->row_states.at[place],
                                     view_columns(storage->column_jumps.at[place], columns), x));
        enqueue(&sequence, op_copy(on_host, sums));
    }
    scheduler_drain(problem->scheduler);
}

void system_multiply(const System *system, const double *v, double *product) {
    const Storage *storage = system->problem->storage;
    const View x = storage->refinement.solution.at[HOST], sums = storage->refinement.sums;
    memset(x.data, 0, view_bytes(x));
    for (int64_t i = 0; i < system->count; i++)
        *view_at(x, system->entries[i].column, 0) = v[i];
    group_reduce(system->grid->column, REDUCE_SUM, x.data, x.rows);

    multiply_own_part(system->problem);
    for (int64_t row = 0; row < sums.rows; row++)
        *view_at(sums, row, HOST) += *view_at(sums, row, GPU);
    group_reduce(system->grid->row, REDUCE_SUM, sums.data, sums.rows);
    for (int64_t i = 0; i < system->count; i++)
        product[i] =
            *view_at(sums, system->entries[i].row, HOST) + system->entries[i].correction * v[i];
}

void system_precondition(const System *system, const double *v, double *z) {
    const Storage *storage = system->problem->storage;
    float *x = storage->x.at[HOST].data, *y = storage->y.at[HOST].data;
    const DiagonalEntry *entries = system->entries;
    for (Triangle triangle = TRIANGLE_L; triangle <= TRIANGLE_U; triangle++) {
        memset(y, 0, view_bytes(storage->y.at[HOST]));
        for (int64_t i = 0; i < system->count; i++)
            y[entries[i].row] = triangle == TRIANGLE_L ? (float)v[i] : x[entries[i].column];
        lu_substitute(system->problem, triangle, HOST, PHASE_REFINE);
    }
    for (int64_t i = 0; i < system->count; i++)
        z[i] = x[entries[i].column];
}

void system_residual(const System *system, const double *rhs, const double *x, double *r) {
    system_multiply(system, x, r);
    for (int64_t i = 0; i < system->count; i++)
        r[i] = rhs[i] - r[i];
}

double system_dot(const System *system, const double *a, const double *b) {
    double sum = 0;
    for (int64_t i = 0; i < system->count; i++)
        sum += a[i] * b[i];
    return group_reduce_one(system->grid->all, REDUCE_SUM, sum);
}
