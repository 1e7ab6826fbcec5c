// The step loop: right-looking LU with a look-ahead of one panel.
#include "solver.h"

enum { MAX_PARTS = 3, NARROWEST_PART_BLOCKS = 4 };

// The update goes in up to three parts, so that one's row exchange hides under the others'
// multiplies. The cuts lie at 1/2, 3/4, 7/8, ... of the rank's columns. As the left part runs
// out the right one is halved, so a part never waits for more than one of the step before.
static int cut_into_parts(const Layout *layout, Range columns, Range *parts) {
    const int64_t blocks = divide_up(columns.end, layout->nb);
    // With no exchange to hide, two are enough to keep threads from waiting for one another.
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

// Plans the step from its panel's pivots.
static void begin_step(Solver *solver, Panel *panel) {
    const Mirror lists = solver->storage->swap_lists[panel->step.index % PANEL_SLOTS];
    store_panel(solver, panel);
    plan_swaps(solver, panel, range_from(0, panel->step.width), false, lists, &panel->plan);
    Sequence upload = sequence_begin(solver->scheduler, QUEUE_PANEL, PHASE_SWAP);
    if (solver->devices.gpu)
        enqueue(&upload, op_transfer(lists, HOST, GPU));
    panel->plan_arrived = upload.reached;
    share_update(solver, panel);
}

static bool pass_safe_point(const Solver *solver, const Step *step) {
    return !solver->safe_point.reached ||
           solver->safe_point.reached(solver->safe_point.context, step);
}

// False if it was stopped.
static bool factor_matrix(Solver *solver, int64_t first_column) {
    const Layout *layout = solver->layout;
    Step step = layout_step_from(layout, first_column);
    while (step.width > 0) {
        // P A(:, panel) = L U, while the rest of the last step's update runs.
        Panel *panel = getrf_panel(solver, &step);
        if (!pass_safe_point(solver, &step))
            return false;
        begin_step(solver, panel);

        // A22 -= L21 (L11^-1 P A12), the next panel's columns first. These calls only queue work.
        const Step next = layout_step(layout, step.index + 1);
        update_columns(solver, panel, next.panel, true);
        Range parts[MAX_PARTS];
        const int part_count = cut_into_parts(layout, next.trailing, parts);
        for (int part = 0; part < part_count; part++)
            update_columns(solver, panel, parts[part], false);
        end_step(solver, panel);
        step = next;
    }
    return pass_safe_point(solver, &step);
}

static Solver *solver_create(const Problem *problem, const Strategy *strategy) {
    const Layout *layout = problem->layout;
    Solver *solver = new_array(1, sizeof *solver);
    *solver = (Solver){
        .scheduler = problem->scheduler,
        .devices = problem->devices,
        .layout = layout,
        .storage = problem->storage,
        .strategy = *strategy,
        .safe_point = problem->safe_point,
        .abft_log = problem->abft_log,
        .fault_hook = problem->fault_hook,
        .sources = new_array(2 * layout->nb, sizeof(int64_t)),
        .targets = new_array(layout->nb, sizeof(int64_t)),
        .candidate = new_array(CANDIDATE_HEADER + layout->nb, sizeof(double)),
        .balancer = {.rates = strategy->rates},
        .chooser = panel_chooser_create(layout->nb, problem->storage->precision),
        // cuSOLVER may not return until it is done.
        .held_share = is_mixed(problem->storage->precision) ? 0 : 1,
        .observed = *scheduler_tally(problem->scheduler),
    };
    for (int slot = 0; slot < PANEL_SLOTS; slot++)
        swap_plan_init(&solver->panels[slot].plan, layout->rows.owners);
    swap_plan_init(&solver->leaf_plan, layout->rows.owners);
    return solver;
}

static void solver_destroy(Solver *solver) {
    for (int slot = 0; slot < PANEL_SLOTS; slot++)
        swap_plan_destroy(&solver->panels[slot].plan);
    swap_plan_destroy(&solver->leaf_plan);
    free(solver->sources);
    free(solver->targets);
    free(solver->candidate);
    free(solver);
}

PanelCounts lu_solve(const Problem *problem, const Strategy *strategy) {
    if (problem->layout->n == 0)
        return (PanelCounts){0};
    Solver *solver = solver_create(problem, strategy);
    if (factor_matrix(solver, problem->first_column) && is_pivoting(solver))
        back_solve(problem);
    scheduler_wait(problem->scheduler, scheduler_everything(problem->scheduler));
    const PanelCounts counts = solver->panel_counts;
    solver_destroy(solver);
    return counts;
}
