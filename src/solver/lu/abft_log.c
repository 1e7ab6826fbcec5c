// What the end of a step owes to a guard: its checksums' update, and a note of where things went.
#include "solver.h"

static void note_worker(const Solver *solver, Range columns, Place worker) {
    const int64_t nb = solver->layout->nb;
    for (int64_t block = columns.first / nb; range_size(columns) > 0 && block * nb < columns.end;
         block++)
        solver->abft_log->workers[block] |= 1U << worker;
}

static void write_abft_log(const Solver *solver, const Panel *panel) {
    const Step *step = &panel->step;
    const int64_t *pivots = panel->pivots.at[HOST].data;
    for (int64_t k = 0; k < step->width; k++)
        solver->abft_log->pivots[step->first + k] =
            is_pivoting(solver) && is_valid_pivot(solver, step, k, pivots[k])
                ? step->first + pivots[k] - 1
                : step->first + k;
    for (Place place = 0; place < PLACE_COUNT; place++) {
        const Range lent = {panel->lent_from[place], step->trailing.end};
        note_worker(solver, range_overlap(lent, solver->storage->stored[place]),
                    other_place(place));
        if (panel->factored_on >> place & 1)
            note_worker(solver, step->panel, place);
    }
    if (panel->gpu_takes_next_panel)
        note_worker(solver, layout_step(solver->layout, step->index + 1).panel, GPU);
}

void end_step(Solver *solver, Panel *panel) {
    const Storage *storage = solver->storage;
    if (range_size(storage->guard) > 0)
        update_columns(solver, panel, storage->guard, false);
    if (solver->abft_log)
        write_abft_log(solver, panel);
    for (Place place = 0; place < PLACE_COUNT; place++) {
        const Range columns = range_overlap(panel->step.trailing, storage->stored[place]);
        call_fault_hook(solver, SITE_TRAILING, panel,
                        storage_block(storage, place, panel->step.below, columns), columns);
    }
    panel->released = scheduler_everything(solver->scheduler);
}
