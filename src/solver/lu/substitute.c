// T x = y for a triangle T of the factors, block by block, on the devices that store it. Each rank
// keeps in y what its own columns contribute to the right-hand side; a process row sums a block of
// y just before that block is solved.
#include "solver.h"

typedef struct {
    const Layout *layout;
    const Storage *storage;
    Triangle triangle;
    Sequence sequence;
    Sequence far; // updates of the rows that are not needed soon
    Place place;  // of y
} Substitution;

// Leaves the block's right-hand side in `partial`, on the rank that has its diagonal block.
static void sum_block(Substitution *self, const Step *step, View partial) {
    enqueue(&self->sequence,
            op_copy(partial, view_rows(self->storage->y.at[self->place], step->top)));
    if (self->layout->columns.owners > 1)
        enqueue(&self->sequence, op_message(OP_REDUCE, partial, step->owner_column));
}

// x(block) = T11^-1 partial, for the whole process column.
static void solve_block(Substitution *self, const Step *step, View partial, Mirror x, Place home) {
    if (has_diagonal_block(step)) {
        const View t11 = storage_block(self->storage, home, step->top, step->panel);
        enqueue(&self->sequence, op_copy(x.at[home], partial));
        enqueue(&self->sequence,
                self->triangle == TRIANGLE_U ? op_trsv(x.at[home], t11) : op_trsm(x.at[home], t11));
        enqueue(&self->sequence, op_transfer(x, home, HOST));
    }
    if (self->layout->rows.owners > 1)
        enqueue(&self->sequence,
                op_message(OP_BROADCAST, view_packed(x.at[HOST], step->width, 1), step->owner_row));
    if (!has_diagonal_block(step))
        enqueue(&self->sequence, op_transfer(x, HOST, home));
}

// The rows still to be solved for. The near ones are needed by the time of this rank's next block.
typedef struct {
    Range all, near, far;
} Remaining;

static Remaining rows_above(const Layout *layout, const Step *step) {
    const int64_t next_block =
        step->panel.first > 0 ? axis_global(&layout->columns, step->panel.first - layout->nb) : 0;
    const int64_t cut = axis_local(&layout->rows, next_block);
    return (Remaining){{0, step->top.first}, {cut, step->top.first}, {0, cut}};
}

static Remaining rows_below(const Layout *layout, const Step *step) {
    const int64_t next_block = step->panel.end < axis_size(&layout->columns)
                                   ? axis_global(&layout->columns, step->panel.end)
                                   : layout->n;
    const int64_t cut = axis_local(&layout->rows, smaller(next_block + layout->nb, layout->n));
    return (Remaining){step->below, {step->below.first, cut}, {cut, step->below.end}};
}

static void subtract_from(const Substitution *self, Sequence *sequence, const Step *step,
                          Range rows, View x) {
    enqueue(sequence, op_gemm(view_rows(self->storage->y.at[x.place], rows),
                              storage_block(self->storage, x.place, rows, step->panel), x));
}

// y -= T(remaining, block) x(block)
static void subtract_block(Substitution *self, const Step *step, View x) {
    const Remaining rows = self->triangle == TRIANGLE_U ? rows_above(self->layout, step)
                                                        : rows_below(self->layout, step);
    sequence_wait_for(&self->sequence, self->far.done);
    enqueue(&self->sequence, op_transfer(mirror_block(self->storage->y, rows.all, range_from(0, 1)),
                                         self->place, x.place));
    self->place = x.place;
    subtract_from(self, &self->sequence, step, rows.near, x);
    self->far = sequence_fork(&self->sequence, QUEUE_MULTIPLY, self->sequence.phase);
    subtract_from(self, &self->far, step, rows.far, x);
}

void lu_substitute(const Problem *problem, Triangle triangle, Place place, Phase phase) {
    const Storage *storage = problem->storage;
    const int64_t steps = problem->layout->steps;
    Substitution self = {.layout = problem->layout,
                         .storage = storage,
                         .triangle = triangle,
                         .sequence = sequence_begin(problem->scheduler, QUEUE_PANEL, phase),
                         .place = place};
    for (int64_t done = 0; done < steps; done++) {
        const Step step =
            layout_step(self.layout, triangle == TRIANGLE_U ? steps - 1 - done : done);
        const View partial = view_packed(storage->y_block, step.width, 1);
        if (range_size(step.top) > 0)
            sum_block(&self, &step, partial);
        if (range_size(step.panel) > 0) {
            const Place home = storage_home(storage, step.panel.first);
            const Mirror x = mirror_block(storage->x, step.panel, range_from(0, 1));
            solve_block(&self, &step, partial, x, home);
            subtract_block(&self, &step, x.at[home]);
        }
    }
    scheduler_drain(problem->scheduler);
}

void back_solve(const Problem *problem) {
    const Layout *layout = problem->layout;
    const Storage *storage = problem->storage;
    const View y = storage->y.at[HOST];
    Place place = HOST;
    if (axis_owner(&layout->columns, layout->n) == layout->columns.me) {
        const Range b = range_from(axis_local(&layout->columns, layout->n), 1);
        place = storage_home(storage, b.first);
        // The substitution first reads y on this device and queue, and so after the copy.
        Sequence sequence = sequence_begin(problem->scheduler, QUEUE_PANEL, PHASE_BACK_SOLVE);
        enqueue(&sequence, op_copy(storage->y.at[place],
                                   storage_block(storage, place, range_from(0, y.rows), b)));
    } else {
        memset(y.data, 0, view_bytes(y));
    }
    lu_substitute(problem, TRIANGLE_U, place, PHASE_BACK_SOLVE);
}
