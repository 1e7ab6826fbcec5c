#include "control.h"

#include "report/text/report.h"

// What each rank brings to a safe point. All get the largest of each.
enum { STEP, COLUMN, STOP, SAVE_IS_DUE, CHECK_IS_DUE, IS_WRITING, VOTE_COUNT };

// A step may pass before the next safe point, and up to two more while the flow drains there.
static bool is_out_of_time(const Course *self, int64_t column) {
    enum { STEPS_IN_HAND = 3 };
    const Trial *trial = self->trial;
    const double save =
        trial->checkpoint ? checkpoint_estimate(trial->checkpoint, column).seconds : 0;
    return trial->deadline != 0 && clock_seconds() + STEPS_IN_HAND * self->step_seconds +
                                           1.5 * save + self->closing_seconds >
                                       trial->deadline;
}

static bool end_early(Course *self, TestStatus status) {
    self->state = COURSE_ENDED_EARLY;
    self->trial->result.status = status;
    return false;
}

static bool mark_stopped(Course *self, int64_t step, int64_t column) {
    TestResult *result = &self->trial->result;
    refuse(&result->reason, "stopped at step %lld, column %lld of %lld", (long long)step,
           (long long)column, (long long)result->test.n);
    return end_early(self, TEST_STOPPED);
}

