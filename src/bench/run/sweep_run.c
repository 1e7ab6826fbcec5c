// Runs the tests of a sweep in turn, as often as asked.
#include "sweep_run.h"

#include "runtime/machine/signals.h"

bool has_enough_ranks(const Request *request, int ranks, Error *why) {
    for (int i = 0; i < request->p.count; i++) {
        const long long p = request->p.values[i], q = request->q.values[i];
        if (p != AUTOMATIC && p * q > ranks)
            return fail(why,
                        "%s%s: the grid %lldx%lld needs %lld ranks and the job has %d; start it "
                        "with mpiexec -n %lld, or give another --grid",
                        request->grids_from_file ? request->input_path : "--grid",
                        request->grids_from_file ? ": lines 11 and 12" : "", p, q, p * q, ranks,
                        p * q);
    }
    return true;
}

// Some of the time limit is kept for closing the outputs, and for the launcher.
static double deadline_of(const SweepRun *sweep) {
    const double limit = sweep->ctx->request->time_limit;
    return limit > 0 ? sweep->ctx->job->began + limit - fmin(0.5 + 0.01 * limit, 30) : 0;
}

// A test cannot stop before its first step, so there must be time to get there.
static bool must_stop_before(const SweepRun *sweep, const TestRun *run) {
    const double setup_rate = 5e8; // bytes a second, allocated and generated
    const double setup =
        (double)run->storage.bytes[HOST] / setup_rate * (sweep->checkpoint ? 2 : 1);
    if (!sweep->checkpoint && run->deadline == 0 && !is_burn_in(sweep->ctx->request))
        return false;
    const bool stops =
        signals_heard() || (run->deadline != 0 && clock_seconds() + setup > run->deadline);
    return group_reduce_one(sweep->ctx->job->all, REDUCE_MAX, stops) > 0;
}

static bool has_begun_test(const SweepRun *sweep) {
    return sweep->checkpoint && checkpoint_bookmark(sweep->checkpoint).test_is_begun;
}

static void conclude_test(SweepRun *sweep, const TestResult *result) {
    outputs_add(&sweep->outputs, sweep->finished_tests, result, NULL);
    sweep->skipped_in_a_row = result->status == TEST_SKIPPED ? sweep->skipped_in_a_row + 1 : 0;
}

// False if the sweep cannot go on from it.
static bool run_test(SweepRun *sweep, TestCase test) {
    TestRun run;
    const TestResult *result = &run.result;
    sweep->outputs.under_way = result;
    test_run_plan(sweep->ctx, test, &run);
    run.checkpoint = sweep->checkpoint;
    run.deadline = deadline_of(sweep);
    const Request *request = sweep->ctx->request;
    if (result->status == TEST_PLANNED &&
        !test_run_inject(sweep->ctx, &run, request->injections, request->injection_count,
                         &run.result.reason))
        run.result.status = TEST_SKIPPED;
    const bool stops = must_stop_before(sweep, &run);
    if (!stops && result->status == TEST_PLANNED) {
        outputs_announce(&sweep->outputs, result);
        test_run_execute(sweep->ctx, &run);
    }
    sweep->outputs.under_way = NULL;
    if (stops)
        job_worsen(sweep->ctx->job, EXIT_STOPPED);
    else
        conclude_test(sweep, result);
    // A saved matrix that this job cannot take up stays for one that can.
    const bool finished = !stops && result->status != TEST_STOPPED &&
                          !(has_begun_test(sweep) && result->status == TEST_SKIPPED);
    if (finished)
        save_result(sweep, result);
    test_run_discard(&run);
    return finished;
}

// A sweep in which every test is skipped is not repeated.
static bool wants_another_pass(const SweepRun *sweep) {
    const Request *request = sweep->ctx->request;
    const int64_t passes = sweep->finished_tests / sweep_length(request);
    bool again =
        sweep->skipped_in_a_row < sweep_length(request) &&
        (request->repeat_seconds > 0 ? clock_seconds() < sweep->began + request->repeat_seconds
                                     : passes < request->repeat_count);
    group_broadcast(sweep->ctx->job->all, &again, sizeof again, 0);
    return passes == 0 || again;
}

bool run_sweeps(SweepRun *sweep) {
    const Request *request = sweep->ctx->request;
    const int64_t length = sweep_length(request);
    for (;; sweep->finished_tests++) {
        const int64_t index = sweep->finished_tests % length;
        if (index == 0 && !has_begun_test(sweep) && !wants_another_pass(sweep))
            return true;
        if (!run_test(sweep, sweep_test(request, index)))
            return false;
    }
}

bool can_inject(RankContext *ctx, Error *why) {
    const Request *request = ctx->request;
    bool possible = request->injection_count == 0;
    for (int64_t index = 0; !possible && index < sweep_length(request);
         index += sweep_variants(request)) {
        TestRun run;
        test_run_plan(ctx, sweep_test(request, index), &run);
        possible = run.result.status != TEST_PLANNED ||
                   test_run_inject(ctx, &run, request->injections, request->injection_count, why);
        test_run_discard(&run);
    }
    return possible;
}
