// What the record and the reports take from a request.
#include "input.h"
#include "record/record_json.h"

static json_t *integer_or_auto(int64_t value) {
    return value == AUTOMATIC ? json_string("auto") : json_integer(value);
}

static json_t *panel_json(int64_t panel) {
    if (panel == PANEL_ON_CPU || panel == PANEL_ON_GPU)
        return json_string(panel == PANEL_ON_CPU ? "cpu" : "gpu");
    return integer_or_auto(panel);
}

static json_t *balance_json(const Request *request) {
    if (request->balance != BALANCE_GIVEN)
        return json_string(request->balance == BALANCE_AUTO ? "auto" : "off");
    json_t *weights = json_array();
    for (int rank = 0; rank < request->weights.count; rank++)
        json_array_append_new(weights, json_real(request->weights.values[rank]));
    return weights;
}

static json_t *rules_json(const Request *request) {
    json_t *rules = json_array();
    for (const Rule *rule = request->rules; rule < request->rules + request->rule_count; rule++) {
        char text[sizeof *rule + 8];
        snprintf(text, sizeof text, "%s=%s %s", rule_key_name(rule->key), rule->pattern,
                 rule->options);
        json_array_append_new(rules, text_json(text));
    }
    return rules;
}

static json_t *rates_json(GivenRates rates) {
    return rates.thread > 0
               ? json_pack("[fff]", rates.thread / 1e9, rates.gpu / 1e9, rates.link / 1e9)
               : json_null();
}

// Enough to run the test again.
static json_t *settings_json(const void *options, const TestCase *test) {
    const Request *request = options;
    static const char *const policies[] = {
        [GPU_AUTO] = "auto", [GPU_OFF] = "off", [GPU_REQUIRE] = "require"};
    json_t *settings = json_pack(
        "{sI sI so ss ss so so ss so so so so so so so so}", "n", (json_int_t)test->n, "nb",
        (json_int_t)test->nb, "grid", json_sprintf("%dx%d", test->p, test->q), "mapping",
        test->column_major ? "column" : "row", "variants",
        request->first_variant_only ? "first" : "all", "threads", integer_or_auto(request->threads),
        "blas", *request->blas ? text_json(request->blas) : json_null(), "gpu",
        policies[request->gpu], "gpu_memory", integer_or_auto(request->gpu_memory), "split",
        test->split == AUTOMATIC ? json_string("auto") : json_real(test->split), "panel",
        panel_json(test->panel), "host_cores", integer_or_auto(test->host_cores), "balance",
        balance_json(request), "on", rules_json(request), "expect_gpus",
        request->expected_gpus == AUTOMATIC ? json_null() : json_integer(request->expected_gpus),
        "repeat",
        request->repeat_seconds > 0 ? json_sprintf("%gs", request->repeat_seconds)
                                    : json_integer(request->repeat_count));
    json_object_update_new(
        settings,
        json_pack("{ss sb so so ss?}", "precision", format_name(test->precision), "reproducible",
                  request->reproducible, "rates", rates_json(request->rates), "rpeak",
                  request->rpeak > 0 ? json_real(request->rpeak / 1e9) : json_null(), "sizing",
                  test->sizing.kind == SIZE_GIVEN ? NULL : format_sizing(test->sizing).text));
    json_object_update_new(
        settings,
        json_pack("{so so so}", "checkpoint",
                  *request->checkpoint_path ? text_json(request->checkpoint_path) : json_null(),
                  "checkpoint_every",
                  request->checkpoint_seconds == AUTOMATIC ? json_string("auto")
                                                           : json_real(request->checkpoint_seconds),
                  "time_limit",
                  request->time_limit > 0 ? json_real(request->time_limit) : json_null()));
    json_object_set_new(settings, "guard",
                        test->guard ? integer_or_auto(test->guard) : json_null());
    return settings;
}

RunSettings run_settings(const Request *request) {
    const char *const report_names[] = {[OUTPUT_STDOUT] = "stdout",
                                        [OUTPUT_STDERR] = "stderr",
                                        [OUTPUT_FILE] = request->output_path};
    const int64_t length = sweep_length(request), variants = sweep_variants(request);
    return (RunSettings){
        .threshold = request->threshold,
        .rpeak = request->rpeak,
        .sweep_length = length,
        .sweep_variants = variants,
        .compares_settings = length != variants * request->n.count * request->precision.count,
        .is_plan = request->command == COMMAND_PLAN,
        .repeats_sweep = request->command == COMMAND_RUN,
        .reproducible = request->reproducible,
        .quiet = request->quiet,
        .fixes_threads = request->threads != AUTOMATIC,
        .fixes_grid = request->p.values[0] != AUTOMATIC,
        .fixes_balance = request->balance != BALANCE_AUTO,
        .fixes_save_interval = request->checkpoint_seconds != AUTOMATIC,
        .record_path = request->json_path,
        .report_name = report_names[request->output],
        .options_json = settings_json,
        .options = request,
    };
}

static HplValues values_of(const IntegerList *list) {
    return (HplValues){list->count, list->values};
}

HplParameters hpl_parameters(const Request *request) {
    return (HplParameters){
        .n = values_of(&request->n),
        .nb = values_of(&request->nb),
        .p = values_of(&request->p),
        .q = values_of(&request->q),
        .pfact = values_of(&request->pfact),
        .nbmin = values_of(&request->nbmin),
        .ndiv = values_of(&request->ndiv),
        .rfact = values_of(&request->rfact),
        .bcast = values_of(&request->bcast),
        .depth = values_of(&request->depth),
        .column_major = request->column_major,
        .first_variant_only = request->first_variant_only,
        .last_fields = request->last_fields,
    };
}

PageOptions page_options(const Request *request) {
    return (PageOptions){
        .record_count = request->record_count,
        .record_paths = request->record_paths,
        .rpeak = request->rpeak,
        .power_watts = request->power_watts,
        .metered_run = request->metered_run,
        .top500 = request->top500,
    };
}
