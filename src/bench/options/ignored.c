#include "ignored.h"

#include "options.h"
#include "text.h"

typedef struct {
    const Request *request;
    const JobOutline *job; // NULL until it is known
} Situation;

static bool always(Situation now) {
    (void)now;
    return true;
}

static bool has_record_of_machine(Situation now) {
    return plans_other_nodes(now.request);
}

static bool has_weights_for_record(Situation now) {
    return plans_other_nodes(now.request) && now.request->balance == BALANCE_GIVEN;
}

static bool has_no_file(Situation now) {
    return !*now.request->input_path;
}

static bool has_several_orders(Situation now) {
    return now.request->n.count > 1;
}

static bool has_several_host_cores(Situation now) {
    return now.request->host_cores.count > 1;
}

static bool is_all_mixed(Situation now) {
    const IntegerList *precisions = &now.request->precision;
    for (int i = 0; i < precisions->count; i++)
        if (!is_mixed(precisions->values[i]))
            return false;
    return true;
}

static bool has_two_gpu_sizes(Situation now) {
    for (int i = 0; i < now.request->assumption_count; i++)
        if (same_text(now.request->assumptions[i].name, "gpu_gib"))
            return now.request->gpu_memory != AUTOMATIC;
    return false;
}

static bool has_no_history(Situation now) {
    return !*now.request->market.history_path;
}

static bool is_only_on_demand(Situation now) {
    return has_no_history(now) && now.request->market.spot_price == AUTOMATIC;
}

// A rule may turn them on again, which only the job can show.
static bool has_gpus_off(Situation now) {
    return now.request->gpu == GPU_OFF && now.request->rule_count == 0;
}

static bool has_no_gpu(Situation now) {
    return now.job && !now.job->has_gpu;
}

static bool has_rate_for_no_gpu(Situation now) {
    return has_no_gpu(now) && now.request->rates.gpu > 0;
}

static bool is_one_process(Situation now) {
    return now.job && now.job->ranks == 1 && !plans_other_nodes(now.request);
}

static bool works_on_one_rank(Situation now) {
    const IntegerList *p = &now.request->p, *q = &now.request->q;
    bool is_single = true;
    for (int i = 0; i < p->count; i++)
        is_single &= p->values[i] == 1 && q->values[i] == 1;
    return now.job && (now.job->ranks == 1 || is_single);
}

typedef struct {
    const char *options; // with spaces between them
    unsigned commands;
    bool (*holds)(Situation now);
    const char *explanation; // goes on from "--option has no effect "
} Cause;

static const char GPU_OPTIONS[] = "--gpu-memory --split --panel --host-cores";

// The first that holds is the one told.
static const Cause causes[] = {
    {"--repeat", PLAN, always, "on plan, which lists one pass over the sweep"},
    {"--checkpoint --checkpoint-every", PLAN, always, "on plan, which neither saves nor resumes"},
    {"--time-limit --inject --trace --progress --quiet", PLAN, always,
     "on plan; only run heeds it"},
    {"--blas --split --panel --host-cores --reproducible --rpeak", PLAN, has_record_of_machine,
     "with --machine, which predicts from the recorded run"},
    {"--balance", PLAN, has_weights_for_record,
     "with weights and --machine, which then plans equal shares"},
    {"--variants", TUNE, always, "on tune, which runs one variant"},
    {"--variants", EVERY, has_no_file, "without an input file, whose lines 14 to 25 list them"},
    {"-n", TUNE, has_several_orders, "but for its largest value, since tune takes one N"},
    {"--rpeak", RUN | TUNE, is_all_mixed, "on HPL-MxP, which has no Rpeak"},
    {"--host-cores", MODEL, always, "on model, which does not model the feeding of a GPU"},
    {"--assume", MODEL, has_two_gpu_sizes, "on gpu_gib, since --gpu-memory overrides that"},
    {"--deadline", COST, has_no_history, "without --price-history"},
    {"--save-time --restart-time", COST, is_only_on_demand,
     "without --spot-price or --price-history"},
    {GPU_OPTIONS, EVERY, has_gpus_off, "with --gpu off"},
    {"--host-cores", SELFTEST, has_several_host_cores,
     "past its first value, since selftest takes one"},

    {GPU_OPTIONS, EVERY, has_no_gpu, "where no rank has a GPU"},
    {"--rates", EVERY, has_rate_for_no_gpu, "past its first value where no rank has a GPU"},
    {"--expect-gpus", PLAN, is_one_process,
     "on plan as one process; start it as you would start run, or give --machine a record"},
    {"--balance", PLAN, is_one_process,
     "on plan as one process, which takes all ranks to be alike"},
    {"--balance", EVERY, works_on_one_rank, "on a job or a grid of one rank"},
};

