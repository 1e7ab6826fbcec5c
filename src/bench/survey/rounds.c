// The mail of a survey. Every report goes to two collectors: the first node and the last. The first
// leads: it waits for the reports, gives up on nodes that hang, and sends the next tasks. The last
// watches the first, and leads if that hangs.
#include "runtime/mpi/mailbox.h"
#include "surveyor.h"

static bool is_collector(const Surveyor *self, int which) {
    return self->node_job.all.rank == 0 && self->round.collectors[which] == self->node;
}

static bool leads(const Surveyor *self) {
    return is_collector(self, self->round.collectors[0] == NO_NODE ? 1 : 0);
}

static void send_report(const Surveyor *self, const NodeReport *report, int64_t bytes) {
    for (int i = 0; i < COLLECTORS; i++)
        if (self->round.collectors[i] != NO_NODE)
            mail_send(self->job, MAIL_REPORT, self->collector_ranks[i], report, bytes);
}

// Until the rank that leads ends the job.
static _Noreturn void wait_for_the_end(Job *job, Activity activity) {
    for (;;) {
        watch_note(job->watch, activity);
        job_nap(job);
    }
}

static NodeReport failure_report(const Surveyor *self, const Error *why) {
    NodeReport report = {.node = self->node, .outcome = TASK_FAILED};
    fail(&report.why, "it failed: %.600s", why->text);
    return report;
}

// If both collectors' nodes fail, no one will print their reports.
static void report_failure(void *context, const Error *why) {
    const Surveyor *self = context;
    const NodeReport report = failure_report(self, why);
    if (self->node == self->round.collectors[0] || self->node == self->round.collectors[1])
        say(stderr, "hetlin: %s", why->text);
    send_report(self, &report, sizeof report);
    wait_for_the_end(self->job, HAS_FAILED);
}

// A survey of one node has no other to go on, but its files should still tell of the failure.
static void finish_after_failure(void *context, const Error *why) {
    Surveyor *self = context;
    const NodeReport report = failure_report(self, why);
    say(stderr, "hetlin: %s", why->text);
    survey_add(&self->survey, &report);
    job_end_all_ranks(finish_survey(self));
}

// A collector that was given up on, and has come back, must not lead.
static void take_reports(Surveyor *self) {
    Survey *survey = &self->survey;
    for (Mail mail; mail_take(self->job, MAIL_REPORT, &mail); free(mail.data)) {
        const NodeReport *report = mail.data;
        const bool was_hung = is_hung(&survey->nodes[report->node]);
        survey_add(survey, report);
        const bool is_news = !was_hung && is_hung(&survey->nodes[report->node]);
        self->has_lost_messages |= report->round.kind == TASK_MEASURE_LINK &&
                                   report->link.partner != NO_NODE && report->link.rate == 0;
        if (is_news && report->node != self->node && (leads(self) || report->node == 0))
            say(stderr, "hetlin: warning: the survey goes on without %s: %s",
                node_host(survey, report->node), report->why.text);
    }
    if (is_hung(&survey->nodes[self->node]))
        wait_for_the_end(self->job, WAITS_FOR_RANKS);
}

// A node whose ranks all answer may be waiting for a partner that hangs, on which it will give up
// after one limit.
static void check_for_hang(const Surveyor *self, int index) {
    const NodeTally *node = &self->survey.nodes[index];
    const Stall stall = watchdog_ask(self->watchdog, node->ranks, node->rank_count);
    if (stall.seconds < (stall.has_culprit ? 1 : 2) * self->options.job->stall_limit)
        return;
    NodeReport report = {.node = index, .outcome = TASK_HUNG};
    fail(&report.why, "it made no progress for %s: %.500s", format_seconds(stall.seconds).text,
         watchdog_blame(self->watchdog, node->ranks, node->rank_count).text);
    send_report(self, &report, sizeof report);
}

static bool is_time_to_ask(const Surveyor *self, double *asked_at) {
    const double now = watchdog_seconds(self->watchdog);
    const bool is_time = now - *asked_at >= watchdog_period(self->watchdog);
    *asked_at = is_time ? now : *asked_at;
    return is_time;
}

// The first node from this one on that has yet to report on the round, or the number of nodes.
static int next_awaited(const Survey *survey, int node, int64_t round) {
    while (node < survey->node_count &&
           (is_hung(&survey->nodes[node]) || survey->nodes[node].reported_round >= round))
        node++;
    return node;
}

// This wait counts as progress, since it ends however the others fare.
static void await_reports(Surveyor *self) {
    const Survey *survey = &self->survey;
    const int64_t round = survey->round.number;
    double asked_at = watchdog_seconds(self->watchdog);
    for (int first = 0;; job_nap(self->job)) {
        take_reports(self);
        first = next_awaited(survey, first, round);
        if (first == survey->node_count)
            return;
        watch_note(self->job->watch, MADE_PROGRESS);
        if (is_time_to_ask(self, &asked_at))
            for (int i = first; i < survey->node_count; i = next_awaited(survey, i + 1, round))
                check_for_hang(self, i);
    }
}

