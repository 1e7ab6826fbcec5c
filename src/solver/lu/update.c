// The trailing update of a run of columns. Swaps and solves happen where the columns are stored;
// only the multiply may be borrowed by the other device.
#include "solver.h"

void after_update(Sequence *sequence, const Panel *panel, Range columns) {
    for (int i = 0; i < panel->piece_count; i++)
        if (range_size(range_overlap(panel->pieces[i].columns, columns)) > 0)
            sequence_wait_for(sequence, panel->pieces[i].done);
}

static View l21(const Panel *panel, Place place) {
    return view_rows(panel->data.at[place], (Range){panel->step.width, panel->data.at[HOST].rows});
}

static Mirror u12(const Solver *solver, const Panel *panel, Range columns) {
    return mirror_block(solver->storage->u, range_from(0, panel->step.width), columns);
}

static View narrow_u12(const Solver *solver, const Panel *panel, Place place, Range columns) {
    return view_block(solver->storage->narrow_u.at[place], range_from(0, panel->step.width),
                      columns);
}

// L11's diagonal blocks are inverted on the first demand.
static void solve_on_gpu(Solver *solver, Panel *panel, Sequence *sequence, const Operation *solve,
                         Range columns) {
    const Storage *storage = solver->storage;
    const Inverses *inverses = &storage->l11_inverses[panel->step.index % PANEL_SLOTS];
    // Checksums take their operands unrounded.
    if (!inverses_pay(inverses, solve) || columns.first >= storage->guard.first) {
        enqueue(sequence, *solve);
        return;
    }
    if (!panel->inverting) {
        Sequence inversion = sequence_begin(solver->scheduler, sequence->queue, PHASE_SOLVE);
        sequence_wait_for(&inversion, panel_in(solver, panel, GPU));
        invert_blocks(&inversion, inverses, solve);
        panel->inverting = true;
        panel->inverted = inversion.reached;
    }
    sequence_wait_for(sequence, panel->inverted);
    solve_by_inverses(sequence, inverses, solve,
                      is_narrow(storage->precision)
                          ? narrow_u12(solver, panel, GPU, columns)
                          : view_columns(storage->u_copy, storage_columns(storage, GPU, columns)));
}

// U12 = L11^-1 A12, which also stays in the matrix for the back-solve.
static void solve(Solver *solver, Panel *panel, Sequence *sequence, Place home, Range columns) {
    const View u = u12(solver, panel, columns).at[home];
    const Operation trsm = op_trsm(u, view_rows(panel->data.at[home], range_from(0, u.rows)));
    call_fault_hook(solver, SITE_SWAP, panel, u, columns);
    sequence_wait_for(sequence, panel_in(solver, panel, home));
    sequence->phase = PHASE_SOLVE;
    if (home == GPU)
        solve_on_gpu(solver, panel, sequence, &trsm, columns);
    else
        enqueue(sequence, trsm);
    sequence->phase = PHASE_SWAP;
    enqueue(sequence, op_copy(storage_block(solver->storage, home, panel->step.top, columns), u));
}

// L21 as the worker multiplies by it. It is rounded there on the first demand.
static View left_operand(Solver *solver, Panel *panel, Sequence *sequence, Place worker) {
    const View l = l21(panel, worker);
    sequence_wait_for(sequence, panel_in(solver, panel, worker));
    if (!is_narrow(solver->storage->precision))
        return l;
    const View narrow = narrow_l21(solver, panel, worker);
    if (!panel->narrow[worker]) {
        Sequence rounding = sequence_begin(solver->scheduler, QUEUE_PANEL, PHASE_SOLVE);
        sequence_wait_for(&rounding, panel_in(solver, panel, worker));
        enqueue(&rounding, op_round(narrow, l));
        panel->narrow[worker] = true;
        panel->narrowed[worker] = rounding.reached;
    }
    sequence_wait_for(sequence, panel->narrowed[worker]);
    return narrow;
}

