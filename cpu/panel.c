#include "panel.h"
#include "hetlin/relax.h"

// The states of a slice.
enum { DONE, PENDING, RUNNING };

void panel_threads_init(PanelThreads *threads, int team_size, bool main_computes,
                        ThreadWorkspace *main_workspace) {
    *threads = (PanelThreads){.main_computes = main_computes, .main_workspace = main_workspace};
    threads->slices = new_aligned(sizeof(Slice), team_size * sizeof(Slice));
    threads->pivots = new_aligned(sizeof(LocalPivot), team_size * sizeof(LocalPivot));
    for (int slice = 0; slice < team_size; slice++)
        atomic_init(&threads->slices[slice].state, DONE);
}

void panel_threads_destroy(PanelThreads *threads) {
    free(threads->slices);
    free(threads->pivots);
}

bool panel_threads_run_slice(PanelThreads *threads, int slice, ThreadWorkspace *workspace) {
    atomic_int *state = &threads->slices[slice].state;
    int expected = PENDING;
    if (*state != PENDING || !atomic_compare_exchange_strong(state, &expected, RUNNING))
        return false;
    threads->pass.run(threads->pass.context, workspace, slice, threads->pass.slices);
    atomic_store_explicit(state, DONE, memory_order_release);
    return true;
}

void panel_threads_run(PanelThreads *threads, Pass pass) {
    const int slices = pass.slices;
    threads->pass = pass;
    for (int slice = 0; slice < slices; slice++)
        atomic_store_explicit(&threads->slices[slice].state, PENDING, memory_order_release);
    // The main thread also takes the slices of threads that are still busy with a tile.
    for (int slice = 0; threads->main_computes && slice < slices; slice++)
        panel_threads_run_slice(threads, slice, threads->main_workspace);
    for (int slice = 0; slice < slices; slice++)
        for (int64_t times = 0; threads->slices[slice].state != DONE; times++) {
            if (threads->progress_hook.run && times % 256 == 255) {
                watch_note(threads->watch, WAITS_FOR_CPU);
                threads->progress_hook.run(threads->progress_hook.context);
            }
            relax(times);
        }
}

// Cuts 0 .. whole.end into nearly equal parts at multiples of 8, and returns what one part holds of
// `whole`. The cuts do not depend on whole.first, so a thread keeps its rows from pass to pass.
static Range slice_of(Range whole, int slice, int slices) {
    const int64_t size = round_up(divide_up(whole.end, slices), 8);
    return range_overlap(range_from(slice * size, size), whole);
}

// A pass over fewer rows is shorter than handing it to another thread.
enum { FEWEST_SLICE_ROWS = 384 };
static const double PROGRESS_SECONDS = 1e-4;

typedef struct {
    PanelThreads *threads;
    const Operation *operation;
    View panel;
    int slices;
    double *row;          // the last pivot row
    double last_progress; // when the progress hook last ran

    // The current pass's arguments.
    Range left, right; // columns: the two halves of a recursion, or a leaf in `left`
    int64_t column;
    double scale, u[LEAF_WIDTH];
} Getrf;

static void report_progress(Getrf *self) {
    const double now = clock_seconds();
    if (now - self->last_progress > PROGRESS_SECONDS) {
        watch_note(self->threads->watch, MADE_PROGRESS);
        self->threads->progress_hook.run(self->threads->progress_hook.context);
        self->last_progress = now;
    }
}

static void run_pass(Getrf *self, void (*run)(void *, ThreadWorkspace *, int, int), int slices) {
    panel_threads_run(self->threads, (Pass){run, self, slices});
    report_progress(self);
}

// A tall slice is done in pieces, between which the main thread lets messages move. The pieces are
// the same on any thread, since they can change how the BLAS rounds.
static Range next_piece(Getrf *self, const ThreadWorkspace *workspace, Range last, int64_t rows,
                        Range slice) {
    if (is_main_thread(self->threads, workspace) && last.end < slice.end)
        report_progress(self);
    return range_piece(last.end, rows, slice.end);
}

static void leaf_slice(void *context, ThreadWorkspace *workspace, int slice, int slices) {
    enum { ROWS = 1 << 15 };
    Getrf *self = context;
    const Range all = slice_of((Range){self->column, self->panel.rows}, slice, slices);
    LocalPivot best = {.magnitude = -1};
    for (Range rows = range_piece(all.first, ROWS, all.end); range_size(rows) > 0;
         rows = next_piece(self, workspace, rows, ROWS, all)) {
        const LocalPivot found = leaf_pass(view_block(self->panel, rows, self->left),
                                           self->column - self->left.first, self->scale, self->u);
        if (rows.first == all.first || found.magnitude > best.magnitude)
            best = (LocalPivot){found.magnitude, rows.first + found.row};
    }
    self->threads->pivots[slice] = best;
}

