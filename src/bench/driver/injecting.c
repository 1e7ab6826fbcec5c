// Faults that the user asks for: whether they can be planted, and what became of them.
#include "control.h"
#include "report/text/report.h"

static bool is_possible_here(const Rig *rig, const Trial *trial, const Injection *injection,
                             Reason *why) {
    const TestCase *test = &trial->local;
    if (injection->rank != rig->job->all.rank)
        return true;
    if (!trial->seating.takes_part)
        return refuse(why, "rank %d sits this test out", injection->rank);
    Layout layout = layout_create(test->n, test->nb, trial->seating.position, test->precision);
    const bool possible = injection_is_possible(injection, &layout, test->precision, why);
    layout_destroy(&layout);
    return possible;
}

bool trial_inject(const Rig *rig, Trial *trial, const Injection *injections, int count,
                  Reason *why) {
    Reason cause = {0};
    bool possible = true;
    for (int i = 0; i < count && possible; i++)
        possible = is_possible_here(rig, trial, &injections[i], &cause);
    if (count > 0 && !group_agree(rig->job->all, possible, &cause))
        return refuse(why, "--inject: %s", cause.text);
    trial->sabotage =
        (Sabotage){.rank = rig->job->all.rank, .count = count, .injections = injections};
    for (int i = 0; i < count && rig->job->all.rank == 0; i++)
        add_injection(&trial->result, &injections[i], (Flip){0});
    return true;
}

void report_flips(const Rig *rig, Trial *trial) {
    Sabotage *sabotage = &trial->sabotage;
    for (int i = 0; i < sabotage->count; i++) {
        group_broadcast(rig->job->all, &sabotage->flips[i], sizeof(Flip),
                        sabotage->injections[i].rank);
        if (rig->job->all.rank == 0 && sabotage->flips[i].done)
            add_injection(&trial->result, &sabotage->injections[i], sabotage->flips[i]);
    }
}
