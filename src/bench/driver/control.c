// At each safe point the ranks agree on whether to check the ABFT checksums, to save or to stop.
// After a fault they go back to the last save.
#include "control.h"
#include "report/text/report.h"

static const double SHARE_FOR_CHECKS = 0.01;
// A fault keeps returning if so many tries from one place end in one, or if a test has this many in
// all.
enum { MOST_TRIES = 3, MOST_FAULTS = 16 };

void arm_guard(RunControl *self, int64_t column) {
    const double began = clock_seconds();
    if (self->guarding.guard)
        abft_arm(self->guarding.guard, column);
    self->guarding.checked_column = column;
    self->guarding.checked_at = clock_seconds();
    self->guarding.cost = self->guarding.checked_at - began;
}

bool check_is_due(const RunControl *self, const Step *step) {
    const int64_t steps = self->run->local.guard;
    return steps == AUTOMATIC
               ? (clock_seconds() - self->guarding.checked_at) * SHARE_FOR_CHECKS >=
                     self->guarding.cost
               : step->index - self->guarding.checked_column / self->problem->layout->nb >= steps;
}

static void report_fault(const RunControl *self, int64_t step, Inspection check) {
    const RankContext *ctx = self->ctx;
    const Group all = ctx->job->all;
    TestResult *result = &self->run->result;
    unsigned *devices = new_array(all.rank == 0 ? all.size : 0, sizeof *devices);
    group_gather(all, &check.devices, devices, sizeof *devices);
    if (all.rank == 0) {
        const Range steps = {
            self->guarding.checked_column / effective_nb(result->test.n, result->test.nb), step};
        add_fault(result, &ctx->job_profile, steps, check.excess, devices);
        if (!self->run->only_detects)
            print_last_fault(stderr, result->lists.faults);
    }
    result->guard.faults++;
    free(devices);
}

bool pass_check(RunControl *self, int64_t step, int64_t first_row, int64_t column) {
    GuardHistory *history = &self->run->result.guard;
    Inspection check = {0};
    if (self->problem) {
        watch_pause(&self->watch);
        check = abft_check(self->guarding.guard, first_row, column);
        self->guarding.checked_at = clock_seconds();
        self->guarding.cost = self->guarding.checked_at - self->watch.paused;
        watch_go_on(&self->watch);
    }
    double worst[] = {check.excess, self->guarding.cost};
    group_reduce(self->ctx->job->all, REDUCE_MAX, worst, COUNT_OF(worst));
    check.excess = worst[0];
    history->checks++;
    history->seconds += worst[1];
    if (check.excess > 1)
        report_fault(self, step, check);
    else
        history->closest = fmax(history->closest, check.excess);
    self->guarding.checked_column = column;
    return check.excess <= 1;
}

bool fault_keeps_returning(RunControl *self, int64_t column) {
    Guarding *guarding = &self->guarding;
    guarding->tries = column == guarding->retried_column ? guarding->tries + 1 : 1;
    guarding->retried_column = column;
    return guarding->tries == MOST_TRIES || self->run->result.guard.faults >= MOST_FAULTS;
}

// What each rank brings to a safe point. All get the largest of each.
enum { STEP, COLUMN, STOP, SAVE_IS_DUE, CHECK_IS_DUE, IS_WRITING, VOTE_COUNT };

// A step may pass before the next safe point, and up to two more while the scheduler drains there.
static bool is_out_of_time(const RunControl *self, int64_t column) {
    enum { STEPS_IN_HAND = 3 };
    const TestRun *run = self->run;
    const double save = run->checkpoint ? checkpoint_estimate(run->checkpoint, column).seconds : 0;
    return run->deadline != 0 && clock_seconds() + STEPS_IN_HAND * self->step_seconds + 1.5 * save +
                                         self->closing_seconds >
                                     run->deadline;
}

static bool end_early(RunControl *self, TestStatus status) {
    self->state = RUN_ENDED_EARLY;
    self->run->result.status = status;
    return false;
}

static bool mark_stopped(RunControl *self, int64_t step, int64_t column) {
    TestResult *result = &self->run->result;
    fail(&result->reason, "stopped at step %lld, column %lld of %lld", (long long)step,
         (long long)column, (long long)result->test.n);
    return end_early(self, TEST_STOPPED);
}

