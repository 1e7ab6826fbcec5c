// Factors a panel that several ranks hold, without the CPU: its rows are gathered on the GPU that
// has the diagonal block, cuSOLVER factors them, and they are scattered again. The gathered panel
// has the diagonal block first, and then each process row's rows in turn. A pivot is the largest
// of a whole column, in whatever order its rows lie.
#include "solver.h"

typedef struct {
    const Axis *rows;
    const Step *step;
    RowGroups groups;  // of the rows under the diagonal block
    int *blocks;       // the global blocks of those rows, in their gathered order
    int *first_blocks; // each group's first in that list
} GatheredRows;

static int64_t rows_in_block(const Axis *rows, int64_t n, int64_t block) {
    return range_size(range_piece(block * rows->nb, rows->nb, n));
}

static GatheredRows list_rows(const Layout *layout, const Step *step) {
    const Axis *rows = &layout->rows;
    const int p = rows->owners;
    const Range blocks = {divide_up(step->first + step->width, rows->nb), layout->steps};
    GatheredRows self = {rows,
                         step,
                         {new_array(p, sizeof(int)), new_array(p, sizeof(int))},
                         new_array(range_size(blocks), sizeof(int)),
                         new_array(p, sizeof(int))};
    for (int owner = 0, listed = 0, first = (int)step->width; owner < p; owner++) {
        self.first_blocks[owner] = listed;
        self.groups.firsts[owner] = first;
        for (int64_t block = blocks.first; block < blocks.end; block++)
            if (rows->owner[block] == owner) {
                self.blocks[listed++] = (int)block;
                first += (int)rows_in_block(rows, layout->n, block);
            }
        self.groups.counts[owner] = first - self.groups.firsts[owner];
    }
    return self;
}

static void free_rows(GatheredRows *self) {
    free(self->groups.counts);
    free(self->groups.firsts);
    free(self->blocks);
    free(self->first_blocks);
}

// From a row of the gathered panel to its distance from the step's first row in the matrix.
static int64_t ungathered(const GatheredRows *self, int64_t row) {
    const int64_t nb = self->rows->nb;
    for (int owner = 0; owner < self->rows->owners; owner++) {
        const int64_t within = row - self->groups.firsts[owner];
        if (within >= 0 && within < self->groups.counts[owner])
            return self->blocks[self->first_blocks[owner] + within / nb] * nb + within % nb -
                   self->step->first;
    }
    return row;
}

// The rows arrive in cuSOLVER's workspace, which is free until they have been transposed.
static void factor_whole(const Solver *solver, const Panel *panel, Sequence *sequence,
                         const GatheredRows *rows, View by_rows) {
    const GetrfBuffers *buffers = &solver->storage->getrf;
    const View whole = view_padded(buffers->whole_panel, by_rows.rows, by_rows.columns);
    enqueue(sequence, op_copy(whole, by_rows));
    enqueue(sequence, op_getrf(whole, panel->pivots.at[GPU], buffers->workspace.at[GPU]));
    enqueue(sequence, op_transfer(panel->pivots, GPU, HOST));
    const Event pivots_on_host = sequence->done;
    enqueue(sequence, op_copy(by_rows, whole));
    scheduler_wait(solver->scheduler, pivots_on_host);
    int64_t *pivots = panel->pivots.at[HOST].data;
    for (int64_t j = 0; j < whole.columns; j++)
        pivots[j] = ungathered(rows, pivots[j] - 1) + 1;
}

void getrf_gathered(Solver *solver, Panel *panel, Sequence *sequence, Place home) {
    const Storage *storage = solver->storage;
    const Step *step = &panel->step;
    const Range top = range_from(0, step->width);
    const Mirror buffer = {{storage->getrf.gathered_on_host, storage->getrf.workspace.at[GPU]}};
    const Mirror gathered = mirror_packed(buffer, solver->layout->n - step->first, step->width);
    const ColumnSegment *on_gpus = segment_at(solver->messenger, INT64_MAX);
    GatheredRows rows = list_rows(solver->layout, step);
    const View mine = view_rows(gathered.at[GPU], group_of(rows.groups, solver->layout->rows.me));
    Exchange exchange = {OP_GATHER, gathered, GPU, on_gpus, rows.groups, .root = step->owner_row};

    enqueue(sequence, op_copy(view_rows(gathered.at[GPU], range_from(0, range_size(step->top))),
                              storage_block(storage, home, step->top, step->panel)));
    enqueue(sequence, op_copy(mine, storage_block(storage, home, step->below, step->panel)));
    exchange_now(solver->messenger, sequence, exchange);
    if (owns_top_rows(solver, step))
        factor_whole(solver, panel, sequence, &rows, gathered.at[GPU]);
    enqueue(sequence, op_message(OP_BROADCAST, panel->pivots.at[HOST], step->owner_row));
    exchange.kind = OP_SCATTER;
    exchange_now(solver->messenger, sequence, exchange);
    broadcast_down_column(solver->messenger, sequence, mirror_block(gathered, top, top), GPU,
                          on_gpus, step->owner_row);
    enqueue(sequence, op_copy(top_of(panel, GPU), view_rows(gathered.at[GPU], top)));
    enqueue(sequence, op_copy(l21_of(panel, GPU), mine));
    sequence_finish(sequence); // the messages point to the groups
    free_rows(&rows);
}
