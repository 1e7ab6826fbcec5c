// What a node does in a round.
#include "bench/sizing/sizing.h"
#include "runtime/machine/signals.h"
#include "surveyor.h"

static void open_node(Surveyor *self, NodeReport *report) {
    Sweep *sweep = self->options.sweep;
    report->outcome = TASK_REFUSED;
    if (!rank_open(&self->ctx, &self->node_job, self->machine, self->setup, &report->why))
        return;
    self->ctx.samples_condition = true;
    const ExitStatus sized =
        find_orders(&self->ctx, NULL, sweep, SIZING_BUDGET_SECONDS, &report->why);
    self->is_open = sized != EXIT_BAD_INPUT;
    report->n = sized == EXIT_PASSED ? sweep->values[0].n : 0;
    report->has_answer = sized == EXIT_WRONG_ANSWER;
    if (self->is_open)
        report->outcome = sized == EXIT_PASSED ? TASK_DONE : TASK_WRONG;
}

static void explain_wrong_answer(const TestResult *result, double threshold, Error *why) {
    const RecordedFaults faults = result->lists.faults;
    const Suspect *suspect = faults.count > 0 && faults.items[0].suspects.count == 1
                                 ? faults.items[0].suspects.items
                                 : NULL;
    if (suspect && suspect->gpu.exists)
        fail(why, "the guard found a fault, and suspects GPU %s", suspect->gpu.pci_address);
    else if (result->fault_count > 0)
        fail(why, "the guard found a fault");
    else if (*result->reason.text)
        *why = result->reason;
    else
        fail(why, "the scaled residual was %.3g, and must be under %g", result->verdict.residual,
             threshold);
}

static void describe_pass(const RankContext *ctx, const TestResult *result, NodeReport *report) {
    const ExitStatus status = status_after(result);
    for (const RankResult *part = result->ranks; part < result->ranks + result->rank_count;
         part++) {
        report->threads += part->threads + part->host_cores;
        report->preempted_share = fmax(report->preempted_share, part->preempted_share);
    }
    if (status == EXIT_BAD_INPUT) {
        report->outcome = TASK_REFUSED;
        report->why = result->reason;
    } else if (status == EXIT_WRONG_ANSWER) {
        report->outcome = TASK_WRONG;
        explain_wrong_answer(result, threshold_for(ctx->options->threshold, ctx->precision),
                             &report->why);
    }
    report->has_answer = status == EXIT_PASSED || status == EXIT_WRONG_ANSWER;
    if (!report->has_answer)
        return;
    report->n = result->test.n;
    report->gflops = result->gflops;
    report->residual = result->verdict.residual;
    report->part_count = rate_parts(&ctx->job_profile, result, report->parts);
    report->condition = node_condition(&ctx->job_profile, result);
}

static void solve(Surveyor *self, int64_t n, NodeReport *report) {
    TestCase test = sweep_test(self->options.sweep, 0);
    test.n = n;
    TestRun run;
    test_run_plan_and_execute(&self->ctx, test, &run);
    if (self->node_job.all.rank == 0)
        describe_pass(&self->ctx, &run.result, report);
    test_run_discard(&run);
}

NodeReport *perform_task(Surveyor *self, const NodeTask *task, int64_t *bytes) {
    const Group node = self->node_job.all;
    const TaskKind kind = task->round.kind;
    const int64_t profile_bytes =
        kind == TASK_OPEN && node.rank == 0 ? node.size * (int64_t)sizeof(RankProfile) : 0;
    *bytes = (int64_t)sizeof(NodeReport) + profile_bytes;
    NodeReport *report = new_array(*bytes, 1);
    report->node = self->node;
    report->round = task->round;
    if (kind == TASK_OPEN)
        open_node(self, report);
    else if (kind == TASK_SOLVE && self->is_open)
        solve(self, task->n, report);
    else if (kind == TASK_MEASURE_LINK)
        report->link = probe_link(self, task);
    if (self->is_open && profile_bytes > 0)
        memcpy(report + 1, self->ctx.job_profile.profiles, profile_bytes);
    report->is_asked_to_stop = group_reduce_one(node, REDUCE_MAX, signals_stop_request()) > 0;
    return report;
}
