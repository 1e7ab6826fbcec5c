// What the parts of the solver share.
#pragma once

#include "lu.h"

// Where rows go when a run of pivots is applied: each row of the top block gets a pivot row, and
// each top row that this displaces goes where a pivot row was. The lists hold local rows.
typedef struct {
    // Pivot rows are gathered in one group per process row, and then put in order.
    Mirror pivot_rows; // the ones that this rank holds
    Mirror order;      // where each top row's pivot row lies among the gathered
    RowGroups gathered;
    // Displaced rows that stay on this rank.
    Mirror kept_from, kept_to;
    // Those that leave the top block's owner, in one group per process row.
    Mirror sent_from, received_to;
    RowGroups displaced;
    int64_t displaced_count;
} SwapPlan;

// A run of columns, and when its update is done.
typedef struct {
    Range columns;
    Event done;
} Piece;

// Up to five runs of columns, each in two places, each with a part that is lent.
enum { MAX_PIECES = 20 };

// The panel of one step: the diagonal block, which every rank has whole, over this rank's rows of
// L. Both are stored by columns.
typedef struct {
    Step step;
    Mirror data, pivots;
    uint64_t label;            // of its rows of L
    bool present[PLACE_COUNT]; // whether it is there, or on its way
    Event arrived[PLACE_COUNT];
    Event pivots_on_host;     // without pivoting they mean nothing, but still pace the steps
    bool narrow[PLACE_COUNT]; // whether its rows of L have been rounded there, or will be
    Event narrowed[PLACE_COUNT];
    bool inverting; // whether L11's diagonal blocks have been inverted on the GPU, or will be
    Event inverted;

    SwapPlan plan;
    Event plan_arrived;
    int64_t lent_from[PLACE_COUNT]; // from this column on, the other device multiplies
    bool gpu_takes_next_panel;
    unsigned factored_on; // a bit for each Place

    int piece_count;
    Piece pieces[MAX_PIECES];
    Event released; // nothing uses these buffers any more
} Panel;

typedef struct {
    Scheduler *scheduler;
    Devices devices;
    const Layout *layout;
    const Storage *storage;
    Strategy strategy;
    SafePoint safe_point;
    AbftLog *abft_log;
    FaultHook fault_hook;

    Panel panels[PANEL_SLOTS];
    SwapPlan leaf_plan;
    int64_t *sources, *targets; // scratch for planning swaps
    PivotCandidate *candidate;

    Balancer balancer;
    PanelChooser chooser;
    Tally observed;    // by the balancer, so far
    double held_share; // as in PanelWork, and as last measured
    PanelCounts panel_counts;

    Event stage_free[PLACE_COUNT][STAGE_SLOTS];
    int64_t tiles_borrowed[PLACE_COUNT], multiplies[PLACE_COUNT];
} Solver;

static inline Panel *panel_of(Solver *solver, int64_t step) {
    return &solver->panels[(step + PANEL_SLOTS) % PANEL_SLOTS];
}

static inline bool is_pivoting(const Solver *solver) {
    return !is_mixed(solver->storage->precision);
}

// Whether the ranks of a process column factor a panel together.
static inline bool reduces_pivots(const Solver *solver) {
    return is_pivoting(solver) && solver->layout->rows.owners > 1;
}

static inline Place other_place(Place place) {
    return place == HOST ? GPU : HOST;
}

static inline bool owns_top_rows(const Solver *solver, const Step *step) {
    return step->owner_row == solver->layout->rows.me;
}

static inline Mirror mirror_block(Mirror mirror, Range rows, Range columns) {
    return (Mirror){
        {view_block(mirror.at[HOST], rows, columns), view_block(mirror.at[GPU], rows, columns)}};
}

static inline Mirror mirror_packed(Mirror mirror, int64_t rows, int64_t columns) {
    return (Mirror){
        {view_packed(mirror.at[HOST], rows, columns), view_packed(mirror.at[GPU], rows, columns)}};
}

// Where a device keeps the panel's rows of L in the narrow format.
static inline View narrow_l21(const Solver *solver, const Panel *panel, Place place) {
    const Mirror buffer = solver->storage->narrow_panels[panel->step.index % PANEL_SLOTS];
    return view_padded(buffer.at[place], range_size(panel->step.below), panel->step.width);
}

