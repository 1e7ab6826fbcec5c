// A sweep that lasts several jobs.
#include "run.h"

#include "runtime/machine/signals.h"

ExitStatus settle_problem(Run *run, Request *request, Reason *why) {
    Rig *rig = run->rig;
    if (*request->checkpoint_path && !(run->checkpoint = checkpoint_open(rig->job, request, why)))
        return EXIT_BAD_INPUT;
    const Bookmark bookmark =
        run->checkpoint ? checkpoint_bookmark(run->checkpoint) : (Bookmark){0};
    const ExitStatus sized = bookmark.exists ? EXIT_PASSED : find_orders(rig, NULL, request, why);
    run->finished_tests = bookmark.finished_tests;
    run->began = clock_seconds() - bookmark.seconds;
    rig->job_profile.was_simulated = bookmark.simulated;
    if (sized != EXIT_PASSED || !run->checkpoint)
        return sized;
    const bool simulated = group_reduce_one(rig->job->all, REDUCE_MAX, rig->profile.simulated) > 0;
    return checkpoint_claim(run->checkpoint, simulated, why) ? EXIT_PASSED : EXIT_BAD_INPUT;
}

// The earlier job's threshold may not be this one's. A failure that has another reason stands.
static TestStatus judge_again(const TestResult *result, double threshold) {
    const bool by_residual =
        result->status == TEST_PASSED || (result->status == TEST_FAILED && !*result->reason.text);
    if (!by_residual)
        return result->status;
    if (threshold <= 0)
        return result->status == TEST_PASSED ? TEST_UNCHECKED : TEST_FAILED;
    return result->verdict.residual < threshold ? TEST_PASSED : TEST_FAILED;
}

static bool recall_result(void *context, int64_t index, json_t *test) {
    Run *run = context;
    const Request *request = run->rig->request;
    TestResult result = {.test = sweep_test(request, index % sweep_length(request)),
                         .is_recalled = true};
    record_read_test(test, &result);
    result.status = judge_again(&result, threshold_for(request, result.test.precision));
    json_object_set_new(test, "status", json_string(status_name(result.status)));
    outputs_add(&run->outputs, index, &result, test);
    json_decref(result.lists.faults);
    json_decref(result.lists.injected);
    return true;
}

void recall_results(Run *run) {
    Job *job = run->rig->job;
    if (!run->checkpoint)
        return;
    if (run->rig->job->all.rank == 0 &&
        !journal_visit(checkpoint_finished_tests(run->checkpoint), recall_result, run))
        job_fail(job, &(Reason){"cannot read the earlier results back from a temporary file"});
    group_broadcast(job->all, &job->status, sizeof job->status, 0);
}

static void warn_unless(const Run *run, bool saved, const Reason *why) {
    if (!saved && run->rig->job->all.rank == 0)
        say(stderr, "hetlin: warning: the results so far were not saved: %s", why->text);
}

void save_result(Run *run, const TestResult *result) {
    if (!run->checkpoint)
        return;
    Reason why;
    json_t *test = run->rig->job->all.rank == 0
                       ? record_test_json(run->rig->request, &run->rig->job_profile, result)
                       : NULL;
    warn_unless(run, checkpoint_add_result(run->checkpoint, test, &why), &why);
    json_decref(test);
}

void flush_results(Run *run) {
    Reason why;
    if (run->checkpoint)
        warn_unless(run, checkpoint_flush(run->checkpoint, &why), &why);
}

void stop_sweep(Run *run) {
    Job *job = run->rig->job;
    const char *folder = run->rig->request->checkpoint_path;
    Reason advice = {"with --checkpoint DIR, it could be resumed"};
    flush_results(run);
    if (run->checkpoint) {
        const SaveOutcome outcome = checkpoint_outcome(run->checkpoint);
        refuse(&advice,
               outcome == SAVED_PROGRESS ? "the same command goes on from %s"
               : outcome == NOTHING_TO_SAVE
                   ? "this job had no progress to save, and the same command goes on from %s"
                   : "nothing was saved to %s by this job, whose work is lost",
               folder);
        if (outcome == NOTHING_TO_SAVE && run->rig->request->time_limit > 0 && !signals_heard())
            refuse(&advice,
                   "this job had no progress to save, and nor will the next unless it has a longer "
                   "--time-limit to go on from %s",
                   folder);
        // A script that requeues on EXIT_STOPPED would do the same work for ever.
        if (outcome == SAVES_FAILED && job->status == EXIT_STOPPED)
            job->status = EXIT_BAD_INPUT;
    }
    if (job->all.rank == 0)
        say(stderr, "hetlin: the run is not finished; %s", advice.text);
}

void leave_checkpoint(Run *run, bool finished) {
    if (run->checkpoint)
        checkpoint_close(run->checkpoint, finished);
}
