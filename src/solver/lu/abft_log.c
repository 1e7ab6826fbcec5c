// Notes where each step's rows and columns went, so that ABFT can trace a fault to its device.
#include "solver.h"

static void note_worker(AbftLog *log, int64_t nb, Range columns, Place worker) {
    for (int64_t block = columns.first / nb; range_size(columns) > 0 && block * nb < columns.end;
         block++)
        log->workers[block] |= 1U << worker;
}

void log_step(const Solver *solver, const Panel *panel, AbftLog *log) {
    const Step *step = &panel->step;
    const int64_t nb = solver->layout->nb;
    for (int64_t k = 0; k < step->width; k++)
        log->pivots[step->first + k] = pivot_row(solver, panel, k);
    for (Place home = 0; home < PLACE_COUNT; home++) {
        const Range borrowed = {panel->update.borrowed_from[home], step->trailing.end};
        note_worker(log, nb, range_overlap(borrowed, solver->storage->stored[home]),
                    other_place(home));
        if (panel->factored_on >> home & 1)
            note_worker(log, nb, step->panel, home);
    }
    if (panel->update.gpu_takes_next_panel)
        note_worker(log, nb, layout_step(solver->layout, step->index + 1).panel, GPU);
}
