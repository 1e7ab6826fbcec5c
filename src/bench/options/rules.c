// --on: options for the ranks on some hosts, or with some CPUs or GPUs.
#include "options.h"
#include "text.h"

#include <fnmatch.h>
#include <string.h>

static bool apply_rule(const Rule *rule, Request *request, Error *why) {
    return options_apply_text(rule->options, arguments_apply_per_rank, request, why);
}

static RuleKey key_of(const char *text) {
    RuleKey key = 0;
    while (key < RULE_KEY_COUNT &&
           !(starts_with(text, rule_key_name(key)) && text[strlen(rule_key_name(key))] == '='))
        key++;
    return key;
}

bool set_rule(Item item, Request *request, Error *why) {
    const char *text = skip_blanks(item.text);
    Rule rule = {.key = key_of(text)};
    if (rule.key == RULE_KEY_COUNT)
        return fail(why, "starts with none of host=, cpu= and gpu=");
    // A GPU's name has spaces, so the pattern runs up to the first option.
    const char *pattern = strchr(text, '=') + 1, *options = strstr(pattern, " --");
    if (!options || skip_blanks(pattern) > options)
        return fail(why, "needs a pattern and options, in quotes: 'host=node* --threads 8'");
    int length = (int)(options - pattern);
    while (length > 0 && pattern[length - 1] == ' ')
        length--;
    options = skip_blanks(options);
    if (length >= (int)sizeof rule.pattern || strlen(options) >= sizeof rule.options)
        return fail(why, "is longer than %zu characters of pattern or %zu of options",
                    sizeof rule.pattern - 1, sizeof rule.options - 1);
    if (request->rule_count == MAX_RULES)
        return fail(why, "is past the limit of %d", MAX_RULES);
    snprintf(rule.pattern, sizeof rule.pattern, "%.*s", length, pattern);
    snprintf(rule.options, sizeof rule.options, "%s", options);

    Request *trial = new_array(1, sizeof *trial);
    Error cause;
    const bool valid = apply_rule(&rule, trial, &cause) || fail(why, "is wrong: %s", cause.text);
    rule.given = trial->given;
    free(trial);
    if (valid)
        request->rules[request->rule_count++] = rule;
    return valid;
}

static bool matches(const Rule *rule, const char *name) {
    char short_name[256];
    snprintf(short_name, sizeof short_name, "%.*s", (int)strcspn(name, "."), name);
    return fnmatch(rule->pattern, name, FNM_CASEFOLD) == 0 ||
           (rule->key == BY_HOST && fnmatch(rule->pattern, short_name, FNM_CASEFOLD) == 0);
}

void request_localise(const Request *request, const char *const names[RULE_KEY_COUNT],
                      RankSettings *settings) {
    Request *local = request_copy(request);
    local->split.count = local->host_cores.count = 0;
    *settings = (RankSettings){0};
    for (int i = 0; i < request->rule_count; i++) {
        const Rule *rule = &request->rules[i];
        const char *name = names[rule->key];
        if (name && matches(rule, name) && apply_rule(rule, local, &(Error){0}))
            settings->rules_matched |= 1U << i;
    }
    settings->threads = local->threads;
    snprintf(settings->blas, sizeof settings->blas, "%s", local->blas);
    settings->gpu = local->gpu;
    settings->gpu_memory = local->gpu_memory;
    settings->rates = local->rates;
    settings->fixes_split = local->split.count > 0;
    settings->split = local->split.values[0];
    settings->fixes_host_cores = local->host_cores.count > 0;
    settings->host_cores = (int)local->host_cores.values[0];
    free(local);
}

TestCase test_on_rank(TestCase test, const RankSettings *settings) {
    if (settings->fixes_split)
        test.split = settings->split;
    if (settings->fixes_host_cores)
        test.host_cores = settings->host_cores;
    return test;
}
