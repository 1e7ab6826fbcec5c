// hetlin run: the sweep, as often as asked.
#include "run.h"

#include "runtime/machine/signals.h"

bool has_enough_ranks(const Request *request, int ranks, Reason *why) {
    for (int i = 0; i < request->p.count; i++) {
        const long long p = request->p.values[i], q = request->q.values[i];
        if (p != AUTOMATIC && p * q > ranks)
            return refuse(why,
                          "%s%s: the grid %lldx%lld needs %lld ranks and the job has %d; start it "
                          "with mpiexec -n %lld, or give another --grid",
                          request->grids_from_file ? request->input_path : "--grid",
                          request->grids_from_file ? ": lines 11 and 12" : "", p, q, p * q, ranks,
                          p * q);
    }
    return true;
}

// Some of the time limit is kept for closing the outputs, and for the launcher.
static double deadline_of(const Run *run) {
    const double limit = run->rig->request->time_limit;
    return limit > 0 ? run->rig->job->began + limit - fmin(0.5 + 0.01 * limit, 30) : 0;
}

// A test cannot stop before its first step, so there must be time to get there.
static bool must_stop_before(const Run *run, const Trial *trial) {
    const double setup_rate = 5e8; // bytes a second, allocated and generated
    const double setup =
        (double)trial->storage.bytes[HOST] / setup_rate * (run->checkpoint ? 2 : 1);
    if (!run->checkpoint && trial->deadline == 0 && !is_burn_in(run->rig->request))
        return false;
    const bool stops =
        signals_heard() || (trial->deadline != 0 && clock_seconds() + setup > trial->deadline);
    return group_reduce_one(run->rig->job->all, REDUCE_MAX, stops) > 0;
}

static bool has_begun_test(const Run *run) {
    return run->checkpoint && checkpoint_bookmark(run->checkpoint).test_is_begun;
}

static void conclude_test(Run *run, const TestResult *result) {
    outputs_add(&run->outputs, run->finished_tests, result, NULL);
    run->skipped_in_a_row = result->status == TEST_SKIPPED ? run->skipped_in_a_row + 1 : 0;
}

// False if the sweep cannot go on from it.
static bool run_test(Run *run, TestCase test) {
    Trial trial;
    const TestResult *result = &trial.result;
    run->outputs.under_way = result;
    trial_plan(run->rig, test, &trial);
    trial.checkpoint = run->checkpoint;
    trial.deadline = deadline_of(run);
    const Request *request = run->rig->request;
    if (result->status == TEST_PLANNED &&
        !trial_inject(run->rig, &trial, request->injections, request->injection_count,
                      &trial.result.reason))
        trial.result.status = TEST_SKIPPED;
    const bool stops = must_stop_before(run, &trial);
    if (!stops && result->status == TEST_PLANNED) {
        outputs_announce(&run->outputs, result);
        trial_run(run->rig, &trial);
    }
    run->outputs.under_way = NULL;
    if (stops)
        job_worsen(run->rig->job, EXIT_STOPPED);
    else
        conclude_test(run, result);
    // A saved matrix that this job cannot take up stays for one that can.
    const bool finished = !stops && result->status != TEST_STOPPED &&
                          !(has_begun_test(run) && result->status == TEST_SKIPPED);
    if (finished)
        save_result(run, result);
    trial_discard(&trial);
    return finished;
}

// A sweep in which every test is skipped is not repeated.
static bool wants_another_pass(const Run *run) {
    const Request *request = run->rig->request;
    const int64_t passes = run->finished_tests / sweep_length(request);
    bool again =
        run->skipped_in_a_row < sweep_length(request) &&
        (request->repeat_seconds > 0 ? clock_seconds() < run->began + request->repeat_seconds
                                     : passes < request->repeat_count);
    group_broadcast(run->rig->job->all, &again, sizeof again, 0);
    return passes == 0 || again;
}

// False if it ended early.
static bool run_sweeps(Run *run) {
    const Request *request = run->rig->request;
    const int64_t length = sweep_length(request);
    for (;; run->finished_tests++) {
        const int64_t index = run->finished_tests % length;
        if (index == 0 && !has_begun_test(run) && !wants_another_pass(run))
            return true;
        if (!run_test(run, sweep_test(request, index)))
            return false;
    }
}

static bool has_injected_ranks(const Request *request, int ranks, Reason *why) {
    for (int i = 0; i < request->injection_count; i++)
        if (request->injections[i].rank >= ranks)
            return refuse(why, "--inject: there is no rank %d; the job has %d, counted from 0",
                          request->injections[i].rank, ranks);
    return true;
}

// Tests that lack a fault's step or rank are skipped, but some test must have them.
static bool can_inject(Rig *rig, Reason *why) {
    const Request *request = rig->request;
    bool possible = request->injection_count == 0;
    for (int64_t index = 0; !possible && index < sweep_length(request);
         index += sweep_variants(request)) {
        Trial trial;
        trial_plan(rig, sweep_test(request, index), &trial);
        possible = trial.result.status != TEST_PLANNED ||
                   trial_inject(rig, &trial, request->injections, request->injection_count, why);
        trial_discard(&trial);
    }
    return possible;
}

ExitStatus command_run(Rig *rig, Request *request) {
    Job *job = rig->job;
    Run run = {.rig = rig};
    Reason why = {0};
    if (!has_enough_ranks(request, job->all.size, &why) ||
        !has_injected_ranks(request, job->all.size, &why))
        return reject(job, &why);
    ExitStatus settled = settle_problem(&run, request, &why);
    if (settled == EXIT_PASSED && !(can_inject(rig, &why) && outputs_open(&run.outputs, rig, &why)))
        settled = EXIT_BAD_INPUT;
    if (settled != EXIT_PASSED) {
        leave_checkpoint(&run, false);
        return reject_with(settled, job, &why);
    }
    recall_results(&run);
    const bool finished = run_sweeps(&run);
    if (!finished)
        stop_sweep(&run);
    const bool written = outputs_close(&run.outputs, finished);
    // Results that could not be written out are then still in the checkpoint.
    if (finished && !written)
        flush_results(&run);
    leave_checkpoint(&run, finished && written);
    return job->status;
}
