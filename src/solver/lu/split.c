// Tells the balancer what the devices have achieved, and turns its split into ranges of columns.
#include "solver.h"

static Effort effort_since(const Tally *now, const Tally *before, DeviceIndex device, Phase phase) {
    const Effort a = now->of[device][phase], b = before->of[device][phase];
    return (Effort){a.seconds - b.seconds, a.flops - b.flops, a.bytes - b.bytes};
}

// Returns the seconds that the CPU has spent on swaps and solves since the last call.
static double observe(Solver *solver, const Step *step) {
    const Tally *now = scheduler_tally(solver->scheduler);
    Tally *before = &solver->observed;
    Observation observation = {0};
    for (Place place = 0; place < PLACE_COUNT; place++) {
        // The look-ahead's narrow gemm alone would understate the faster device's rate.
        const Effort effort = effort_since(now, before, (DeviceIndex)place, PHASE_MULTIPLY);
        const double narrow =
            2.0 * (range_size(step->below) + 2 * step->width) * step->width * step->width;
        if (effort.flops <= narrow && solver->balancer.rates.multiply[place] >=
                                          solver->balancer.rates.multiply[other_place(place)])
            continue;
        observation.flops[place] = effort.flops;
        observation.seconds[place] = effort.seconds;
        before->of[place][PHASE_MULTIPLY] = now->of[place][PHASE_MULTIPLY];
    }
    const Effort link = effort_since(now, before, ON_GPU, PHASE_BORROW);
    observation.link_bytes = link.bytes;
    observation.link_seconds = link.seconds;
    before->of[ON_GPU][PHASE_BORROW] = now->of[ON_GPU][PHASE_BORROW];
    balancer_observe(&solver->balancer, &observation);

    double other_seconds = 0;
    for (Phase phase = PHASE_SWAP; phase <= PHASE_SOLVE; phase++) {
        other_seconds += effort_since(now, before, ON_CPU, phase).seconds;
        before->of[ON_CPU][phase] = now->of[ON_CPU][phase];
    }
    return other_seconds;
}

// The CPU's time that the next panel will take, if this rank has a part in it.
static double next_panel_seconds(const Solver *solver, const Step *next) {
    if (range_size(next->panel) == 0)
        return 0;
    const PanelWork work = panel_work(solver, next);
    const int64_t hand_over = preferred_hand_over(solver, &work);
    return (hand_over == PANEL_WITHOUT_CPU ? work.held_share : work.thread_share) *
           panel_predict(&solver->chooser, &solver->balancer.rates, &work, hand_over);
}

// A cut between cache lines would misalign the borrower's operands.
static int64_t aligned_cut(Range columns, int64_t borrowed, int64_t unit) {
    const int64_t cut = smaller((columns.end - borrowed + unit / 2) / unit * unit, columns.end);
    if (borrowed <= 0)
        return columns.end;
    return borrowed >= range_size(columns) ? columns.first : cut;
}

void split_update(Solver *solver, Panel *panel) {
    const Step *step = &panel->step;
    const Range *stored = solver->storage->stored;
    panel->update.borrowed_from[HOST] = panel->update.borrowed_from[GPU] = step->trailing.end;
    panel->update.gpu_takes_next_panel = false;
    if (!solver->devices.gpu || range_size(step->below) == 0)
        return;

    const Step next = layout_step(solver->layout, step->index + 1);
    const Range on_host = range_overlap(step->trailing, stored[HOST]);
    const Range on_gpu = range_overlap(step->trailing, stored[GPU]);
    const double other_seconds = solver->strategy.keeps_rates ? 0 : observe(solver, step);
    const StepWork work = {.rows = range_size(step->below),
                           .columns = range_size(step->trailing),
                           .depth = step->width,
                           .precision = solver->storage->precision,
                           .gpu_columns = range_size(on_gpu),
                           .cpu_other_seconds = other_seconds + next_panel_seconds(solver, &next)};
    const int64_t gpu_columns = solver->strategy.split == AUTOMATIC
                                    ? balancer_split(&solver->balancer, &work)
                                    : llround(solver->strategy.split * (double)work.columns);

    // A device borrows the rightmost columns, which are off the critical path. But a faster GPU
    // shortens that path, so it borrows the next panel's columns first.
    int64_t borrowed_by_gpu = gpu_columns - work.gpu_columns;
    const int64_t urgent = range_size(range_overlap(next.panel, on_host));
    const Rates *rates = &solver->balancer.rates;
    if (urgent > 0 && borrowed_by_gpu >= urgent && rates->multiply[GPU] > rates->multiply[HOST]) {
        panel->update.gpu_takes_next_panel = true;
        borrowed_by_gpu -= urgent;
    }
    panel->update.borrowed_from[HOST] = aligned_cut(on_host, borrowed_by_gpu, column_unit(solver));
    panel->update.borrowed_from[GPU] =
        aligned_cut(on_gpu, work.gpu_columns - gpu_columns, column_unit(solver));
}
