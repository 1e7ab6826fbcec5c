// --on: rules that give options to the ranks on some hosts, or with some CPUs or GPUs.
#include "parser.h"

#include "record/json.h"

#include <fnmatch.h>

const char *const RULE_KEYS[] = {[BY_HOST] = "host=", [BY_CPU] = "cpu=", [BY_GPU] = "gpu="};

static bool parse_rule(const char *text, void *value, Error *why) {
    Rules *rules = value;
    Rule rule = {0};
    while (!starts_with(skip_blanks(text), RULE_KEYS[rule.key]))
        if (++rule.key == RULE_KEY_COUNT)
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
    if (rules->count == MAX_RULES)
        return fail(why, "is past the limit of %d", MAX_RULES);
    snprintf(rule.pattern, sizeof rule.pattern, "%.*s", length, pattern);
    snprintf(rule.options, sizeof rule.options, "%s", options);

    Request *scratch = new_array(1, sizeof *scratch);
    Error cause;
    const bool valid = apply_text(rule.options, IN_RULE, scratch, &cause);
    rule.given = scratch->given;
    free(scratch);
    if (valid)
        rules->of[rules->count++] = rule;
    return valid || fail(why, "is wrong: %s", cause.text);
}

typedef struct {
    char text[sizeof(Rule) + sizeof "host= "];
} RuleText;

static RuleText format_rule(const Rule *rule) {
    RuleText whole;
    snprintf(whole.text, sizeof whole.text, "%s%s %s", RULE_KEYS[rule->key], rule->pattern,
             rule->options);
    return whole;
}

static json_t *rules_json(const void *value) {
    const Rules *rules = value;
    json_t *texts = json_array();
    for (int i = 0; i < rules->count; i++)
        json_array_append_new(texts, text_json(format_rule(&rules->of[i]).text));
    return texts;
}

static void write_rules(FILE *stream, const char *name, const void *value) {
    const Rules *rules = value;
    for (int i = 0; i < rules->count; i++)
        write_quoted_line(stream, name, format_rule(&rules->of[i]).text);
}

const Syntax RULE_SYNTAX = {parse_rule, rules_json, write_rules};

// A host matches by its name without the domain, too.
static bool matches(const Rule *rule, const char *name) {
    const String short_name = string_printf("%.*s", (int)strcspn(name, "."), name);
    return fnmatch(rule->pattern, name, FNM_CASEFOLD) == 0 ||
           (rule->key == BY_HOST && fnmatch(rule->pattern, short_name.text, FNM_CASEFOLD) == 0);
}

RankSettings rank_settings(const JobOptions *job, const char *const names[RULE_KEY_COUNT]) {
    Request *scratch = new_array(1, sizeof *scratch);
    scratch->job.rank = job->rank;
    for (int i = 0; i < job->rules.count; i++) {
        const Rule *rule = &job->rules.of[i];
        const char *name = names[rule->key];
        if (name && matches(rule, name) && apply_text(rule->options, IN_RULE, scratch, &(Error){0}))
            scratch->job.rank.rules_matched |= 1U << i;
    }
    RankSettings settings = scratch->job.rank;
    settings.from_rules = scratch->given;
    settings.swept = scratch->sweep.values[0];
    free(scratch);
    return settings;
}

TestCase test_on_rank(TestCase test, const RankSettings *settings) {
    for (const Option *option = option_table; option->name; option++)
        if (option->axis != NOT_SWEPT && settings->from_rules & option_bit(option))
            value_copy(option, &settings->swept, &test);
    return test;
}
