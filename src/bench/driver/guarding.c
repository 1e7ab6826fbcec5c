// When a test's checksums are checked, and what is made of a fault.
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
