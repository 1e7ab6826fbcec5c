// A survey's progress, its report, its record and its exit status.
#include "surveyor.h"

#include <errno.h>
#include <unistd.h>

static const double SHARE_FOR_SAVES = 0.02;

bool check_survey_outputs(Surveyor *self, Error *why) {
    const char *path = self->options.outputs->json_path;
    if (*path && !output_file_prepare(&self->record_file, path))
        return fail(why, "cannot write the record %s: %s", path, strerror(errno));
    return tables_can_be_written(table_paths(self->options.outputs), why);
}

// After so many passes. The caller frees it.
static Record describe_survey(const Surveyor *self, int64_t passes) {
    const RunSettings settings = self->setup.run_settings;
    Record record = describe_head(settings, &self->survey.job);
    RecordedSurvey *survey = &record.survey;
    Arena *arena = &record.memory;
    Survey so_far = self->survey;
    so_far.round.passes = passes;
    TestCase test = so_far.test;
    test.n = so_far.round.n;
    *survey = survey_judge(&so_far, arena, &(bool){false});
    survey->start = arena_text(arena, format_instant(self->start).text);
    survey->end = arena_text(arena, format_instant(time(NULL)).text);
    survey->baseline = self->baseline_path;
    survey->settings = arena_hold(arena, settings.options_json(settings.options, &test));
    json_object_del(survey->settings, "grid"); // each node chooses its own
    return record;
}

// False, after a message, if it could not be written.
static bool save_record(const Surveyor *self, const RecordedSurvey *survey) {
    Error why;
    Recorder *recorder = recorder_open(self->setup.run_settings, &self->survey.job, &why);
    if (!recorder) {
        say(stderr, "hetlin: %s", why.text);
        return false;
    }
    recorder_head(recorder)->survey = *survey;
    return recorder_close(recorder);
}

// A node that crashes takes the whole job with it, and the passes so far should outlive that.
static void save_if_due(Surveyor *self, int64_t finished_passes) {
    const double began = clock_seconds();
    if (!self->record_file.replaceable || finished_passes == 0 || began < self->next_save)
        return;
    Record record = describe_survey(self, finished_passes);
    save_record(self, &record.survey);
    record_free(&record);
    self->next_save = clock_seconds() + (clock_seconds() - began) / SHARE_FOR_SAVES;
}

static void show_progress(const Survey *survey) {
    const Round *round = &survey->round;
    const int64_t last =
        larger(round->retest_end, survey->repeat.seconds > 0 ? 0 : survey->repeat.count);
    if (round->kind == TASK_MEASURE_LINK)
        say(stderr, "hetlin: survey: links, round %d%s", round->link_rounds,
            round->link_rounds > FIRST_LINK_ROUNDS ? ", to retest the slow ones" : "");
    else if (round->kind == TASK_SOLVE)
        say(stderr, "hetlin: survey: pass %lld%s, at N = %lld%s", (long long)round->passes,
            last > 0 ? string_printf(" of %lld", (long long)last).text : "", (long long)round->n,
            round->retest_end > 0 ? ", to retest the suspects" : "");
}

void note_round(Surveyor *self) {
    const Round *round = &self->survey.round;
    const bool solves = round->kind == TASK_SOLVE;
    if (solves && round->passes == 1)
        print_warnings(self->options, &self->survey.job);
    if (self->options.outputs->progress || isatty(STDERR_FILENO))
        show_progress(&self->survey);
    save_if_due(self, round->passes - solves);
}

static ExitStatus status_for(NodeVerdict verdict) {
    return verdict == NODE_HUNG    ? EXIT_DEVICE_FAILED
           : verdict == NODE_WRONG ? EXIT_WRONG_ANSWER
           : is_at_fault(verdict)  ? EXIT_FELL_SHORT
                                   : EXIT_PASSED;
}

// If no node could start, the fault is likely to be in the options.
static bool has_started(const Survey *survey, Error *why) {
    for (const NodeTally *node = survey->nodes; node < survey->nodes + survey->node_count; node++)
        if (node->answers > 0 || is_hung(node) || !*node->refusal.text)
            return true;
    return fail(why, "no node could start: %.600s", survey->nodes[0].refusal.text);
}

ExitStatus finish_survey(Surveyor *self) {
    const OutputOptions *outputs = self->options.outputs;
    Job *job = self->job;
    Error why;
    if (!has_started(&self->survey, &why))
        return reject(job, &why);
    Record record = describe_survey(self, self->survey.round.passes);
    FOR_EACH(node, record.survey.nodes) {
        const NodeTally *tally = &self->survey.nodes[node - record.survey.nodes.items];
        job_worsen(
            job, status_for(tally->wrong_answers > 0 ? NODE_WRONG : verdict_named(node->verdict)));
    }
    if (self->has_lost_messages)
        job_worsen(job, EXIT_DEVICE_FAILED);
    if (self->survey.is_asked_to_stop)
        job_worsen(job, EXIT_STOPPED);
    if (!record_replaces_report(outputs))
        print_survey(stdout, &record);
    fflush(stdout);
    if (!save_record(self, &record.survey))
        job_worsen(job, EXIT_BAD_INPUT);
    if (!write_tables(table_paths(outputs), &record, 1, &why)) {
        say(stderr, "hetlin: %s", why.text);
        job_worsen(job, EXIT_BAD_INPUT);
    }
    record_free(&record);
    return job->status;
}
