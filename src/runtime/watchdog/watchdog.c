// If every waiting rank asked every other for a sign of life, a stall would cost P² messages. So
// rank 0 asks them all, and if that is silent its deputy does. If both are, a rank does so whose
// predecessor is silent too, and the lowest that answers speaks.
#include "base/units.h"
#include "runtime/mpi/mailbox.h"
#include "state.h"

// A stall is found a few periods late: one to begin asking, one for each silent rank that should
// have asked, and one to look at the answers.
static const double PERIODS_IN_PATIENCE = 4, LONGEST_PERIOD = 10;
enum { LOOKS_PER_PERIOD = 8, DEFERRED_LIMITS = 3, MINORITY_LIMITS = 10 };

static void speak(Watchdog *self, Stall stall, String blame) {
    const bool is_minority = 2 * stall.answering <= self->job->all.size;
    const bool ends = ends_job(self, stall.seconds, self->clock.read_at) &&
                      (!is_minority || stall.seconds >= self->minority_ends_after);
    Error why;
    fail(&why, "the job has made no progress for %s: %s", format_seconds(stall.seconds).text,
         blame.text);
    if (ends) {
        error_add_hint(&why, stall.seconds >= self->end_after ? "--stall-limit ends it"
                                                              : "--time-limit ends it");
        job_abort(self->job, &why);
    }
    if (!self->has_reported)
        say(stderr, "hetlin: warning: %s%s", why.text,
            isfinite(self->end_after) ? "" : "; --stall-limit TIME would end such a job");
    self->has_reported = true;
}

static void note_recovery(Watchdog *self) {
    if (self->has_reported)
        say(stderr, "hetlin: warning: the job is making progress again");
    self->has_reported = false;
}

static void ask_all(Watchdog *self) {
    const Group all = self->job->all;
    int *ranks = new_array(all.size, sizeof *ranks);
    for (int rank = 0; rank < all.size; rank++)
        ranks[rank] = rank;
    const Stall stall = watchdog_ask(self, ranks, all.size);
    const bool is_first = stall.lowest_answering == all.rank ||
                          (all.rank == self->deputy && stall.lowest_answering > 0);
    const bool speaks = stall.seconds >= self->report_after && is_first;
    const String blame = speaks ? watchdog_blame(self, ranks, all.size) : (String){""};
    free(ranks);
    if (speaks)
        speak(self, stall, blame);
    else if (stall.seconds < self->period)
        note_recovery(self);
}

static bool is_silent(Watchdog *self, int rank) {
    return watchdog_ask(self, &rank, 1).answering == 0;
}

static bool is_left_to_me(Watchdog *self) {
    const int rank = self->job->all.rank;
    if (rank == 0 || rank == self->deputy)
        return rank == 0 || is_silent(self, 0);
    if (!is_silent(self, rank - 1))
        return false;
    const bool first_is_silent = is_silent(self, 0),
               deputy_is_silent = is_silent(self, self->deputy);
    return first_is_silent && deputy_is_silent;
}

static void look(Watchdog *self) {
    const double now = self->looked_at = self->clock.seconds;
    self->timekeeper.has_polled = true;
    self->timekeeper.has_wrong_answer = self->job->status == EXIT_WRONG_ANSWER;
    exchange_mail(self);
    if (now - self->progressed_at < self->ask_after) {
        note_recovery(self);
    } else if (now - self->asked_at >= self->period && !self->has_stopped_asking) {
        self->asked_at = now;
        if (is_left_to_me(self))
            ask_all(self);
    }
}

static void note(void *context, Activity activity) {
    const double most_between_looks = 0.1;
    Watchdog *self = context;
    running_clock_advance(&self->clock);
    if (activity == MADE_PROGRESS) {
        self->progressed_at = self->clock.seconds;
        self->waits_for = WAITS_FOR_RANKS;
    } else if (activity > self->waits_for) {
        self->waits_for = activity;
    }
    const double since = self->clock.seconds - self->looked_at;
    if (since > most_between_looks || since > self->period / LOOKS_PER_PERIOD)
        look(self);
}