// Copies one twin over the other; nothing, if the places are the same.
static inline Operation op_transfer(Mirror mirror, Place from, Place to) {
    return op_copy(mirror.at[to], mirror.at[from]);
}

static inline void call_fault_hook(const Solver *solver, Site site, const Panel *panel, View data,
                                   Range columns) {
    if (solver->fault_hook.consider)
        solver->fault_hook.consider(solver->fault_hook.context, site, &panel->step, data, columns);
}

// Of the step's column k, counted from 1 within the panel. A search among NaNs may name any row.
// The residual will tell; memory must stay safe.
static inline bool is_valid_pivot(const Solver *solver, const Step *step, int64_t k,
                                  int64_t pivot) {
    return pivot > k && pivot <= solver->layout->n - step->first;
}

// swap_plan.c
void swap_plan_init(SwapPlan *plan, int p);
void swap_plan_destroy(SwapPlan *plan);
// For the panel's pivots of these columns. The lists are written to the host's twin of `lists`.
// `within_panel` counts rows as the panel's buffer does, where every rank has the top block.
void plan_swaps(Solver *solver, const Panel *panel, Range pivots, bool within_panel, Mirror lists,
                SwapPlan *plan);
// A row of the matrix as a row of the panel's buffer, or -1 if this rank does not have it.
int64_t panel_row(const Layout *layout, const Step *step, int64_t global);

// panel.c
// Factors the panel, if this rank's process column owns it, and starts its broadcast. Returns when
// its pivots are here.
Panel *getrf_panel(Solver *solver, const Step *step);
// Returns to the matrix what has to stay there.
void store_panel(Solver *solver, Panel *panel);
PanelWork panel_work(const Solver *solver, const Step *step);
// The hand-over width that this rank would choose.
int64_t preferred_hand_over(const Solver *solver, const PanelWork *work);

// factor.c
// Collective down the process column. The panel lies in `place`, and the pivots end on the host.
void factor_in_place(Solver *solver, Panel *panel, Sequence *sequence, Place place,
                     int64_t hand_over);

// broadcast.c
void send_panel(Solver *solver, Panel *panel);
void receive_panel(Solver *solver, Panel *panel);
// When the panel will be in that place. It is copied there on the first demand.
Event panel_in(Solver *solver, Panel *panel, Place place);

// swap.c
// Collective down the process column. Leaves the pivot rows under these columns in storage->u,
// and the displaced rows in the matrix. There is a sequence for each place.
void swap_rows(Solver *solver, const Panel *panel, Range columns, Sequence *sequences);
// Collective down the process column. Gives every rank all groups of rows, from and to `place`.
void share_rows(Solver *solver, Sequence *sequence, Mirror rows, RowGroups groups, Place place);

// update.c
// Swaps, solves and multiplies these local columns. `urgent` is for the next panel's.
void update_columns(Solver *solver, Panel *panel, Range columns, bool urgent);
// Makes a sequence wait until the panel's step has updated these columns.
void after_update(Sequence *sequence, const Panel *panel, Range columns);

// multiply.c
// Appends a multiply. On the GPU its ragged edges go apart, so that the rest is aligned.
void enqueue_gemm(Sequence *sequence, Operation multiply);
// The columns in a cache line of the GPU, for the narrowest operand; 1 if NB is no multiple of it.
int64_t column_unit(const Solver *solver);

// inverse.c
// For a triangular solve on the GPU that is made of multiplies. `solve` is an OP_TRSM.
bool inverses_pay(const Inverses *inverses, const Operation *solve);
void invert_blocks(Sequence *sequence, const Inverses *inverses, const Operation *solve);
// `copy` has room for one block's rows of the target, in the format of the multiplies' operands.
void solve_by_inverses(Sequence *sequence, const Inverses *inverses, const Operation *solve,
                       View copy);

// borrow.c
// A multiply on the device that does not store its target, and that holds the operands.
void gemm_borrowed(Solver *solver, Sequence *sequence, const Operation *multiply);

// share.c
// Decides which device multiplies which of the step's columns.
void share_update(Solver *solver, Panel *panel);

// trail.c
void end_step(Solver *solver, Panel *panel);

// substitute.c
// U x = b, for the b that has ridden along.
void back_solve(const Problem *problem);
