// hetlin model: prints and records what each test of the sweep would achieve at stated rates.
#include "bench/model/model.h"
#include "commands.h"

typedef struct {
    CommonOptions options;
    const char *machine_path;
    ModelSetup setup;
    Assumptions measured;
    JobProfile job;
    Recorder *recorder;
    FILE *stream; // NULL where the record takes its place
} ModelCommand;

static void describe_modelled_job(ModelCommand *self) {
    self->job = (JobProfile){.ranks = sweep_most_ranks(self->options.sweep, 1)};
    self->job.profiles = new_array(self->job.ranks, sizeof *self->job.profiles);
    for (int rank = 0; rank < self->job.ranks; rank++)
        self->job.profiles[rank] = (RankProfile){.host = "modelled",
                                                 .cpu_model = "modelled",
                                                 .has_gpu = true,
                                                 .simulated = true,
                                                 .gpu = {.model = "modelled"},
                                                 .gpu_sharers = 1,
                                                 .gpu_budget = self->setup.gpu_budget};
}

static bool prepare(ModelCommand *self, const GivenAssumptions *given, Error *why) {
    const int64_t gpu_memory = self->options.job->rank.gpu_memory;
    const char *trace_path = self->options.outputs->trace_path;
    if (sweep_most_ranks(self->options.sweep, 1) > MAX_MODELLED_RANKS)
        return fail(why, "the model takes grids of up to %d ranks", MAX_MODELLED_RANKS);
    if (*trace_path && sweep_length(self->options.sweep) > 1)
        return fail(why, "the model traces one test, and the sweep has more");
    if (!assumptions_read(self->machine_path, given, &self->setup.assumed, &self->measured, why) ||
        !read_forced_reserve((int)self->setup.assumed.gpu_multiprocessors,
                             &self->setup.forced_reserve, why))
        return false;
    self->setup.gpu_budget =
        gpu_memory != AUTOMATIC ? gpu_memory : (int64_t)(self->setup.assumed.gpu_gib * (1 << 30));
    describe_modelled_job(self);
    self->recorder = recorder_open(run_settings(self->options.request), &self->job, why);
    if (self->recorder && *trace_path)
        self->setup.trace = trace_file_open(trace_path, why);
    return self->recorder && (self->setup.trace || !*trace_path);
}

static void state_assumptions(const ModelCommand *self) {
    const char *path = self->machine_path;
    Record *record = recorder_head(self->recorder);
    record->measured_assumptions.exists = true;
    if (self->stream)
        say(self->stream, "Every figure below is modelled, not measured. --assume changes these:");
    NamedAssumption named, measured;
    for (int i = 0; assumption_at(&self->setup.assumed, i, &named); i++) {
        const bool was_measured =
            assumption_at(&self->measured, i, &measured) && !isnan(measured.value);
        APPEND(&record->memory, record->assumptions, (NamedNumber){named.name, named.value});
        if (was_measured)
            APPEND(&record->memory, record->measured_assumptions, named.name);
        if (self->stream)
            say(self->stream, "%s %-20s %7.6g  %s", was_measured ? "*" : " ", named.name,
                named.value, named.meaning);
    }
    if (self->stream && record->measured_assumptions.count > 0)
        say(self->stream, "Those marked * were measured, and come from %s.", path);
}

// The flops of each step's trsm and gemm, over the trailing columns and any b.
static double update_flops(const TestCase *test) {
    double flops = 0;
    for (int64_t first = 0; first < test->n; first += test->nb) {
        const double width = (double)smaller(test->nb, test->n - first);
        const double rest = (double)(test->n - first) - width;
        flops += width * (width + 2 * rest) * (rest + !is_mixed(test->precision));
    }
    return flops;
}

// The update's flops, as a share of what the GPUs' multiplies could do in the test's time.
static double efficiency(const ModelCommand *self, const TestResult *result) {
    const double rate = 1e9 * result->rank_count *
                        assumed_multiply_rate(&self->setup.assumed, GPU, result->test.precision);
    return result->seconds > 0 ? update_flops(&result->test) / rate / result->seconds : 0;
}

