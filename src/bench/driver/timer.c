#include "control.h"

#include <math.h>

// The last steps have this share of the flops.
static const double LAST_STEPS = 0.01;

static double flops_before(const Watch *watch, int64_t step) {
    const int64_t n = watch->run->local.n;
    return linpack_flops(n) - linpack_flops(larger(n - step * watch->nb, 0));
}

// Its multiplies are running totals, until watch_end.
static void end_stage(Watch *watch, int64_t end_step, double seconds) {
    TestResult *result = &watch->run->result;
    const Tally *tally = scheduler_tally(watch->scheduler);
    const int64_t first = watch->stage_start;
    watch->stage_start = end_step;
    for (Place place = 0; place < PLACE_COUNT; place++) {
        const Effort now = tally->of[place][PHASE_MULTIPLY], before = watch->multiplied[place];
        RateHistory *history = &watch->run->histories[place];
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
        watch->run->mine.before_last_steps = scheduler_ledger(watch->scheduler);
    }
    progress_show(&watch->progress, flops_before(watch, finished), seconds);
}

void watch_begin(Watch *watch, const RankContext *ctx, TestRun *run, const Problem *problem) {
    const Layout *layout = problem->layout;
    *watch = (Watch){.run = run,
                     .scheduler = problem->scheduler,
                     .nb = layout->nb,
                     .steps = layout->steps,
                     .steps_per_stage = larger(divide_up(layout->steps, MAX_STAGES - 1), 1),
                     .clocks = ctx->cpu->clocks(ctx->cpu)};
    if (ctx->shows_progress && !run->is_warm_up && ctx->grid.all.rank == 0)
        watch->progress =
            progress_begin(layout->n, linpack_flops(layout->n), ctx->profile.simulated);
    if (ctx->gpu && !run->is_warm_up)
        ctx->gpu->mark_timed(ctx->gpu, true);
    meter_start(ctx->meter);
    scheduler_start_ledger(problem->scheduler);
    if (was_resumed(&run->result))
        end_stage(watch, problem->first_column / layout->nb, run->result.saves.earlier_seconds);
    else
        run->result.start = time(NULL);
    watch->began = clock_seconds() - run->result.saves.earlier_seconds;
}

void watch_pause(Watch *watch) {
    scheduler_drain(watch->scheduler);
    scheduler_shut_ledger(watch->scheduler, true);
    watch->paused = clock_seconds();
}

void watch_go_on(Watch *watch) {
    watch->run->mine.paused_seconds += clock_seconds() - watch->paused;
    scheduler_shut_ledger(watch->scheduler, false);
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

void watch_factored(Watch *watch, const RankContext *ctx) {
    RankResult *mine = &watch->run->mine;
    mine->seconds = seconds_since(watch->began);
    mine->ledger = scheduler_ledger(watch->scheduler);
    if (!watch->in_last_steps)
        mine->before_last_steps = mine->ledger;
    const CpuClocks clocks = ctx->cpu->clocks(ctx->cpu);
    if (clocks.watched > watch->clocks.watched)
        mine->preempted_share = fmin(fmax(clocks.preempted - watch->clocks.preempted, 0) /
                                         (clocks.watched - watch->clocks.watched),
                                     0.99);
}

void watch_end(Watch *watch, const RankContext *ctx) {
    TestResult *result = &watch->run->result;
    RankResult *mine = &watch->run->mine;
    double seconds[] = {mine->seconds,
                        is_mixed(ctx->precision) ? clock_seconds() - watch->began : mine->seconds};
    group_reduce(ctx->grid.all, REDUCE_MAX, seconds, COUNT_OF(seconds));
    if (ctx->gpu && !watch->run->is_warm_up)
        ctx->gpu->mark_timed(ctx->gpu, false);
    result->factor_seconds = seconds[0];
    result->seconds = seconds[1];
    mine->tally = *scheduler_tally(watch->scheduler);
    result->end = time(NULL);
    mine->energy = meter_stop(ctx->meter);
    progress_end(&watch->progress);
    result->gflops = result->test.n > 0 ? linpack_flops(result->test.n) / result->seconds / 1e9 : 0;
    end_stage(watch, watch->steps, result->factor_seconds);
    sum_stages(result, ctx->grid.all);
}