// The same for these columns of U12.
static View right_operand(const Solver *solver, const Panel *panel, Sequence *sequence, Place home,
                          Place worker, Range columns) {
    const Mirror u = u12(solver, panel, columns);
    sequence->phase = PHASE_BORROW;
    enqueue(sequence, op_transfer(u, home, worker));
    if (!is_narrow(solver->storage->precision))
        return u.at[worker];
    const View narrow = narrow_u12(solver, panel, worker, columns);
    sequence->phase = PHASE_SOLVE;
    enqueue(sequence, op_round(narrow, u.at[worker]));
    return narrow;
}

// A22 -= L21 U12
static void multiply(Solver *solver, Panel *panel, Sequence *sequence, View a22, Place worker,
                     Range columns) {
    const Place home = a22.place;
    const bool urgent = sequence->queue == QUEUE_PANEL;
    if (worker != home)
        sequence->queue = QUEUE_FETCH;
    const View left = left_operand(solver, panel, sequence, worker);
    const View right = right_operand(solver, panel, sequence, home, worker, columns);
    call_fault_hook(solver, SITE_PANEL, panel, left, panel->step.panel);
    call_fault_hook(solver, SITE_U, panel, right, columns);
    Operation update = op_gemm(a22, left, right);
    update.in_update = true;
    update.reserved = worker == GPU && !urgent ? solver->strategy.reserved : 0;
    if (worker != home) {
        gemm_borrowed(solver, sequence, &update);
        return;
    }
    // A second multiply at once would fill the first one's tail, but also what that has reserved.
    if (!urgent)
        sequence->queue = update.reserved == 0 && solver->multiplies[home]++ % 2
                              ? QUEUE_MULTIPLY_TOO
                              : QUEUE_MULTIPLY;
    sequence->phase = PHASE_MULTIPLY;
    update.left_label = panel->label;
    enqueue_gemm(sequence, update);
}

static void add_piece(Solver *solver, Panel *panel, Sequence solved, Place home, Place worker,
                      Range columns) {
    if (range_size(columns) == 0)
        return;
    const View a22 = storage_block(solver->storage, home, panel->step.below, columns);
    // Checksums take their operands unrounded, and their time tells the balancer nothing.
    if (columns.first >= solver->storage->guard.first)
        enqueue(&solved, op_gemm(a22, l21(panel, home), u12(solver, panel, columns).at[home]));
    else if (!view_is_empty(a22))
        multiply(solver, panel, &solved, a22, worker, columns);
    panel->pieces[panel->piece_count++] = (Piece){columns, solved.reached};
}

void update_columns(Solver *solver, Panel *panel, Range columns, bool urgent) {
    const Panel *previous = panel_of(solver, panel->step.index - 1);
    const Range *stored = solver->storage->stored;
    const int first_piece = panel->piece_count;
    Sequence sequences[PLACE_COUNT];
    for (Place home = 0; home < PLACE_COUNT; home++) {
        sequences[home] =
            sequence_begin(solver->scheduler, urgent ? QUEUE_PANEL : QUEUE_SWAP, PHASE_SWAP);
        after_update(&sequences[home], previous, range_overlap(columns, stored[home]));
    }
    sequence_wait_for(&sequences[GPU], panel->plan_arrived);
    swap_rows(solver, panel, columns, sequences);

    for (Place home = 0; home < PLACE_COUNT; home++) {
        const Range own = range_overlap(columns, stored[home]);
        if (range_size(own) == 0)
            continue;
        solve(solver, panel, &sequences[home], home, own);
        const bool all_lent = urgent && home == HOST && panel->gpu_takes_next_panel;
        const Range lent = range_overlap(
            own, (Range){all_lent ? 0 : panel->lent_from[home], panel->step.trailing.end});
        const Range kept = {own.first, own.end - range_size(lent)};
        add_piece(solver, panel, sequences[home], home, home, kept);
        add_piece(solver, panel, sequences[home], home, other_place(home), lent);
    }
    // In an exchange these columns were one message, so each has used the room of all.
    for (int i = first_piece; solver->layout->rows.owners > 1 && i < panel->piece_count; i++)
        panel->pieces[i].columns = columns;
}