static void print_time(const ModelCommand *self, const char *label, const TestResult *result) {
    say(self->stream, "  %-17s %.3f s, %.0f GF/s; the update at %.1f%% of the GPUs' multiply rate",
        label, result->seconds, result->gflops, 100 * efficiency(self, result));
}

static void print_result(const ModelCommand *self, const TestResult *result,
                         const ModelFindings *found) {
    const GpuBreakdown gpus = found->gpus;
    const TestCase *test = &result->test;
    say(self->stream, "N = %lld, NB = %lld, grid %dx%d:", (long long)test->n, (long long)test->nb,
        test->p, test->q);
    if (is_mixed(test->precision))
        say(self->stream, "  HPL-MxP in %s: the LU alone, without refinement",
            format_name(test->precision));
    print_time(self, "modelled:", result);

    // Without overlap the CPU could only add its time to the GPU's.
    ModelSetup serial = {.assumed = self->setup.assumed,
                         .gpu_budget = self->setup.gpu_budget,
                         .forced_reserve = self->setup.forced_reserve};
    TestResult alone = {.test = *test};
    ModelFindings ignored;
    alone.test.split = test->split == AUTOMATIC ? 1 : test->split;
    if (model_run(&serial, &alone, &ignored, &alone.reason))
        print_time(self, "with no overlap:", &alone);
    free(alone.ranks);

    const PanelCounts panels = count_panels(result);
    say(self->stream,
        "  GPU time: %.1f%% multiply, %.1f%% solve, %.1f%% panel, %.1f%% row moves, %.1f%% idle",
        100 * gpus.multiply, 100 * gpus.solve, 100 * gpus.panel, 100 * gpus.moving,
        100 * gpus.idle);
    say(self->stream,
        "  GPUs do %.1f%% of the update; panels: %lld CPU, %lld handed over, %lld GPU",
        100 * gpu_share(result), (long long)panels.on_cpu, (long long)panels.handed_over,
        (long long)panels.on_gpu);
    print_gpu_shapes(self->stream, "  ", result);
    say(self->stream, "  %lld operations, of which %lld load kernels%s%s",
        (long long)found->operations, (long long)found->first_uses,
        found->stalled ? "; stalled: " : "", found->stalled ? found->stalled : "");
}

static bool model_test(ModelCommand *self, TestCase test) {
    const Assumptions *assumed = &self->setup.assumed;
    const int ranks = test.p * test.q; // 1, where both are automatic
    const NominalCapacity capacity = {
        .ranks = ranks,
        .cpu_rate = ranks * assumed_multiply_rate(assumed, HOST, test.precision) * 1e9,
        .gpu_rate = ranks * assumed_multiply_rate(assumed, GPU, test.precision) * 1e9,
        .gpu_bytes = ranks * (double)self->setup.gpu_budget};
    choose_defaults(&capacity, &test);
    TestResult result = {.test = test};
    ModelFindings found;
    const bool ran = model_run(&self->setup, &result, &found, &result.reason);
    if (!ran)
        say(stderr, "hetlin: N = %lld cannot be modelled: %s", (long long)test.n,
            result.reason.text);
    else if (self->stream)
        print_result(self, &result, &found);
    recorder_add_result(self->recorder, &result);
    free(result.ranks);
    return ran;
}

ExitStatus command_model(CommonOptions options, const char *machine_path,
                         const GivenAssumptions *given, Error *why) {
    ModelCommand self = {.options = options, .machine_path = machine_path, .setup.overlap = true};
    self.stream = record_replaces_report(options.outputs) ? NULL : stdout;
    bool ok = prepare(&self, given, why);
    if (ok) {
        state_assumptions(&self);
        for (int64_t index = 0; index < sweep_length(options.sweep); index++)
            ok &= model_test(&self, sweep_test(options.sweep, index));
        ok &= recorder_close(self.recorder);
        ok &= !self.setup.trace || trace_file_close(self.setup.trace, why);
    }
    free(self.job.profiles);
    return ok ? EXIT_PASSED : EXIT_BAD_INPUT;
}
