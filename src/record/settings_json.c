// A test's settings in the record: enough to run it again.
#include "record_json.h"
#include "report/text/report.h"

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

json_t *settings_json(const Request *request, const TestCase *test) {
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