static void stop(Course *self, int64_t step, int64_t column) {
    Checkpoint *checkpoint = self->trial->checkpoint;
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

static Bookmark bookmark_of(const Course *self) {
    return self->trial->checkpoint ? checkpoint_bookmark(self->trial->checkpoint) : (Bookmark){0};
}

// Nothing is saved or solved with unchecked, though it may have been finished many checks ago.
static void check(Course *self, int64_t step, int64_t column, bool saves) {
    const int64_t first_row = column == self->trial->local.n ? 0
                              : saves                        ? bookmark_of(self).column
                                                             : self->guarding.checked_column;
    if (pass_check(self, step, first_row, column))
        return;
    if (self->trial->only_detects)
        self->guarding.checks = false;
    else
        self->state = COURSE_SPOILT;
}

// Returns whether the solve goes on. The devices work through the step before, until all have
// voted.
static bool meet(Course *self, double *votes) {
    const Problem *problem = self->problem;
    votes[STOP] = fmax(votes[STOP], signals_heard());
    group_reduce_meanwhile(self->rig->job->all, REDUCE_MAX, votes, VOTE_COUNT,
                           problem ? flow_work(problem->flow) : (Chore){0});
    const int64_t step = (int64_t)votes[STEP], column = (int64_t)votes[COLUMN];
    if (self->saving.under_way && votes[IS_WRITING] == 0)
        finish_save(self, false);
    self->stop = (StopRequest)votes[STOP];
    const bool is_last = column == self->trial->local.n;
    const bool saves = self->trial->checkpoint &&
                       (self->stop || (votes[SAVE_IS_DUE] > 0 && !self->saving.under_way));
    if (self->guarding.checks && column > self->guarding.checked_column &&
        (is_last || saves || votes[CHECK_IS_DUE] > 0))
        check(self, step, column, saves);
    if (self->state == COURSE_ON && !is_last) {
        if (self->stop)
            stop(self, step, column);
        else if (saves)
            begin_save(self, step, column);
    }
    return self->state == COURSE_ON;
}

// Steps get shorter, so the last one measures the next. The first is guessed.
static void time_step(Course *self, const Step *step) {
    const double now = clock_seconds(), order = (double)(self->trial->local.n - step->first);
    const Capacity *capacity = &self->rig->pace->capacity;
    if (self->last_met == 0) {
        self->step_seconds =
            2 * order * order * (double)step->width / (capacity->cpu_rate + capacity->gpu_rate);
    } else {
        self->step_seconds = fmax(now - self->last_met, self->step_seconds / 2);
    }
}

static bool reach_safe_point(void *context, const Step *step) {
    Course *self = context;
    const Checkpoint *checkpoint = self->trial->checkpoint;
    watch_step(&self->watch, step);
    if (!has_safe_points(self->trial))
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

void course_attend(Course *self) {
    for (bool going = true; going;) {
        double votes[VOTE_COUNT] = {0};
        going = (meet(self, votes) && votes[COLUMN] < (double)self->trial->local.n) ||
                course_repair(self);
    }
}

static void pin_writer(void *context) {
    const Rig *rig = context;
    machine_bind_thread(rig->machine, rig->roles.compute.cpus, rig->roles.compute.count);
}

bool course_open(Course *self, const Rig *rig, Trial *trial, Problem *problem, Reason *why) {
    *self = (Course){.rig = rig, .trial = trial, .problem = problem, .opened = clock_seconds()};
    self->guarding.checks = trial->local.guard != 0;
    if (problem) {
        problem->safe_point = (SafePoint){self, reach_safe_point};
        trial->sabotage.problem = problem;
        problem->saboteur = saboteur_for(&trial->sabotage);
        self->guarding.guard = self->guarding.checks ? guard_open(problem, &rig->grid) : NULL;
    }
    if (!has_safe_points(trial) || !trial->checkpoint)
        return true;
    // Half of what the matrices have left.
    const WriterSetup setup = {(int64_t)rig_node_bytes(rig) / rig->job->node.size / 2, (void *)rig,
                               pin_writer};
    trial->result.saves = (SaveHistory){.parts = 1};
    const bool attached = checkpoint_attach(trial->checkpoint, problem, setup, why);
    self->opened = clock_seconds();
    return attached;
}

static void recall_earlier_parts(Course *self, Bookmark bookmark) {
    TestResult *result = &self->trial->result, earlier = {0};
    const Group all = self->rig->job->all;
    if (all.rank == 0)
        record_read_test(checkpoint_unfinished_test(self->trial->checkpoint), &earlier);
    result->lists.faults = earlier.lists.faults;
    if (earlier.lists.injected) {
        json_decref(result->lists.injected);
        result->lists.injected = earlier.lists.injected;
    }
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
static bool go_to_bookmark(Course *self, Reason *why) {
    const int64_t column = bookmark_of(self).column;
    if (column > 0 && !checkpoint_load(self->trial->checkpoint, why))
        return false;
    if (self->problem)
        self->problem->first_column = column;
    arm_guard(self, column);
    return true;
}

bool course_restore(Course *self, Reason *why) {
    const Bookmark bookmark = bookmark_of(self);
    const double began = clock_seconds();
    self->closing_seconds = 2 * (began - self->opened);
    if (!go_to_bookmark(self, why))
        return false;
    if (bookmark.test_is_begun) {
        recall_earlier_parts(self, bookmark);
        self->trial->result.saves.resume_seconds = clock_seconds() - began;
        if (self->rig->job->all.rank == 0)
            say(stderr, "hetlin: checkpoint: resuming from step %lld, column %lld of %lld",
                (long long)bookmark.step, (long long)bookmark.column,
                (long long)self->trial->local.n);
    }
    self->saving.began = clock_seconds();
    return true;
}

bool course_repair(Course *self) {
    Reason *why = &self->trial->result.reason;
    if (self->state != COURSE_SPOILT)
        return false;
    if (self->saving.under_way) // it began after a check that passed
        finish_save(self, false);
    if (self->trial->checkpoint)
        amend_save(self);
    const Bookmark bookmark = bookmark_of(self);
    if (fault_keeps_returning(self, bookmark.column)) {
        refuse(why, "a fault keeps returning");
        return end_early(self, TEST_FAILED);
    }
    if (self->stop)
        return mark_stopped(self, bookmark.step, bookmark.column);
    self->state = COURSE_ON;
    if (self->problem)
        generate_matrix(self->problem, &self->rig->grid);
    // A test that is skipped leaves its checkpoint for a job that can read it.
    return go_to_bookmark(self, why) || end_early(self, TEST_SKIPPED);
}

void course_close(Course *self) {
    Checkpoint *checkpoint = self->trial->checkpoint;
    if (self->saving.under_way)
        checkpoint_cancel_save(checkpoint);
    if (checkpoint)
        checkpoint_detach(checkpoint);
    if (self->guarding.guard)
        guard_close(self->guarding.guard);
}
