// Warns of options that are accepted, and yet have no effect. The request alone shows most cases.
// The rest wait until the job's ranks and GPUs are known.
#include "parser.h"

#include "base/text.h"

typedef struct {
    const Request *request;
    const JobOutline *job; // NULL until it is known
} Situation;

struct NoEffect {
    unsigned commands;
    bool (*holds)(Situation now); // or NULL for always
    const char *explanation;      // goes on from "--option has no effect "
};

static bool has_machine(Situation now) {
    return plans_other_nodes(now.request);
}

static bool has_weights_and_machine(Situation now) {
    return has_machine(now) && now.request->job.balance.kind == BALANCE_GIVEN;
}

static bool has_no_file(Situation now) {
    return !*now.request->input.path;
}

static bool has_several_orders(Situation now) {
    return now.request->sweep.count[AXIS_N] > 1;
}

static bool has_several_host_cores(Situation now) {
    return now.request->sweep.count[AXIS_HOST_CORES] > 1;
}

static bool is_all_mixed(Situation now) {
    const Sweep *sweep = &now.request->sweep;
    for (int i = 0; i < sweep->count[AXIS_PRECISION]; i++)
        if (!is_mixed(sweep->values[i].precision))
            return false;
    return true;
}

static bool has_two_gpu_sizes(Situation now) {
    for (int i = 0; i < now.request->assumed.count; i++)
        if (same_text(now.request->assumed.of[i].name, "gpu_gib"))
            return now.request->job.rank.gpu_memory != AUTOMATIC;
    return false;
}

static bool has_no_history(Situation now) {
    return !*now.request->market.history_path;
}

static bool is_only_on_demand(Situation now) {
    return has_no_history(now) && now.request->market.spot_price == AUTOMATIC;
}

// An --on may turn them on again, which only the job can show.
static bool has_gpus_off(Situation now) {
    return now.request->job.rank.gpu == GPU_OFF && now.request->job.rules.count == 0;
}

static bool has_no_gpu(Situation now) {
    return now.job && !now.job->has_gpu;
}

static bool has_rate_for_no_gpu(Situation now) {
    return has_no_gpu(now) && now.request->job.rank.rates.gpu > 0;
}

static bool is_one_process(Situation now) {
    return now.job && now.job->ranks == 1 && !has_machine(now);
}

static bool works_on_one_rank(Situation now) {
    return now.job &&
           (now.job->ranks == 1 || sweep_most_ranks(&now.request->sweep, now.job->ranks) == 1);
}

// clang-format off
const NoEffect
    PLAN_LISTS_ONE_PASS = {PLAN, NULL, "on plan, which lists one pass over the sweep"},
    PLAN_DOES_NOT_SAVE = {PLAN, NULL, "on plan, which neither saves nor resumes"},
    ONLY_FOR_RUN = {PLAN, NULL, "on plan; only run heeds it"},
    WITH_MACHINE = {PLAN, has_machine, "with --machine, which predicts from the recorded run"},
    WEIGHTS_WITH_MACHINE = {PLAN, has_weights_and_machine,
        "with weights and --machine, which then plans equal shares"},
    TUNE_RUNS_ONE_VARIANT = {TUNE, NULL, "on tune, which runs one variant"},
    WITHOUT_FILE = {EVERY, has_no_file, "without an input file, whose lines 14 to 25 list them"},
    TUNE_TAKES_ONE_N = {TUNE, has_several_orders,
        "but for its largest value, since tune takes one N"},
    ON_MXP = {RUN | TUNE, is_all_mixed, "on HPL-MxP, which has no Rpeak"},
    MODEL_LACKS_FEEDING = {MODEL, NULL, "on model, which does not model the feeding of a GPU"},
    GPU_SIZE_TWICE = {MODEL, has_two_gpu_sizes, "on gpu_gib, since --gpu-memory overrides that"},
    WITHOUT_HISTORY = {COST, has_no_history, "without --price-history"},
    WITHOUT_SPOT = {COST, is_only_on_demand, "without --spot-price or --price-history"},
    WITH_GPU_OFF = {EVERY, has_gpus_off, "with --gpu off"},
    SELFTEST_TAKES_ONE = {SELFTEST, has_several_host_cores,
        "past its first value, since selftest takes one"},
    WITHOUT_GPU = {EVERY, has_no_gpu, "where no rank has a GPU"},
    GPU_RATE_WITHOUT_GPU = {EVERY, has_rate_for_no_gpu,
        "past its first value where no rank has a GPU"},
    GPUS_OF_LONE_PLAN = {PLAN, is_one_process,
        "on plan as one process; start it as you would start run, or give --machine a record"},
    BALANCE_OF_LONE_PLAN = {PLAN, is_one_process,
        "on plan as one process, which takes all ranks to be alike"},
    ON_ONE_RANK = {EVERY, works_on_one_rank, "on a job or a grid of one rank"};
