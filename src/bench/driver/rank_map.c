// Gathers what each rank can do, and has rank 0 place them all.
#include "test_run.h"

#include <math.h>

// A calibration is short and its rates scatter; a whole test's do much less.
static const double LEARNED_NOISE = 0.06;

double rig_rank_rate(const Rig *rig, double split) {
    const Rates rates = rig_rates(rig);
    const double cpu = rates.multiply[HOST], gpu = rates.multiply[GPU];
    return split == AUTOMATIC || !rig->gpu ? cpu + gpu : fmin(gpu / split, cpu / (1 - split));
}

// A node's ranks divide its memory as they divide its work. One beyond the grid has a rate of 0.
static double room_for(const Rig *rig, const TestCase *test, double rate, double node_bytes) {
    const double node_rate = group_reduce_one(rig->job->node, REDUCE_SUM, rate);
    const double part = rate > 0 ? rate / node_rate : 0;
    const double bytes = fmin(node_bytes * part, rig_process_bytes(rig)) +
                         (rig_gpu_is_integrated(rig) ? 0 : (double)rig->profile.gpu_budget);
    return bytes / ((double)matrix_element_bytes(test->precision) * (double)larger(test->n, 1) *
                    (double)(test->n + 1));
}

static Standing standing_of(const Rig *rig, const TestCase *test, bool eligible, double node_bytes,
                            double thrift) {
    const Request *request = rig->request;
    Standing standing = {.room = INFINITY, .host = rig->node_index};
    if (request->balance == BALANCE_GIVEN) {
        // Scaled, because a grid is chosen by weighing rates against the time of messages.
        double sum = 0;
        for (int rank = 0; rank < request->weights.count; rank++)
            sum += request->weights.values[rank];
        standing.rate = request->weights.values[rig->job->all.rank] / sum *
                        (rig->pace->capacity.cpu_rate + rig->pace->capacity.gpu_rate);
    } else {
        standing.rate = rig_rank_rate(rig, test->split);
        standing.room = thrift * room_for(rig, test, eligible ? standing.rate : 0, node_bytes);
    }
    return standing;
}

// One rank decides, so that no difference in rounding between nodes can split the job.
static void announce(Group all, Placement *placement) {
    Placement decided = *placement;
    group_broadcast(all, &decided, sizeof decided, 0);
    if (all.rank > 0) {
        *placement = placement_plain(decided.p, decided.q, false);
        placement->weighted = decided.weighted;
        placement->overfull = decided.overfull;
    }
    group_broadcast(all, placement->seats, (int64_t)sizeof(int) * decided.p * decided.q, 0);
    group_broadcast(all, placement->weights, (int64_t)sizeof(double) * (decided.p + decided.q), 0);
}

Seating seat_ranks(const Rig *rig, const TestCase *test, bool choose_grid, double node_bytes,
                   double thrift) {
    const Group all = rig->job->all;
    Seating seating = {0};
    const bool too_fine = test->n / test->nb > MAX_WEIGHTED_BLOCKS;
    if (rig->request->balance == BALANCE_OFF || all.size == 1 || too_fine) {
        seating.placement = placement_plain(test->p, test->q, test->column_major);
    } else {
        const bool eligible = choose_grid || all.rank < test->p * test->q;
        const Standing mine = standing_of(rig, test, eligible, node_bytes, thrift);
        Standing *standings = new_array(all.rank == 0 ? all.size : 0, sizeof *standings);
        group_gather(all, &mine, standings, sizeof mine);
        const bool given = rig->request->balance == BALANCE_GIVEN;
        const PlacementTask task = {.standings = standings,
                                    .ranks = all.size,
                                    .n = test->n,
                                    .nb = test->nb,
                                    .p = choose_grid ? 0 : test->p,
                                    .q = choose_grid ? 0 : test->q,
                                    .column_major = test->column_major,
                                    .noise = given                            ? 0
                                             : rig->pace->learned_seconds > 0 ? LEARNED_NOISE
                                                                              : CALIBRATION_NOISE};
        if (all.rank == 0)
            seating.placement = placement_choose(&task);
        announce(all, &seating.placement);
        free(standings);
    }
    seating.takes_part = placement_find(&seating.placement, all.rank, &seating.position);
    return seating;
}
