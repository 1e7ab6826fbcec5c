// When a test is saved, and what that costs it.
#include "control.h"

// Saves take this share of the time, unless the user gives their interval.
static const double SHARE_FOR_SAVES = 0.01, SHORTEST_INTERVAL = 60;

static double interval_for(const RunControl *self, double cost) {
    const double given = self->extras.save_interval;
    return given != AUTOMATIC ? given : fmax(cost / SHARE_FOR_SAVES, SHORTEST_INTERVAL);
}

bool save_is_due(const RunControl *self, int64_t column) {
    const Checkpoint *checkpoint = self->extras.checkpoint;
    const double cost = self->saving.cost > 0
                            ? self->saving.cost
                            : checkpoint_estimate(checkpoint, column).lost_seconds;
    return column > checkpoint_resume_point(checkpoint).column &&
           clock_seconds() - self->saving.began >= interval_for(self, cost);
}

// Rank 0 learns the time that the test has taken, and the faults that have been injected.
static void gather_progress(RunControl *self) {
    TestResult *result = &self->run->result;
    gather_flips(self);
    self->saving.test_seconds = group_reduce_one(
        self->ctx->job->all, REDUCE_MAX, self->problem ? seconds_since(self->timer.began) : 0);
    if (result->start == 0)
        result->start = time(NULL) - (time_t)self->saving.test_seconds;
}

void begin_save(RunControl *self, int64_t step, int64_t column) {
    if (self->problem)
        timer_begin_safeguard(&self->timer);
    gather_progress(self);
    checkpoint_begin_save(self->extras.checkpoint, step, column);
    if (self->problem)
        timer_end_safeguard(&self->timer);
    self->saving.under_way = true;
    self->saving.began = clock_seconds();
}

// The test as a resumed job will find it, on rank 0. The caller frees it.
static json_t *test_so_far(const RunControl *self, const RecordedSaves *saves,
                           double lost_seconds) {
    const RankContext *ctx = self->ctx;
    TestResult so_far = self->run->result;
    so_far.status = TEST_STOPPED;
    so_far.saves = *saves;
    so_far.seconds = self->saving.test_seconds + lost_seconds;
    so_far.end = time(NULL);
    so_far.rank_count = 0;
    return ctx->job->all.rank == 0 ? result_json(ctx->run_settings, &ctx->job_profile, &so_far)
                                   : NULL;
}

void amend_save(RunControl *self) {
    Error why;
    gather_progress(self);
    json_t *test = test_so_far(self, &self->run->result.saves, 0);
    if (!checkpoint_amend(self->extras.checkpoint, test, &why) && test)
        say(stderr, "hetlin: warning: the fault was not noted in the checkpoint: %s", why.text);
    json_decref(test);
}

static void print_save(const RunControl *self, SaveCost cost) {
    const ResumePoint resume_point = checkpoint_resume_point(self->extras.checkpoint);
    say(stderr, "hetlin: checkpoint: saved step %lld, column %lld of %lld: %s in %s",
        (long long)resume_point.step, (long long)resume_point.column,
        (long long)self->run->plan.test.n, format_bytes(cost.bytes).text,
        format_seconds(cost.seconds).text);
}

void finish_save(RunControl *self, bool final) {
    const Group all = self->ctx->job->all;
    RecordedSaves *history = &self->run->result.saves;
    SaveCost cost;
    Error why;
    self->saving.under_way = false;
    bool saved = checkpoint_end_save(self->extras.checkpoint, &cost, &why);
    const double began = clock_seconds(), lost = final ? cost.seconds : cost.lost_seconds;
    history->lost_seconds += lost;

    RecordedSaves next = *history;
    next.saves++;
    next.bytes += (int64_t)cost.bytes;
    next.write_seconds += (cost.seconds - next.write_seconds) / (double)next.saves;
    json_t *test = test_so_far(self, &next, lost);
    saved = saved && checkpoint_commit(self->extras.checkpoint, test, &why);
    json_decref(test);
    if (saved)
        *history = next;
    else
        history->failed_saves++;
    const double committing = group_reduce_one(all, REDUCE_MAX, clock_seconds() - began);
    history->lost_seconds += committing;
    self->saving.cost = lost + committing;
    history->interval_seconds = interval_for(self, self->saving.cost);
    if (all.rank == 0 && saved)
        print_save(self, cost);
    else if (all.rank == 0)
        say(stderr, "hetlin: warning: a checkpoint was not saved: %s", why.text);
}