static void stop(RunControl *self, int64_t step, int64_t column) {
    Checkpoint *checkpoint = self->run->checkpoint;
    mark_stopped(self, step, column);
    if (!checkpoint)
        return;
    // With a kill to come, a save that is partly done is the better hope.
    if (self->saving.under_way && self->stop == STOP_URGED)
        finish_save(self, false);
    else if (self->saving.under_way)
        checkpoint_cancel_save(checkpoint);
    self->saving.under_way = false;
    if (column > checkpoint_bookmark(checkpoint).column) {
        begin_save(self, step, column);
        finish_save(self, true);
    }
}

static Bookmark bookmark_of(const RunControl *self) {
    return self->run->checkpoint ? checkpoint_bookmark(self->run->checkpoint) : (Bookmark){0};
}

// Nothing is saved or solved with unchecked, though it may have been finished many checks ago.
static void check(RunControl *self, int64_t step, int64_t column, bool saves) {
    const int64_t first_row = column == self->run->local.n ? 0
                              : saves                      ? bookmark_of(self).column
                                                           : self->guarding.checked_column;
    if (pass_check(self, step, first_row, column))
        return;
    if (self->run->only_detects)
        self->guarding.checks = false;
    else
        self->state = RUN_FAULTED;
}

// Returns whether the solve goes on. The devices work through the step before, until all have
// voted.
static bool meet(RunControl *self, double *votes) {
    const Problem *problem = self->problem;
    votes[STOP] = fmax(votes[STOP], signals_heard());
    group_reduce_meanwhile(self->ctx->job->all, REDUCE_MAX, votes, VOTE_COUNT,
                           problem ? scheduler_work_hook(problem->scheduler) : (ProgressHook){0});
    const int64_t step = (int64_t)votes[STEP], column = (int64_t)votes[COLUMN];
    if (self->saving.under_way && votes[IS_WRITING] == 0)
        finish_save(self, false);
    self->stop = (StopRequest)votes[STOP];
    const bool is_last = column == self->run->local.n;
    const bool saves = self->run->checkpoint &&
                       (self->stop || (votes[SAVE_IS_DUE] > 0 && !self->saving.under_way));
    if (self->guarding.checks && column > self->guarding.checked_column &&
        (is_last || saves || votes[CHECK_IS_DUE] > 0))
        check(self, step, column, saves);
    if (self->state == RUN_GOING && !is_last) {
        if (self->stop)
            stop(self, step, column);
        else if (saves)
            begin_save(self, step, column);
    }
    return self->state == RUN_GOING;
}

// Steps get shorter, so the last one measures the next. The first is guessed.
static void time_step(RunControl *self, const Step *step) {
    const double now = clock_seconds(), order = (double)(self->run->local.n - step->first);
    const Capacity *capacity = &self->ctx->known->capacity;
    if (self->last_met == 0) {
        self->step_seconds =
            2 * order * order * (double)step->width / (capacity->cpu_rate + capacity->gpu_rate);
    } else {
        self->step_seconds = fmax(now - self->last_met, self->step_seconds / 2);
    }
}

static bool reach_safe_point(void *context, const Step *step) {
    RunControl *self = context;
    const Checkpoint *checkpoint = self->run->checkpoint;
    watch_step(&self->watch, step);
    if (!has_safe_points(self->run))
        return true;
    time_step(self, step);
    double votes[VOTE_COUNT] = {
        [STEP] = (double)step->index,
        [COLUMN] = (double)step->first,
        [STOP] = is_out_of_time(self, step->first) ? STOP_ASKED : STOP_NOT_ASKED,
        [SAVE_IS_DUE] = checkpoint && save_is_due(self, step->first),
        [CHECK_IS_DUE] = self->guarding.checks && check_is_due(self, step),
        [IS_WRITING] = checkpoint && checkpoint_is_writing(checkpoint),
    };
    const bool going = meet(self, votes);
    self->last_met = clock_seconds();
    return going;
}

void control_attend(RunControl *self) {
    for (bool going = true; going;) {
        double votes[VOTE_COUNT] = {0};
        going = (meet(self, votes) && votes[COLUMN] < (double)self->run->local.n) ||
                control_repair(self);
    }
}

