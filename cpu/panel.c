#include "panel.h"
#include "hetlin/relax.h"

enum { DONE, OFFERED, TAKEN };

void panel_threads_init(PanelThreads *panel_threads, int threads, bool leader_is_member,
                        ThreadWorkspace *leader_bench) {
    *panel_threads =
        (PanelThreads){.leader_is_member = leader_is_member, .leader_bench = leader_bench};
    panel_threads->slices = new_aligned(sizeof(Slice), threads * sizeof(Slice));
    for (int slice = 0; slice < threads; slice++)
        atomic_init(&panel_threads->slices[slice].state, DONE);
}

void panel_threads_destroy(PanelThreads *panel_threads) {
    free(panel_threads->slices);
}

bool panel_threads_serve(PanelThreads *panel_threads, int slice, ThreadWorkspace *bench) {
    atomic_int *state = &panel_threads->slices[slice].state;
    int expected = OFFERED;
    if (*state != OFFERED || !atomic_compare_exchange_strong(state, &expected, TAKEN))
        return false;
    panel_threads->pass.run(panel_threads->pass.context, bench, slice, panel_threads->pass_slices);
    atomic_store_explicit(state, DONE, memory_order_release);
    return true;
}

void panel_threads_run(PanelThreads *panel_threads, Pass pass, int slices) {
    panel_threads->pass = pass;
    panel_threads->pass_slices = slices;
    for (int slice = 0; slice < slices; slice++)
        atomic_store_explicit(&panel_threads->slices[slice].state, OFFERED, memory_order_release);
    // The leader also stands in for members that are still busy with a tile.
    for (int slice = 0; panel_threads->leader_is_member && slice < slices; slice++)
        panel_threads_serve(panel_threads, slice, panel_threads->leader_bench);
    for (int slice = 0; slice < slices; slice++)
        for (int64_t times = 0; panel_threads->slices[slice].state != DONE; times++) {
            if (panel_threads->progress_hook.run && times % 256 == 255)
                panel_threads->progress_hook.run(panel_threads->progress_hook.context);
            relax(times);
        }
}

Range slice_of(Range whole, int slice, int slices) {
    const int64_t size = round_up(divide_up(whole.end, slices), 8);
    return range_overlap(range_from(slice * size, size), whole);
}

// A pass over fewer rows is shorter than handing it to another thread.
enum { FEWEST_SLICE_ROWS = 384 };

typedef struct {
    PanelThreads *panel_threads;
    const Operation *operation;
    View panel;
    int slices;
    Candidate *candidates;
    double *row;
    double last_progress;

    // The current pass's arguments.
    Range left, right;
    int64_t column;
    double scale, u[LEAF_WIDTH];
} Factoring;

static void run_pass(Factoring *self, void (*run)(void *, ThreadWorkspace *, int, int),
                     int slices) {
    panel_threads_run(self->panel_threads, (Pass){.run = run, .context = self}, slices);
    const double now = clock_seconds();
    if (now - self->last_progress > 1e-4) {
        self->panel_threads->progress_hook.run(self->panel_threads->progress_hook.context);
        self->last_progress = now;
    }
}

static void leaf_slice(void *context, ThreadWorkspace *bench, int slice, int slices) {
    (void)bench;
    Factoring *self = context;
    const Range rows = slice_of((Range){self->column, self->panel.rows}, slice, slices);
    Candidate best = leaf_pass(view_block(self->panel, rows, self->left),
                               self->column - self->left.first, self->scale, self->u);
    best.row += rows.first;
    self->candidates[slice] = best;
}

static int64_t best_row(const Factoring *self) {
    Candidate best = {.magnitude = -1, .row = self->column};
    for (int slice = 0; slice < self->slices; slice++)
        if (self->candidates[slice].magnitude > best.magnitude)
            best = self->candidates[slice];
    return best.row;
}

