// A planned test: allocated, timed and checked.
#include "control.h"
#include "record/explain.h"

#include <string.h>

// Of the ranks that take part, the first on a node reads its counters, and the first on a GPU that.
static void assign_meters(Rig *rig, bool takes_part) {
    const Group node = rig->job->node;
    struct {
        bool takes_part;
        GpuIdentity gpu;
    } mine = {takes_part, rig->profile.gpu}, *all = new_array(node.size, sizeof mine);
    group_gather_to_all(node, &mine, all, sizeof mine);
    bool reads_node = true, reads_gpu = rig->gpu && !rig->profile.simulated;
    for (int rank = 0; rank < node.rank; rank++) {
        reads_node &= !all[rank].takes_part;
        reads_gpu &= !all[rank].takes_part || strcmp(all[rank].gpu.uuid, mine.gpu.uuid) != 0;
    }
    free(all);
    if (rig->meter)
        meter_close(rig->meter);
    rig->meter =
        takes_part ? meter_open(reads_node, reads_gpu ? mine.gpu.pci_address : NULL) : NULL;
}

static void use_grid(Rig *rig, const Seating *seating) {
    Grid *grid = &rig->grid;
    const GridPosition old = grid->position, new = seating->position;
    const bool moved =
        old.p != new.p || old.q != new.q || old.row != new.row || old.column != new.column;
    if (group_reduce_one(rig->job->all, REDUCE_MAX, moved) == 0)
        return;
    if (grid->all.communicator)
        grid_close(grid);
    *grid = grid_open(rig->job, seating->takes_part, new);
    assign_meters(rig, seating->takes_part);
}

static Strategy strategy_for(const Rig *rig, const Trial *trial) {
    return (Strategy){.split = trial->local.split,
                      .panel = rig->pace->capacity.gpu_rate > 0 ? trial->result.test.panel
                                                                : PANEL_ON_CPU,
                      .rates = rig_rates(rig),
                      .reserved = rig_reserve(rig),
                      .keeps_rates = rig->request->reproducible};
}

static void rehearse(Rig *rig, const Trial *trial, Problem problem) {
    const Strategy strategy = strategy_for(rig, trial);
    problem.first_column = trial->checkpoint ? checkpoint_bookmark(trial->checkpoint).column : 0;
    generate_tables(&problem);
    lu_rehearse(&problem, &strategy, &rig->loaded);
}

static void time_solve(Course *course) {
    const Rig *rig = course->rig;
    const Problem *problem = course->problem;
    Trial *trial = course->trial;
    TestResult *result = &trial->result;
    const Strategy strategy = strategy_for(rig, trial);
    // Ranks may have fallen asleep in the first barrier; they leave the second together.
    group_barrier(rig->grid.all);
    group_barrier(rig->grid.all);
    watch_begin(&course->watch, rig, trial, problem);
    do
        trial->mine.panels = lu_solve(problem, &strategy);
    while (course_repair(course));
    watch_factored(&course->watch, rig);
    if (is_mixed(rig->precision) && course->state == COURSE_ON)
        result->refinement =
            refine_solution(problem, &rig->grid, threshold_for(rig->request, rig->precision));
    watch_end(&course->watch, rig);
    if (course->state != COURSE_ON) {
        result->gflops = 0;
        result->verdict.residual = NAN;
    }
}

static void judge_refinement(const Rig *rig, const Problem *problem, TestResult *result) {
    if (result->status == TEST_FAILED && result->refinement.iterations == MAX_ITERATIONS)
        refuse(&result->reason, "GMRES did not converge in %d iterations", MAX_ITERATIONS);
    if (!check_factors(problem, &rig->grid, &result->refinement, &result->reason))
        result->status = TEST_FAILED;
}

static void judge(const Rig *rig, const Problem *problem, TestResult *result, double *answer) {
    const Axis *columns = &problem->layout->columns;
    for (int64_t j = 0;
         answer && problem->layout->rows.me == 0 && j < axis_local(columns, result->test.n); j++)
        answer[axis_global(columns, j)] = storage_solution(problem->storage)[j];
    const double threshold = threshold_for(rig->request, rig->precision);
    result->fingerprint = fingerprint_solution(problem, &rig->grid);
    result->status = TEST_UNCHECKED;
    if (threshold > 0) {
        result->verdict = verify_solution(problem, &rig->grid);
        result->status = result->verdict.residual < threshold ? TEST_PASSED : TEST_FAILED;
    }
    if (is_mixed(rig->precision))
        judge_refinement(rig, problem, result);
}