static const char *find_explanation(const Option *option, Situation now) {
    for (const Cause *cause = causes; cause < causes + COUNT_OF(causes); cause++)
        if (cause->commands & 1U << now.request->command &&
            is_among(option->name, cause->options) && cause->holds(now))
            return cause->explanation;
    return NULL;
}

// In a file, a default that this job's ranks happen not to need is no mistake.
static bool is_overridden(const Option *option, Situation now) {
    if (!now.job || now.request->given_on_line[option - option_table] > 0)
        return false;
    return !((is_among(option->name, GPU_OPTIONS) ? now.job->heeded_on_gpus : now.job->heeded) &
             option_bit(option));
}

// Why an option that was given on its own, and not in an --on, has no effect; or NULL.
static const char *explain(const Option *option, Situation now) {
    const Request *request = now.request;
    if (!option_applies(option, request->command))
        return "on this command, which does not take it";
    if (request->given_on_line[option - option_table] > 0 && request->command != COMMAND_RUN &&
        is_among(option->name, "--json --trace"))
        return "on this command, since only run writes that file";
    const char *explanation = find_explanation(option, now);
    return !explanation && is_overridden(option, now)
               ? "where an --on overrides it, which is on every rank"
               : explanation;
}

static String describe(const Request *request, const Option *option, const char *explanation) {
    const int line = request->given_on_line[option - option_table];
    char place[48] = "";
    if (line > 0)
        snprintf(place, sizeof place, " on line %d of the input", line);
    String warning;
    warning = string_printf("%s%s has no effect %s", option->name, place, explanation);
    return warning;
}

static String describe_in_rule(const Rule *rule, const Option *option, const char *explanation) {
    String warning;
    warning = string_printf("%s in --on %s=%s has no effect %s", option->name,
                            rule_key_name(rule->key), rule->pattern, explanation);
    return warning;
}

String *next_ignored(Request *request) {
    _Static_assert(MAX_IGNORED >= MAX_OPTIONS + 2, "one for each option, for -i and for a slip");
    return &request->ignored[request->ignored_count++];
}

void find_ignored(Request *request) {
    for (const Option *option = option_table; option->name; option++) {
        const char *explanation = request->given & option_bit(option)
                                      ? explain(option, (Situation){request, NULL})
                                      : NULL;
        if (explanation)
            *next_ignored(request) = describe(request, option, explanation);
    }
}

void outline_add_rank(JobOutline *job, const Request *request, bool has_gpu,
                      uint32_t rules_matched) {
    uint64_t heeded = UINT64_MAX;
    for (int i = 0; i < request->rule_count; i++)
        if (rules_matched >> i & 1)
            heeded &= ~request->rules[i].given;
    job->ranks++;
    job->rules_matched |= rules_matched;
    job->heeded |= heeded;
    if (has_gpu) {
        job->has_gpu = true;
        job->rules_on_gpus |= rules_matched;
        job->heeded_on_gpus |= heeded;
    }
}

static void warn_of_rule(const Request *request, int index, JobOutline job, Warner *warn) {
    const Rule *rule = &request->rules[index];
    if (!(job.rules_matched >> index & 1)) {
        String warning;
        warning =
            string_printf("no rank matches --on %s=%s", rule_key_name(rule->key), rule->pattern);
        warn(warning.text);
        return;
    }
    // The situation is that of the ranks which it matches.
    job.has_gpu = job.rules_on_gpus >> index & 1;
    Request *local = request_copy(request);
    local->given = 0;
    options_apply_text(rule->options, arguments_apply_per_rank, local, &(Error){0});
    for (const Option *option = option_table; option->name; option++) {
        const char *explanation = local->given & option_bit(option)
                                      ? find_explanation(option, (Situation){local, &job})
                                      : NULL;
        if (explanation)
            warn(describe_in_rule(rule, option, explanation).text);
    }
    free(local);
}

void request_warn_of_ignored(const Request *request, JobOutline job, Warner *warn) {
    for (const Option *option = option_table; option->name; option++) {
        const bool was_told = explain(option, (Situation){request, NULL}) != NULL;
        const char *explanation = request->given & option_bit(option) && !was_told
                                      ? explain(option, (Situation){request, &job})
                                      : NULL;
        if (explanation)
            warn(describe(request, option, explanation).text);
    }
    for (int i = 0; i < request->rule_count; i++)
        warn_of_rule(request, i, job, warn);
}