// Brings the pivot row up to the diagonal, across the whole panel.
static void swap_in_pivot(Factoring *self) {
    const View panel = self->panel;
    const PivotSearch *pivot_search = self->operation->pivot_search;
    const int64_t j = self->column;
    int64_t pivot = best_row(self);
    for (int64_t k = 0; k < panel.columns; k++)
        self->row[k] = *view_at(panel, pivot, k);
    if (pivot_search)
        pivot = pivot_search->agree(pivot_search->context, j, pivot, self->row);
    else
        ((int64_t *)self->operation->target_rows.data)[j] = pivot + 1;
    for (int64_t k = 0; k < panel.columns; k++) {
        if (pivot >= 0)
            *view_at(panel, pivot, k) = *view_at(panel, j, k);
        *view_at(panel, j, k) = self->row[k];
    }
}

// The entries of U above the diagonal in this column, by forward substitution.
static void solve_leaf_column(Factoring *self) {
    const int64_t first = self->left.first;
    for (int64_t i = first; i < self->column; i++) {
        double *entry = view_at(self->panel, i, self->column);
        for (int64_t k = first; k < i; k++)
            *entry -= *view_at(self->panel, i, k) * self->u[k - first];
        self->u[i - first] = *entry;
    }
}

// Left-looking, so that each pass writes two columns and not all that remain.
static void factor_leaf(Factoring *self, Range columns) {
    self->left = columns;
    for (self->column = columns.first; self->column < columns.end; self->column++) {
        solve_leaf_column(self);
        run_pass(self, leaf_slice, self->slices);
        swap_in_pivot(self);
        self->scale = 1 / self->row[self->column];
    }
    run_pass(self, leaf_slice, self->slices);
}

// In FP32 the panel is only a diagonal block, which one thread can do.
FOR_EACH_VECTOR_WIDTH static void eliminate_without_pivoting(View leaf) {
    for (int64_t k = 0; k < leaf.columns; k++) {
        float *restrict multipliers = view_address(leaf, 0, k);
        const float pivot = multipliers[k];
        for (int64_t i = k + 1; i < leaf.rows; i++)
            multipliers[i] /= pivot;
        for (int64_t j = k + 1; j < leaf.columns; j++) {
            float *restrict column = view_address(leaf, 0, j);
            const float u = column[k];
            for (int64_t i = k + 1; i < leaf.rows; i++)
                column[i] -= multipliers[i] * u;
        }
    }
}

// U12 = L11^-1 A12
static void solve_slice(void *context, ThreadWorkspace *bench, int slice, int slices) {
    const Factoring *self = context;
    const View a12 = view_block(self->panel, self->left, self->right);
    const View part = view_columns(a12, slice_of(range_from(0, a12.columns), slice, slices));
    if (!view_is_empty(part))
        trsm_tile(bench, part, view_block(self->panel, self->left, self->left), false);
}

// A22 -= L21 U12
static void multiply_slice(void *context, ThreadWorkspace *bench, int slice, int slices) {
    const Factoring *self = context;
    const Range rows = slice_of((Range){self->left.end, self->panel.rows}, slice, slices);
    blas_gemm(bench->blas, view_block(self->panel, rows, self->right),
              view_block(self->panel, rows, self->left),
              view_block(self->panel, self->left, self->right));
}

static void factor_columns(Factoring *self, Range columns) {
    if (range_size(columns) <= LEAF_WIDTH) {
        if (self->panel.format == FP64)
            factor_leaf(self, columns);
        else
            eliminate_without_pivoting(
                view_block(self->panel, (Range){columns.first, self->panel.rows}, columns));
        return;
    }
    const Range left = range_from(columns.first, round_up(range_size(columns) / 2, LEAF_WIDTH));
    const Range right = {left.end, columns.end};
    factor_columns(self, left);
    self->left = left;
    self->right = right;
    run_pass(self, solve_slice, (int)smaller(self->slices, divide_up(range_size(right), 32)));
    run_pass(self, multiply_slice, self->slices);
    factor_columns(self, right);
}

void factor_panel(PanelThreads *panel_threads, const Operation *operation, Candidate *candidates,
                  double *row) {
    const View panel = operation->target;
    Factoring self = {
        .panel_threads = panel_threads,
        .operation = operation,
        .panel = panel,
        .slices = (int)smaller(panel_threads->members, divide_up(panel.rows, FEWEST_SLICE_ROWS)),
        .candidates = candidates,
        .row = row,
    };
    factor_columns(&self, range_from(0, panel.columns));
}
