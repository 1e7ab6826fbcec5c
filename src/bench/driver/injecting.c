// Faults that the user asks for: whether they can be planted, and what became of them.
#include "control.h"

static bool is_possible_here(const RankContext *ctx, const TestRun *run, const Injection *injection,
                             Error *why) {
    const TestCase *test = &run->local;
    if (injection->rank != ctx->job->all.rank)
        return true;
    if (!run->rank_map.takes_part)
        return fail(why, "rank %d sits this test out", injection->rank);
    Layout layout =
        layout_create(test->n, test->nb, run->rank_map.position, method_for(test->precision));
    const bool possible = injection_is_possible(injection, &layout, test->precision, why);
    layout_destroy(&layout);
    return possible;
}

bool test_run_inject(const RankContext *ctx, TestRun *run, const Injection *injections, int count,
                     Error *why) {
    Error cause = {0};
    bool possible = true;
    for (int i = 0; i < count && possible; i++)
        possible = is_possible_here(ctx, run, &injections[i], &cause);
    if (count > 0 && !group_agree(ctx->job->all, possible, &cause))
        return fail(why, "--inject: %s", cause.text);
    run->injector =
        (FaultInjector){.rank = ctx->job->all.rank, .count = count, .injections = injections};
    for (int i = 0; i < count && ctx->job->all.rank == 0; i++)
        add_injection(&run->result, &injections[i], (Flip){0});
    return true;
}

void report_flips(const RankContext *ctx, TestRun *run) {
    FaultInjector *injector = &run->injector;
    for (int i = 0; i < injector->count; i++) {
        group_broadcast(ctx->job->all, &injector->flips[i], sizeof(Flip),
                        injector->injections[i].rank);
        if (ctx->job->all.rank == 0 && injector->flips[i].done)
            add_injection(&run->result, &injector->injections[i], injector->flips[i]);
    }
}
