// T x = y for a triangle T of the factors, block by block, on the devices that store it. Each rank
// keeps in y what its own columns contribute to the right-hand side; a process row sums a block
// when its turn comes.
#include "solver.h"

typedef struct {
    const Layout *layout;
    const Storage *storage;
    Triangle triangle;
    Chain chain;
    Chain far;   // updates of rows whose turn is not near, which nothing waits for yet
    Place place; // of y
} Sweep;

// Leaves the block's right-hand side in `partial`, on the rank that has its diagonal block.
static void sum_block(Sweep *self, const Step *step, View partial) {
    then(&self->chain, op_copy(partial, view_rows(self->storage->y.at[self->place], step->top)));
    if (self->layout->columns.owners > 1)
        then(&self->chain, op_message(OP_SUM, partial, step->owner_column));
}

// x(block) = T11^-1 partial, for the whole process column.
static void solve_block(Sweep *self, const Step *step, View partial, Mirror x, Place home) {
    if (has_diagonal_block(step)) {
        const View t11 = storage_block(self->storage, home, step->top, step->panel);
        then(&self->chain, op_copy(x.at[home], partial));
        then(&self->chain, self->triangle == TRIANGLE_U ? op_solve_upper(x.at[home], t11)
                                                        : op_solve_lower(x.at[home], t11));
        then(&self->chain, op_carry(x, home, HOST));
    }
    if (self->layout->rows.owners > 1)
        then(&self->chain,
             op_message(OP_BROADCAST, view_packed(x.at[HOST], step->width, 1), step->owner_row));
    if (!has_diagonal_block(step))
        then(&self->chain, op_carry(x, HOST, home));
}

// The rows still to be solved for. The near ones are summed no later than this rank's next block.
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

static void subtract_from(const Sweep *self, Chain *chain, const Step *step, Range rows, View x) {
    then(chain, op_multiply(view_rows(self->storage->y.at[x.place], rows),
                            storage_block(self->storage, x.place, rows, step->panel), x));
}

// y -= T(remaining, block) x(block)
static void subtract_block(Sweep *self, const Step *step, View x) {
    const Remaining rows = self->triangle == TRIANGLE_U ? rows_above(self->layout, step)
                                                        : rows_below(self->layout, step);
    chain_after(&self->chain, self->far.reached);
    then(&self->chain, op_carry(mirror_block(self->storage->y, rows.all, range_from(0, 1)),
                                self->place, x.place));
    self->place = x.place;
    subtract_from(self, &self->chain, step, rows.near, x);
    self->far = chain_fork(&self->chain, QUEUE_MULTIPLY, self->chain.phase);
    subtract_from(self, &self->far, step, rows.far, x);
}

void lu_substitute(const Problem *problem, Triangle triangle, Place place, Phase phase) {
    const Storage *storage = problem->storage;
    const int64_t steps = problem->layout->steps;
    Sweep self = {.layout = problem->layout,
                  .storage = storage,
                  .triangle = triangle,
                  .chain = chain_begin(problem->flow, QUEUE_PANEL, phase),
                  .place = place};
    chain_after(&self.chain, flow_everything(problem->flow));
    for (int64_t done = 0; done < steps; done++) {
        const Step step =
            layout_step(self.layout, triangle == TRIANGLE_U ? steps - 1 - done : done);
        const View partial = view_packed(storage->partial, step.width, 1);
        if (range_size(step.top) > 0)
            sum_block(&self, &step, partial);
        if (range_size(step.panel) > 0) {
            const Place home = storage_home(storage, step.panel.first);
            const Mirror x = mirror_block(storage->x, step.panel, range_from(0, 1));
            solve_block(&self, &step, partial, x, home);
            subtract_block(&self, &step, x.at[home]);
        }
    }
    flow_finish(problem->flow, flow_everything(problem->flow));
}

void back_solve(const Problem *problem) {
    const Layout *layout = problem->layout;
    const Storage *storage = problem->storage;
    const View y = storage->y.at[HOST];
    Place place = HOST;
    if (axis_owner(&layout->columns, layout->n) == layout->columns.me) {
        const Range b = range_from(axis_local(&layout->columns, layout->n), 1);
        place = storage_home(storage, b.first);
        Chain chain = chain_begin(problem->flow, QUEUE_PANEL, PHASE_BACK_SOLVE);
        chain_after(&chain, flow_everything(problem->flow));
        then(&chain, op_copy(storage->y.at[place],
                             storage_block(storage, place, range_from(0, y.rows), b)));
    } else {
        memset(y.data, 0, view_bytes(y));
    }
    lu_substitute(problem, TRIANGLE_U, place, PHASE_BACK_SOLVE);
}
