// Runs the tests of a sweep in turn, as often as asked.
#include "sweep_run.h"

#include "runtime/machine/signals.h"

// Some of the time limit is kept for closing the outputs, and for the launcher.
static double deadline_of(const SweepRun *self) {
    const double limit = self->run_options->time_limit;
    return limit > 0 ? self->ctx->job->began + limit - fmin(0.5 + 0.01 * limit, 30) : 0;
}

// A test cannot stop before its first step, so there must be time to get there.
static bool must_stop_before(const SweepRun *self, const TestRun *run) {
    const double setup_rate = 5e8; // bytes a second, allocated and generated
    const double setup = (double)run->storage.bytes[HOST] / setup_rate * (self->checkpoint ? 2 : 1);
    if (!self->checkpoint && run->deadline == 0 &&
        !is_burn_in(self->options.sweep, self->run_options))
        return false;
    const bool stops =
        signals_heard() || (run->deadline != 0 && clock_seconds() + setup > run->deadline);
    return group_reduce_one(self->ctx->job->all, REDUCE_MAX, stops) > 0;
}

static bool has_begun_test(const SweepRun *self) {
    return self->checkpoint && checkpoint_bookmark(self->checkpoint).test_is_begun;
}

static void conclude_test(SweepRun *self, const TestResult *result) {
    outputs_add(&self->outputs, self->finished_tests, result);
    self->skipped_in_a_row = result->status == TEST_SKIPPED ? self->skipped_in_a_row + 1 : 0;
}

// False if the sweep cannot go on from it.
static bool run_test(SweepRun *self, TestCase test) {
    const Injections *injections = &self->run_options->injections;
    TestRun run;
    const TestResult *result = &run.result;
    self->outputs.under_way = result;
    test_run_plan(self->ctx, test, &run);
    run.checkpoint = self->checkpoint;
    run.save_interval = self->run_options->checkpoint_seconds;
    run.deadline = deadline_of(self);
    if (result->status == TEST_PLANNED &&
        !test_run_inject(self->ctx, &run, injections->of, injections->count, &run.result.reason))
        run.result.status = TEST_SKIPPED;
    const bool stops = must_stop_before(self, &run);
    if (!stops && result->status == TEST_PLANNED) {
        outputs_announce(&self->outputs, result);
        test_run_execute(self->ctx, &run);
    }
    self->outputs.under_way = NULL;
    if (stops)
        job_worsen(self->ctx->job, EXIT_STOPPED);
    else
        conclude_test(self, result);
    // A saved matrix that this job cannot take up stays for one that can.
    const bool finished = !stops && result->status != TEST_STOPPED &&
                          !(has_begun_test(self) && result->status == TEST_SKIPPED);
    if (finished)
        save_result(self, result);
    test_run_discard(&run);
    return finished;
}

// A sweep in which every test is skipped is not repeated.
static bool wants_another_pass(const SweepRun *self) {
    const int64_t length = sweep_length(self->options.sweep);
    const Repeat *repeat = &self->run_options->repeat;
    const int64_t passes = self->finished_tests / length;
    bool again = self->skipped_in_a_row < length &&
                 (repeat->seconds > 0 ? clock_seconds() < self->began + repeat->seconds
                                      : passes < repeat->count);
    group_broadcast(self->ctx->job->all, &again, sizeof again, 0);
    return passes == 0 || again;
}

bool run_sweeps(SweepRun *self) {
    const int64_t length = sweep_length(self->options.sweep);
    for (;; self->finished_tests++) {
        const int64_t index = self->finished_tests % length;
        if (index == 0 && !has_begun_test(self) && !wants_another_pass(self))
            return true;
        if (!run_test(self, sweep_test(self->options.sweep, index)))
            return false;
    }
}

bool can_inject(const SweepRun *self, Error *why) {
    const Sweep *sweep = self->options.sweep;
    const Injections *injections = &self->run_options->injections;
    RankContext *ctx = self->ctx;
    bool possible = injections->count == 0;
    for (int64_t index = 0; !possible && index < sweep_length(sweep);
         index += sweep_variants(sweep)) {
        TestRun run;
        test_run_plan(ctx, sweep_test(sweep, index), &run);
        possible = run.result.status != TEST_PLANNED ||
                   test_run_inject(ctx, &run, injections->of, injections->count, why);
        test_run_discard(&run);
    }
    return possible;
}
