#include "watch.h"

#include <math.h>

// The last steps have this share of the flops.
static const double LAST_STEPS = 0.01;

static double flops_before(const Watch *watch, int64_t step) {
    const int64_t n = watch->trial->local.n;
    return linpack_flops(n) - linpack_flops(larger(n - step * watch->nb, 0));
}

// Its multiplies are running totals, until watch_end.
static void end_stage(Watch *watch, int64_t end_step, double seconds) {
    TestResult *result = &watch->trial->result;
    const Tally *tally = flow_tally(watch->flow);
    const int64_t first = watch->stage_start;
    watch->stage_start = end_step;
    for (Place place = 0; place < PLACE_COUNT; place++) {
        const Effort now = tally->of[place][PHASE_MULTIPLY], before = watch->multiplied[place];
        RateHistory *history = &watch->trial->histories[place];
        history->efforts[history->count++] =
            (Effort){.seconds = now.seconds - before.seconds, .flops = now.flops - before.flops};
        watch->multiplied[place] = now;
    }
    result->stages[result->stage_count++] = (Stage){
        .first_step = first,
        .flops = flops_before(watch, end_step) - flops_before(watch, first),
        .end_seconds = seconds,
        .multiplied = {tally->of[HOST][PHASE_MULTIPLY].flops, tally->of[GPU][PHASE_MULTIPLY].flops},
    };
}

void watch_step(Watch *watch, const Step *step) {
    if (step->width == 0)
        return;
    const int64_t finished = larger(step->index - 1, 0);
    const double seconds = clock_seconds() - watch->began, all = flops_before(watch, watch->steps);
    if (finished - watch->stage_start >= watch->steps_per_stage)
        end_stage(watch, finished, seconds);
    if (!watch->in_last_steps && flops_before(watch, finished) >= (1 - LAST_STEPS) * all) {
        watch->in_last_steps = true;
        watch->trial->mine.before_last_steps = flow_ledger(watch->flow);
    }
    progress_show(&watch->progress, flops_before(watch, finished), seconds);
}

void watch_begin(Watch *watch, const Rig *rig, Trial *trial, const Problem *problem) {
    const Layout *layout = problem->layout;
    *watch = (Watch){.trial = trial,
                     .flow = problem->flow,
                     .nb = layout->nb,
                     .steps = layout->steps,
                     .steps_per_stage = larger(divide_up(layout->steps, MAX_STAGES - 1), 1),
                     .clocks = rig->cpu->clocks(rig->cpu)};
    if (rig->shows_progress && !trial->is_warm_up && rig->grid.all.rank == 0)
        watch->progress =
            progress_begin(layout->n, linpack_flops(layout->n), rig->profile.simulated);
    if (rig->gpu && !trial->is_warm_up)
        rig->gpu->mark_timed(rig->gpu, true);
    meter_start(rig->meter);
    flow_start_ledger(problem->flow);
    if (was_resumed(&trial->result))
        end_stage(watch, problem->first_column / layout->nb, trial->result.saves.earlier_seconds);
    else
        trial->result.start = time(NULL);
    watch->began = clock_seconds() - trial->result.saves.earlier_seconds;
}

void watch_pause(Watch *watch) {
    flow_finish(watch->flow, flow_everything(watch->flow));
    flow_shut_ledger(watch->flow, true);
    watch->paused = clock_seconds();
}

void watch_go_on(Watch *watch) {
    watch->trial->mine.paused_seconds += clock_seconds() - watch->paused;
    flow_shut_ledger(watch->flow, false);
}

static void sum_stages(TestResult *result, Group grid) {
    double totals[MAX_STAGES + 1][PLACE_COUNT] = {0};
    for (int stage = 0; stage < result->stage_count; stage++)
        for (Place place = 0; place < PLACE_COUNT; place++)
            totals[stage + 1][place] = result->stages[stage].multiplied[place];
    group_reduce(grid, REDUCE_SUM, (double *)totals, (result->stage_count + 1L) * PLACE_COUNT);
    for (int stage = 0; stage < result->stage_count; stage++)
        for (Place place = 0; place < PLACE_COUNT; place++)
            result->stages[stage].multiplied[place] =
                totals[stage + 1][place] - totals[stage][place];
}

void watch_factored(Watch *watch, const Rig *rig) {
    RankResult *mine = &watch->trial->mine;
    mine->seconds = seconds_since(watch->began);
    mine->ledger = flow_ledger(watch->flow);
    if (!watch->in_last_steps)
        mine->before_last_steps = mine->ledger;
    const CpuClocks clocks = rig->cpu->clocks(rig->cpu);
    if (clocks.watched > watch->clocks.watched)
        mine->preempted_share = fmin(fmax(clocks.preempted - watch->clocks.preempted, 0) /
                                         (clocks.watched - watch->clocks.watched),
                                     0.99);
}

void watch_end(Watch *watch, const Rig *rig) {
    TestResult *result = &watch->trial->result;
    RankResult *mine = &watch->trial->mine;
    double seconds[] = {mine->seconds,
                        is_mixed(rig->precision) ? clock_seconds() - watch->began : mine->seconds};
    group_reduce(rig->grid.all, REDUCE_MAX, seconds, COUNT_OF(seconds));
    if (rig->gpu && !watch->trial->is_warm_up)
        rig->gpu->mark_timed(rig->gpu, false);
    result->factor_seconds = seconds[0];
    result->seconds = seconds[1];
    mine->tally = *flow_tally(watch->flow);
    result->end = time(NULL);
    mine->energy = meter_stop(rig->meter);
    progress_end(&watch->progress);
    result->gflops = result->test.n > 0 ? linpack_flops(result->test.n) / result->seconds / 1e9 : 0;
    end_stage(watch, watch->steps, result->factor_seconds);
    sum_stages(result, rig->grid.all);
}