static void pin_writer(void *context) {
    const RankContext *ctx = context;
    machine_bind_thread(ctx->machine, ctx->roles.compute.cpus, ctx->roles.compute.count);
}

bool control_open(RunControl *self, const RankContext *ctx, TestRun *run, Problem *problem,
                  Error *why) {
    *self = (RunControl){.ctx = ctx, .run = run, .problem = problem, .opened = clock_seconds()};
    self->guarding.checks = run->local.guard != 0;
    if (problem) {
        problem->safe_point = (SafePoint){self, reach_safe_point};
        run->injector.problem = problem;
        problem->fault_hook = injector_hook(&run->injector);
        self->guarding.guard = self->guarding.checks ? abft_open(problem, &ctx->grid) : NULL;
    }
    if (!has_safe_points(run) || !run->checkpoint)
        return true;
    // Half of what the matrices have left.
    const WriterSetup setup = {(int64_t)rank_node_bytes(ctx) / ctx->job->node.size / 2, (void *)ctx,
                               pin_writer};
    run->result.saves = (SaveHistory){.parts = 1};
    const bool attached = checkpoint_attach(run->checkpoint, problem, setup, why);
    self->opened = clock_seconds();
    return attached;
}

static void recall_earlier_parts(RunControl *self, Bookmark bookmark) {
    TestResult *result = &self->run->result;
    EarlierParts earlier = {0};
    const Group all = self->ctx->job->all;
    if (all.rank == 0)
        earlier =
            read_earlier_parts(checkpoint_unfinished_test(self->run->checkpoint), &result->lists);
    group_broadcast(all, &earlier, sizeof earlier, 0);
    result->guard = earlier.guard;
    result->start = earlier.start;
    result->saves = earlier.saves;
    result->saves.parts++;
    result->saves.earlier_seconds = earlier.seconds;
    result->saves.resumed_step = bookmark.step;
    result->saves.resumed_column = bookmark.column;
}

// For a matrix that has just been generated.
static bool go_to_bookmark(RunControl *self, Error *why) {
    const int64_t column = bookmark_of(self).column;
    if (column > 0 && !checkpoint_load(self->run->checkpoint, why))
        return false;
    if (self->problem)
        self->problem->first_column = column;
    arm_guard(self, column);
    return true;
}

bool control_restore(RunControl *self, Error *why) {
    const Bookmark bookmark = bookmark_of(self);
    const double began = clock_seconds();
    self->closing_seconds = 2 * (began - self->opened);
    if (!go_to_bookmark(self, why))
        return false;
    if (bookmark.test_is_begun) {
        recall_earlier_parts(self, bookmark);
        self->run->result.saves.resume_seconds = clock_seconds() - began;
        if (self->ctx->job->all.rank == 0)
            say(stderr, "hetlin: checkpoint: resuming from step %lld, column %lld of %lld",
                (long long)bookmark.step, (long long)bookmark.column,
                (long long)self->run->local.n);
    }
    self->saving.began = clock_seconds();
    return true;
}

bool control_repair(RunControl *self) {
    Error *why = &self->run->result.reason;
    if (self->state != RUN_FAULTED)
        return false;
    if (self->saving.under_way) // it began after a check that passed
        finish_save(self, false);
    if (self->run->checkpoint)
        amend_save(self);
    const Bookmark bookmark = bookmark_of(self);
    if (fault_keeps_returning(self, bookmark.column)) {
        fail(why, "a fault keeps returning");
        return end_early(self, TEST_FAILED);
    }
    if (self->stop)
        return mark_stopped(self, bookmark.step, bookmark.column);
    self->state = RUN_GOING;
    if (self->problem)
        generate_matrix(self->problem, &self->ctx->grid);
    // A test that is skipped leaves its checkpoint for a job that can read it.
    return go_to_bookmark(self, why) || end_early(self, TEST_SKIPPED);
}

void control_close(RunControl *self) {
    Checkpoint *checkpoint = self->run->checkpoint;
    if (self->saving.under_way)
        checkpoint_cancel_save(checkpoint);
    if (checkpoint)
        checkpoint_detach(checkpoint);
    if (self->guarding.guard)
        abft_close(self->guarding.guard);
}