static double patience_for(const Job *job, StallLimits limits) {
    const double by_deadline = limits.deadline > 0 ? (limits.deadline - job->began) / 10 : INFINITY;
    return fmin(limits.stall > 0 ? limits.stall : INFINITY,
                fmin(fmax(by_deadline, LEAST_PATIENCE), USUAL_PATIENCE));
}

static int choose_deputy(const Job *job) {
    const int last_node =
        (int)group_reduce_one(job->all, REDUCE_MAX, job->node.rank == 0 ? job->all.rank : 0);
    return last_node > 0 ? last_node : job->all.size - 1;
}

// Both ways, since over UCX's TCP a rank leaves MPI_Finalize without answering those to which it
// has never sent.
static void greet(Group all, int peer, bool speaks_first) {
    char byte = 0;
    if (speaks_first)
        group_send(all, &byte, 1, peer);
    group_receive(all, &byte, 1, peer);
    if (!speaks_first)
        group_send(all, &byte, 1, peer);
}

static void connect_to(Group all, int hub) {
    if (all.rank != hub)
        greet(all, hub, true);
    for (int rank = 0; all.rank == hub && rank < all.size; rank++)
        if (rank != hub)
            greet(all, rank, false);
}

// A first message to a rank that has stopped may block. So each rank now talks to those that it
// may have to ask.
static void connect_ranks(Group all, int deputy) {
    for (int parity = 0; parity < 2; parity++) {
        const int neighbour = all.rank % 2 == parity ? all.rank - 1 : all.rank + 1;
        if (neighbour >= 0 && neighbour < all.size)
            greet(all, neighbour, neighbour < all.rank);
    }
    connect_to(all, 0);
    connect_to(all, deputy);
}

Watchdog *watchdog_open(Job *job, StallLimits limits) {
    Watchdog *self = new_array(1, sizeof *self);
    const double patience = patience_for(job, limits);
    const double period = fmin(patience / PERIODS_IN_PATIENCE, LONGEST_PERIOD);
    *self = (Watchdog){.job = job,
                       .hosts = new_array(job->all.size, HOST_BYTES),
                       .report_after = patience,
                       .end_after = limits.stall > 0 ? limits.stall : INFINITY,
                       .deadline = limits.deadline > 0 ? limits.deadline : INFINITY,
                       .deputy = choose_deputy(job),
                       .ask_after = period,
                       .period = period,
                       .clock.read_at = clock_seconds(),
                       .waits_for = WAITS_FOR_RANKS};
    group_gather_to_all(job->all, job->host, self->hosts, HOST_BYTES);
    connect_ranks(job->all, self->deputy);
    job->watch = (Watch){self, note};
    timekeeper_start(self, IN_THE_WORK);
    return self;
}

void watchdog_defer(Watchdog *self, double seconds_of_work) {
    const double limit = self->end_after;
    ticker_stop(&self->timekeeper.ticker);
    self->ask_after = self->report_after = self->end_after = DEFERRED_LIMITS * limit;
    self->minority_ends_after = MINORITY_LIMITS * limit + seconds_of_work;
}

int watchdog_deputy(const Watchdog *self) {
    return self->deputy;
}

// MPI must not end with a message under way. So each rank awaits the answers to its questions, and
// goes on answering until all have done so.
static void settle_mail(Watchdog *self) {
    Job *job = self->job;
    group_barrier(job->all);
    self->has_stopped_asking = true;
    while (self->open_questions > 0) {
        exchange_mail(self);
        job_nap(job);
    }
    group_barrier(job->all);
    job->watch = (Watch){0};
    while (!mail_flush(job))
        job_nap(job);
}

void watchdog_end_job(Watchdog *self, ExitStatus status) {
    job_worsen(self->job, status);
    settle_mail(self);
    note_recovery(self);
    ticker_stop(&self->timekeeper.ticker);
    timekeeper_start(self, IN_MPI_FINALIZE);
    job_end(self->job, status);
    ticker_stop(&self->timekeeper.ticker);
    free(self->hosts);
    free(self->respondents);
    free(self);
}

double watchdog_period(const Watchdog *self) {
    return self->period;
}

double watchdog_seconds(const Watchdog *self) {
    return self->clock.seconds;
}
