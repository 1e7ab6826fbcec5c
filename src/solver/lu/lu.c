// The step loop: right-looking LU with look-ahead.
#include "solver.h"

enum { MAX_PARTS = 3, NARROWEST_PART_BLOCKS = 4 };

// The update goes in up to three parts, so that one part's row exchange overlaps another's gemm.
// The cuts lie at 1/2, 3/4, 7/8, ... of the rank's columns, and stay there for many steps. A cut
// that moved with each step would make a part wait for two parts of the step before.
static int cut_into_parts(const Layout *layout, Range columns, Range *parts) {
    const int64_t blocks = divide_up(columns.end, layout->nb);
    // With no exchange to overlap, two are enough to keep threads from waiting for one another.
    const int most = layout->rows.owners > 1 ? MAX_PARTS : 2;
    int count = 0;
    for (int64_t right = blocks / 2; right >= NARROWEST_PART_BLOCKS && count < most - 1;
         right /= 2) {
        const int64_t cut = (blocks - right) * layout->nb;
        if (cut > columns.first) {
            parts[count++] = (Range){columns.first, cut};
            columns.first = cut;
        }
    }
    parts[count++] = columns;
    return count;
}

// Stores the panel, and plans the row swaps and each device's share of the update.
static void begin_step(Solver *solver, Panel *panel) {
    const Mirror lists = slot_of(solver, &panel->step)->swap_lists;
    store_panel(solver, panel);
    plan_swaps(solver, panel, range_from(0, panel->step.width), MATRIX_ROWS, lists,
               &panel->update.swaps);
    Sequence upload = sequence_begin(solver->scheduler, QUEUE_PANEL, PHASE_SWAP);
    enqueue(&upload, op_transfer(lists, HOST, GPU));
    panel->update.swaps_uploaded = upload.done;
    split_update(solver, panel);
}

static void end_step(Solver *solver, Panel *panel) {
    const Storage *storage = solver->storage;
    if (range_size(storage->abft.columns) > 0)
        update_columns(solver, panel, storage->abft.columns, REMAINDER);
    if (solver->problem->abft_log)
        log_step(solver, panel, solver->problem->abft_log);
    for (Place place = 0; place < PLACE_COUNT; place++) {
        const Range columns = range_overlap(panel->step.trailing, storage->stored[place]);
        call_fault_hook(solver, SITE_TRAILING, panel,
                        storage_block(storage, place, panel->step.below, columns), columns);
    }
    // The next step in this slot takes over its buffers.
    panel->released = scheduler_all_done(solver->scheduler);
}

static bool pass_safe_point(const Solver *solver, const Step *step) {
    const SafePoint point = solver->problem->safe_point;
    return !point.reached || point.reached(point.context, step);
}

// This rank's next panel, if that is within the look-ahead; otherwise the step after `step`.
static Step step_to_look_ahead_to(const Solver *solver, const Step *step) {
    for (int ahead = 1; ahead < solver->storage->slot_count; ahead++) {
        const Step later = layout_step(solver->layout, step->index + ahead);
        if (range_size(later.panel) > 0)
            return later;
    }
    return layout_step(solver->layout, step->index + 1);
}

// False if it was stopped at a safe point.
static bool getrf(Solver *solver, int64_t first_column) {
    const Layout *layout = solver->layout;
    Step step = layout_step_from(layout, first_column);
    while (step.width > 0) {
        // P A(:, panel) = L U, while the rest of the last step's update runs.
        Panel *panel = getrf_panel(solver, &step);
        if (!pass_safe_point(solver, &step))
            return false;
        begin_step(solver, panel);

        // A22 -= L21 (L11^-1 P A12), the next panel's columns first. These calls only queue work.
        const Step ahead = step_to_look_ahead_to(solver, &step);
        update_columns(solver, panel, ahead.panel, LOOK_AHEAD);
        Range parts[MAX_PARTS];
        const int part_count = cut_into_parts(layout, ahead.trailing, parts);
        for (int part = 0; part < part_count; part++)
            update_columns(solver, panel, parts[part], REMAINDER);
        end_step(solver, panel);
        step = layout_step(layout, step.index + 1);
    }
    return pass_safe_point(solver, &step);
}

static Solver *solver_create(const Problem *problem, const Strategy *strategy) {
    const Layout *layout = problem->layout;
    Solver *solver = new_array(1, sizeof *solver);
    *solver = (Solver){
        .problem = problem,
        .scheduler = problem->scheduler,
        .devices = problem->devices,
        .layout = layout,
        .storage = problem->storage,
        .messenger = problem->messenger,
        .strategy = *strategy,
        .swap_scratch = new_array(5 * layout->nb, sizeof(int64_t)),
        .candidate = new_array(CANDIDATE_HEADER + layout->nb, sizeof(double)),
        .balancer = {.rates = strategy->rates},
        .chooser = panel_chooser_create(layout->nb, problem->storage->method),
        // cuSOLVER, which only pivoting needs, may block the main thread until it is done.
        .held_share = problem->storage->method.pivots ? 1 : 0,
        .observed = *scheduler_tally(problem->scheduler),
    };
    for (int slot = 0; slot < MAX_PANEL_SLOTS; slot++)
        swap_plan_init(&solver->panels[slot].update.swaps, layout->rows.owners);
    swap_plan_init(&solver->leaf_swaps, layout->rows.owners);
    return solver;
}

static void solver_destroy(Solver *solver) {
    for (int slot = 0; slot < MAX_PANEL_SLOTS; slot++)
        swap_plan_destroy(&solver->panels[slot].update.swaps);
    swap_plan_destroy(&solver->leaf_swaps);
    free(solver->swap_scratch);
    free(solver->candidate);
    free(solver);
}

PanelCounts lu_solve(const Problem *problem, const Strategy *strategy) {
    if (problem->layout->n == 0)
        return (PanelCounts){0};
    Solver *solver = solver_create(problem, strategy);
    const bool is_factored = getrf(solver, problem->first_column);
    scheduler_drain(problem->scheduler);
    if (is_factored && problem->storage->method.carries_b)
        back_solve(problem);
    const PanelCounts counts = solver->panel_counts;
    solver_destroy(solver);
    return counts;
}