static int64_t best_row(const Getrf *self) {
    LocalPivot best = {.magnitude = -1, .row = self->column};
    for (int slice = 0; slice < self->slices; slice++)
        if (self->threads->pivots[slice].magnitude > best.magnitude)
            best = self->threads->pivots[slice];
    return best.row;
}

// Swaps the pivot row with the diagonal row, across the whole panel. Where other ranks hold rows
// of the panel, `pivot_search` finds the pivot among all of theirs, and it may not be a local row.
static void swap_in_pivot(Getrf *self) {
    const View panel = self->panel;
    const PivotSearch *pivot_search = self->operation->pivot_search;
    const int64_t j = self->column;
    int64_t pivot = best_row(self);
    for (int64_t k = 0; k < panel.columns; k++)
        self->row[k] = *view_at(panel, pivot, k);
    if (pivot_search)
        pivot = pivot_search->allreduce(pivot_search->context, j, pivot, self->row);
    else
        ((int64_t *)self->operation->target_rows.data)[j] = pivot + 1;
    for (int64_t k = 0; k < panel.columns; k++) {
        if (pivot >= 0)
            *view_at(panel, pivot, k) = *view_at(panel, j, k);
        *view_at(panel, j, k) = self->row[k];
    }
}

// The entries of U above the diagonal in this column, by forward substitution.
static void solve_leaf_column(Getrf *self) {
    const int64_t first = self->left.first;
    for (int64_t i = first; i < self->column; i++) {
        double *entry = view_at(self->panel, i, self->column);
        for (int64_t k = first; k < i; k++)
            *entry -= *view_at(self->panel, i, k) * self->u[k - first];
        self->u[i - first] = *entry;
    }
}

// Left-looking, so that each pass writes two columns and not all that remain.
static void getrf_leaf(Getrf *self, Range columns) {
    self->left = columns;
    for (self->column = columns.first; self->column < columns.end; self->column++) {
        solve_leaf_column(self);
        run_pass(self, leaf_slice, self->slices);
        swap_in_pivot(self);
        self->scale = 1 / self->row[self->column];
    }
    run_pass(self, leaf_slice, self->slices);
}

// U12 = L11^-1 A12
static void trsm_slice(void *context, ThreadWorkspace *workspace, int slice, int slices) {
    const Getrf *self = context;
    const View a12 = view_block(self->panel, self->left, self->right);
    const View part = view_columns(a12, slice_of(range_from(0, a12.columns), slice, slices));
    if (!view_is_empty(part))
        trsm_tile(workspace, part, view_block(self->panel, self->left, self->left), false);
}

// A22 -= L21 U12, in pieces that are brief, but tall enough to pay for packing U12 for each.
static void gemm_slice(void *context, ThreadWorkspace *workspace, int slice, int slices) {
    enum { FLOPS = 20 << 20, ELEMENTS = 1 << 17, FEWEST_ROWS = 256 };
    Getrf *self = context;
    const View u12 = view_block(self->panel, self->left, self->right);
    if (u12.rows == 0 || u12.columns == 0)
        return;
    const int64_t brief = smaller(FLOPS / (2 * u12.rows * u12.columns), ELEMENTS / u12.rows);
    const int64_t height = round_up(larger(brief, FEWEST_ROWS), 2L * ROW_UNIT);
    const Range all = slice_of((Range){self->left.end, self->panel.rows}, slice, slices);
    for (Range rows = range_piece(all.first, height, all.end); range_size(rows) > 0;
         rows = next_piece(self, workspace, rows, height, all))
        gemm_by_columns(workspace, view_block(self->panel, rows, self->right),
                        view_block(self->panel, rows, self->left), u12);
}

// Splits the columns in two: factors the left half, updates the right half, and factors that.
static void getrf_recursive(Getrf *self, Range columns) {
    if (range_size(columns) <= LEAF_WIDTH) {
        if (self->panel.format == FP64)
            getrf_leaf(self, columns);
        else // in FP32 the panel is only a diagonal block, which one thread can do
            leaf_getrf_nopiv(
                view_block(self->panel, (Range){columns.first, self->panel.rows}, columns));
        return;
    }
    const Range left = range_from(columns.first, round_up(range_size(columns) / 2, LEAF_WIDTH));
    const Range right = {left.end, columns.end};
    getrf_recursive(self, left);
    self->left = left;
    self->right = right;
    run_pass(self, trsm_slice, (int)smaller(self->slices, divide_up(range_size(right), 32)));
    run_pass(self, gemm_slice, self->slices);
    getrf_recursive(self, right);
}

void panel_getrf(PanelThreads *threads, const Operation *operation, ProgressHook progress_hook) {
    const View panel = operation->target;
    Getrf self = {
        .threads = threads,
        .operation = operation,
        .panel = panel,
        .slices = (int)smaller(threads->count, divide_up(panel.rows, FEWEST_SLICE_ROWS)),
        .row = operation->source.data,
    };
    threads->progress_hook = progress_hook;
    getrf_recursive(&self, range_from(0, panel.columns));
    threads->progress_hook = (ProgressHook){0};
}
