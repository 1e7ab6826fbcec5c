// Everything about a test that is settled before it allocates.
#include "test_run.h"

RankResult describe_share(const TestCase *test, GridPosition position, const Storage *storage) {
    const LocalSize size = layout_size(test->n, test->nb, position);
    const double rows = (double)size.rows, columns = (double)size.columns;
    const Range on_gpu = storage->stored[GPU];
    return (RankResult){
        .takes_part = true,
        .row = position.row,
        .column = position.column,
        .matrix_share = test->n > 0 ? rows * columns / ((double)test->n * (double)test->n) : 0,
        .stored_on_gpu = (double)range_size(on_gpu) / (double)larger(on_gpu.end, 1),
        .memory_bytes = {storage->bytes[HOST], storage->bytes[GPU]},
    };
}

static void describe_part(const Rig *rig, bool chose_grid, Trial *trial) {
    const Request *request = rig->request;
    const Seating *seating = &trial->seating;
    const Group all = rig->job->all;
    RankResult *mine = &trial->mine;
    if (seating->takes_part)
        *mine = describe_share(&trial->local, seating->position, &trial->storage);
    const double rate = rig_rank_rate(rig, trial->local.split);
    mine->planned_rate = rig->pace->calibrated && !rig->allotment.is_coreless ? rate : 0;
    mine->planned_rates = rig_rates(rig);
    mine->split_is_fixed = rig->gpu && trial->local.split != AUTOMATIC;

    const bool eligible = seating->takes_part || chose_grid;
    const double claim = !eligible                           ? 0
                         : request->balance == BALANCE_OFF   ? 1
                         : request->balance == BALANCE_GIVEN ? request->weights.values[all.rank]
                                                             : rate;
    mine->share_wanted = claim / group_reduce_one(all, REDUCE_SUM, claim);
    // In a grid that is kept, a rank too slow to be dealt a block only passes messages on.
    const bool slow = mine->share_wanted * all.size < 0.5;
    if (!seating->takes_part)
        mine->sits_out = eligible && slow ? SITS_TOO_SLOW : SITS_BEYOND_GRID;
    else if (seating->placement.weighted && slow && mine->matrix_share == 0)
        mine->sits_out = SITS_TOO_SLOW;

    mine->reserved = rig_reserve(rig);
    mine->threads = rig->roles.compute.count;
    snprintf(mine->multiply_kernel, sizeof mine->multiply_kernel, "%s",
             cpu_kernel_name(rig->kernel));
    mine->host_cores = rig->roles.host.count;
    mine->cores = usable_cores(&rig->allotment);
    mine->core_time = core_time(&rig->allotment);
    mine->cpu_quota = rig->allotment.quota.cgroup_cpus;
    mine->shares_cores = rig->allotment.shares_cores;
    const CoreSpan computing = rig->roles.compute_span;
    mine->compute_cpus = cpu_set_of(rig->allotment.cores.cpus + computing.first,
                                    mine->cores > 0 ? computing.count : 0);
    mine->host_cpus = cpu_set_of(rig->roles.host.cpus, rig->roles.host.count);
}

// With a diagonal of the other entries' magnitudes, that of order 1 is zero, and that of order 2
// has two equal rows but for their scale.
static bool has_solution(const TestCase *test, Reason *why) {
    return !is_mixed(test->precision) || test->n == 0 || test->n > 2 ||
           refuse(why, "the HPL-MxP matrix of order %lld is singular; take N of 3 or more",
                  (long long)test->n);
}

static bool prepare_devices(Rig *rig, const TestCase *test, Reason *why) {
    rig_divide_cores(rig, test->p * test->q);
    rig->job->sits_out = rig->offer.sits_out;
    if (!rig->only_plans) {
        rig_choose_kernel(rig, test);
        if (!rig_assign_cores(rig, test->host_cores, why))
            return false;
        rig_calibrate(rig, test->n);
    }
    // The measured rates may have changed whether the GPU deserves a core.
    return rig_assign_cores(rig, test->host_cores, why);
}

void trial_plan(Rig *rig, TestCase test, Trial *trial) {
    const Group all = rig->job->all;
    TestResult *result = &trial->result;
    rig_use_precision(rig, test.precision);
    // A short test takes the squarest grid of all the ranks.
    const bool choose_grid = test.p == AUTOMATIC && rig_is_long(rig, test.n);
    choose_defaults(&rig->pace->capacity, &test);
    *trial = (Trial){.result = {.test = test, .status = TEST_SKIPPED},
                     .local = test_on_rank(test, &rig->settings)};
    if (!has_solution(&test, &result->reason) ||
        !prepare_devices(rig, &trial->local, &result->reason)) {
        result->fit = FIT_NO;
        return;
    }
    result->fit = fit_in_memory(rig, choose_grid, trial, &result->reason) ? FIT_YES : FIT_NO;
    result->status = result->fit == FIT_YES ? TEST_PLANNED : TEST_SKIPPED;
    result->test.p = trial->local.p;
    result->test.q = trial->local.q;
    TestCase usual = result->test;
    usual.nb = AUTOMATIC;
    choose_defaults(&rig->pace->capacity, &usual);
    result->usual_nb = usual.nb;
    result->weighted = trial->seating.placement.weighted;
    result->memory_bytes = (int64_t)group_reduce_one(
        all, REDUCE_SUM, (double)(trial->storage.bytes[HOST] + trial->storage.bytes[GPU]));
    describe_part(rig, choose_grid, trial);
    result->rank_count = all.rank == 0 ? all.size : 0;
    result->ranks = new_array(result->rank_count, sizeof *result->ranks);
    group_gather(rig->job->all, &trial->mine, trial->result.ranks, sizeof trial->mine);
    rig->job->sits_out = !trial->seating.takes_part;
}

void trial_discard(Trial *trial) {
    placement_destroy(&trial->seating.placement);
    free(trial->result.ranks);
    json_decref(trial->result.lists.faults);
    json_decref(trial->result.lists.injected);
}