// clang-format on

// The explanation of the first of the row's cases that holds, or NULL.
static const char *explain_by_row(const Option *option, Situation now) {
    for (int i = 0; i < COUNT_OF(option->no_effect) && option->no_effect[i]; i++) {
        const NoEffect *entry = option->no_effect[i];
        if (entry->commands & 1U << now.request->command && (!entry->holds || entry->holds(now)))
            return entry->explanation;
    }
    return NULL;
}

static bool needs_gpu(const Option *option) {
    for (int i = 0; i < COUNT_OF(option->no_effect); i++)
        if (option->no_effect[i] == &WITHOUT_GPU)
            return true;
    return false;
}

// Why an option that was given on its own, and not in an --on, has no effect; or NULL.
static const char *explain(const Option *option, Situation now) {
    const Request *request = now.request;
    const bool is_in_file = request->given_on_line[option_row(option)] != NO_LINE;
    if (!(request->given & option_bit(option)))
        return NULL;
    if (!option_applies(option, request->command))
        return "on this command, which does not take it";
    if (is_in_file && option->file == RUN_OUTPUT && request->command != COMMAND_RUN)
        return "on this command, since only run writes that file";
    const char *explanation = explain_by_row(option, now);
    // In a file, a default that this job's ranks happen not to need is no mistake.
    if (explanation || !now.job || is_in_file)
        return explanation;
    const OptionSet heeded = needs_gpu(option) ? now.job->heeded_on_gpus : now.job->heeded;
    return heeded & option_bit(option) ? NULL
                                       : "where an --on overrides it, which is on every rank";
}

static String describe(const Request *request, const Option *option, const char *explanation) {
    const int line = request->given_on_line[option_row(option)];
    return line == NO_LINE ? string_printf("%s has no effect %s", option->name, explanation)
                           : string_printf("%s on line %d of the input has no effect %s",
                                           option->name, line, explanation);
}

void note_options_without_effect(Request *request) {
    for (const Option *option = option_table; option->name; option++) {
        const char *explanation = explain(option, (Situation){request, NULL});
        if (explanation)
            *next_warning(request) = describe(request, option, explanation);
    }
}

void outline_add_rank(JobOutline *job, const Rules *rules, bool has_gpu, uint32_t rules_matched) {
    OptionSet heeded = UINT64_MAX;
    for (int i = 0; i < rules->count; i++)
        if (rules_matched >> i & 1)
            heeded &= ~rules->of[i].given;
    job->ranks++;
    job->rules_matched |= rules_matched;
    job->heeded |= heeded;
    if (has_gpu) {
        job->has_gpu = true;
        job->rules_on_gpus |= rules_matched;
        job->heeded_on_gpus |= heeded;
    }
}

static void warn_of_rule(const Request *request, int index, JobOutline job) {
    const Rule *rule = &request->job.rules.of[index];
    const char *key = rule_key_name(rule->key);
    if (!(job.rules_matched >> index & 1)) {
        say(stderr, "hetlin: warning: no rank matches --on %s=%s", key, rule->pattern);
        return;
    }
    // The situation is that of the ranks which it matches.
    job.has_gpu = job.rules_on_gpus >> index & 1;
    Request *local = request_copy(request);
    local->given = 0;
    apply_rule(rule, local, &(Error){0});
    for (const Option *option = option_table; option->name; option++) {
        const char *explanation = explain_by_row(option, (Situation){local, &job});
        if (explanation && local->given & option_bit(option))
            say(stderr, "hetlin: warning: %s in --on %s=%s has no effect %s", option->name, key,
                rule->pattern, explanation);
    }
    free(local);
}

void warn_of_no_effect(const Request *request, JobOutline job) {
    for (const Option *option = option_table; option->name; option++) {
        const char *explanation = explain(option, (Situation){request, &job});
        const bool was_told = explain(option, (Situation){request, NULL}) != NULL;
        if (explanation && !was_told)
            say(stderr, "hetlin: warning: %s", describe(request, option, explanation).text);
    }
    for (int i = 0; i < request->job.rules.count; i++)
        warn_of_rule(request, i, job);
}