// The nodes are to start together, and a send may need this rank to poll. Earlier mail to a node
// that hangs may never be through.
static NodeTask send_tasks(Surveyor *self) {
    const double longest_wait = fmin(watchdog_period(self->watchdog), 1);
    Survey *survey = &self->survey;
    for (int i = 0; i < COLLECTORS; i++)
        if (survey->round.collectors[i] != NO_NODE &&
            is_hung(&survey->nodes[survey->round.collectors[i]]))
            survey->round.collectors[i] = NO_NODE;
    for (int i = survey->node_count - 1; i >= 0; i--) {
        const NodeTask task = survey_task(survey, i);
        if (i != self->node && !is_hung(&survey->nodes[i]))
            mail_send(self->job, MAIL_TASK, survey->nodes[i].ranks[0], &task, sizeof task);
    }
    const double began = watchdog_seconds(self->watchdog);
    while (!mail_flush(self->job) && watchdog_seconds(self->watchdog) < began + longest_wait)
        job_nap(self->job);
    return survey_task(survey, self->node);
}

// A collector whose own link is down finds all the others silent, and the other collector then
// leads them. It must not write their names into the list of bad hosts.
static void yield_if_cut_off(const Surveyor *self) {
    const Survey *survey = &self->survey;
    const NodeTally *other = &survey->nodes[self->node == 0 ? survey->node_count - 1 : 0];
    const int hung = count_hung(survey);
    if (!is_hung(other) || other->has_failed || 2 * hung <= survey->node_count)
        return;
    say(stderr,
        "hetlin: warning: %s has lost touch with %d of the %d nodes, so it may be the one that is "
        "cut off, and gives no verdicts",
        self->job->host, hung, survey->node_count);
    wait_for_the_end(self->job, WAITS_FOR_RANKS);
}

static NodeTask lead(Surveyor *self) {
    Survey *survey = &self->survey;
    await_reports(self);
    yield_if_cut_off(self);
    survey_advance(survey, clock_seconds() - self->job->began);
    if (survey->round.kind != TASK_END) {
        note_round(self);
        return send_tasks(self);
    }
    survey->round.status = finish_survey(self);
    if (count_hung(survey) > 0 || self->has_lost_messages)
        job_end_all_ranks(survey->round.status);
    return send_tasks(self);
}

// The first node may have sent only some of the tasks of one more round. So that round's number is
// skipped, and all nodes report afresh when they are done with whatever they got.
static NodeTask take_over(Surveyor *self) {
    Round *round = &self->survey.round;
    round->number += 2;
    round->kind = TASK_REPORT;
    check_survey_outputs(self, &(Error){0}); // what cannot be written is reported in the end
    return send_tasks(self);
}

// A task from a first node that was given up on, and has come back, has an old number.
static bool take_task(const Surveyor *self, NodeTask *task) {
    Mail mail;
    if (!mail_take(self->job, MAIL_TASK, &mail))
        return false;
    memcpy(task, mail.data, sizeof *task);
    free(mail.data);
    return task->round.number > self->round.number;
}

static NodeTask stand_by(Surveyor *self) {
    Survey *survey = &self->survey;
    NodeTask task;
    for (double asked_at = watchdog_seconds(self->watchdog); !take_task(self, &task);
         job_nap(self->job)) {
        take_reports(self);
        if (is_hung(&survey->nodes[0]))
            return take_over(self);
        if (is_time_to_ask(self, &asked_at))
            check_for_hang(self, 0);
    }
    take_reports(self);
    // MPI must not end with reports unread.
    while (task.round.kind == TASK_END &&
           next_awaited(survey, 0, self->round.number) < survey->node_count) {
        job_nap(self->job);
        take_reports(self);
    }
    survey->round = task.round;
    return task;
}

static NodeTask await_task(const Surveyor *self) {
    NodeTask task;
    while (!take_task(self, &task))
        job_nap(self->job);
    return task;
}

ExitStatus run_rounds(Surveyor *self) {
    Job *node_job = &self->node_job;
    const FailureHandler usual_handler = self->job->on_failure;
    job_open_node(self->job, node_job);
    if (node_job->is_part) {
        node_job->on_failure = (FailureHandler){self, report_failure};
        watchdog_defer(self->watchdog, self->survey.repeat.seconds);
    } else if (node_job->all.rank == 0) {
        self->job->on_failure = node_job->on_failure = (FailureHandler){self, finish_after_failure};
    }
    NodeTask task = {.round = self->round};
    while (task.round.kind != TASK_END) {
        int64_t bytes;
        NodeReport *report = perform_task(self, &task, &bytes);
        if (node_job->all.rank == 0) {
            send_report(self, report, bytes);
            task = leads(self)             ? lead(self)
                   : is_collector(self, 1) ? stand_by(self)
                                           : await_task(self);
        }
        free(report);
        group_broadcast(node_job->all, &task, sizeof task, 0);
        self->round = task.round;
    }
    self->job->on_failure = node_job->on_failure = usual_handler;
    node_job->is_part = false; // no collector is left to tell
    rank_close(&self->ctx);
    job_close_node(node_job);
    return task.round.status;
}