// `problem` is NULL on a rank that sits out.
static void run_course(const Rig *rig, Trial *trial, Problem *problem) {
    TestResult *result = &trial->result;
    Course course;
    bool ready = course_open(&course, rig, trial, problem, &result->reason);
    if (ready && problem)
        generate_matrix(problem, &rig->grid);
    ready = ready && course_restore(&course, &result->reason);
    if (ready && problem)
        time_solve(&course);
    else if (ready)
        course_attend(&course);
    course_close(&course);
    if (ready && problem && course.state == COURSE_ON)
        judge(rig, problem, result, trial->answer);
}

// Collective over the grid, or with safe points over the job.
static void solve(Rig *rig, Trial *trial, FlowObserver observer) {
    TestResult *result = &trial->result;
    const Devices devices = {rig->cpu, rig->gpu, rig->grid.network};
    const bool allocated = storage_allocate(&trial->storage, devices, &result->reason);
    result->status = TEST_SKIPPED;
    const bool ready = group_agree_signed(has_safe_points(trial) ? rig->job->all : rig->grid.all,
                                          allocated, &result->reason);
    if (ready && rig->grid.member) {
        Layout layout =
            layout_create(result->test.n, result->test.nb, trial->seating.position, rig->precision);
        Problem problem = {devices, flow_open(devices, observer), &layout,
                           .storage = &trial->storage};
        if (rig->gpu)
            rehearse(rig, trial, problem);
        run_course(rig, trial, &problem);
        flow_close(problem.flow);
        layout_destroy(&layout);
    } else if (ready) {
        run_course(rig, trial, NULL);
    }
    storage_release(&trial->storage, devices);
}

// The BLAS loads each kernel when it is first used, and MPI connects ranks when they first talk. A
// small solve with the same NB has all that happen outside the timer.
static void warm_up(Rig *rig, const Trial *trial) {
    const TestCase *test = &trial->local;
    if (test->n < SMALLEST_ORDER_TO_PREPARE_FOR || rig->pace->warm_nb == test->nb)
        return;
    rig->pace->warm_nb = test->nb;
    if (!rig->grid.member)
        return;
    Trial small = {.local = *test, .seating = trial->seating, .is_warm_up = true};
    small.local.n = smaller(test->n / 4, 8 * test->nb * larger(test->p, test->q));
    small.local.guard = 0;
    small.result.test = small.local;
    const StorageShape shape = rig_storage_shape(rig, &small.local, trial->seating.position);
    storage_plan(&small.storage, &shape);
    solve(rig, &small, (FlowObserver){0});
}

// Rank 0 reports, and may have sat out.
static void share_outcome(const Rig *rig, Trial *trial) {
    TestResult outcome = trial->result;
    group_broadcast(rig->job->all, &outcome, sizeof outcome, trial->seating.placement.seats[0]);
    outcome.rank_count = trial->result.rank_count;
    outcome.lists = trial->result.lists;
    outcome.ranks = trial->result.ranks;
    trial->result = outcome;
}

// Only a comparison with deeper multiplies can tell what a small NB costs.
static void explain(Rig *rig, Trial *trial) {
    TestResult *result = &trial->result;
    if (is_telling(result) && ran_in_one_go(result) && 2 * result->test.nb < result->usual_nb)
        memcpy(trial->mine.deep_rates, rig_deep_rates(rig).multiply, sizeof trial->mine.deep_rates);
    group_gather(rig->job->all, &trial->mine, result->ranks, sizeof trial->mine);
    if (rig->job->all.rank == 0)
        result->losses = explain_losses(rig->request, &rig->job_profile, result);
}

void trial_run(Rig *rig, Trial *trial) {
    use_grid(rig, &trial->seating);
    warm_up(rig, trial);
    if (rig->grid.member || has_safe_points(trial))
        solve(rig, trial, rig->trace ? trace_observer(rig->trace) : (FlowObserver){0});
    share_outcome(rig, trial);
    report_flips(rig, trial);
    explain(rig, trial);
    rig_learn(rig, trial->histories, seconds_here(&trial->result));
    rig->pace->was_dropped = trial->mine.sits_out == SITS_TOO_SLOW;
}
