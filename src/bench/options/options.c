#include "options.h"

#include "base/text.h"
#include "foreign.h"
#include "number.h"
#include "text.h"

#include <getopt.h>
#include <string.h>

// The leading - keeps the words in their order, and the : leaves the messages to us.
static const char short_options[] = "-:n:o:";
enum { OPERAND = 1, MISSING_VALUE = ':', UNWANTED_VALUE = '?' };

static struct option *new_long_options(void) {
    int count = 0;
    while (option_table[count].name)
        count++;
    struct option *longs = new_array(count + 1, sizeof *longs), *next = longs;
    for (const Option *option = option_table; option->name; option++)
        if (starts_with(option->name, "--"))
            *next++ = (struct option){option->name + 2,
                                      value_is_optional(option) ? optional_argument
                                      : option->argument        ? required_argument
                                                                : no_argument,
                                      NULL, 0};
    return longs;
}

// getopt_long also takes abbreviations, which a new option could make ambiguous in a user's
// script. So the word must spell out the name.
static const Option *option_spelled(const char *word) {
    bool is_long = starts_with(word, "--");
    size_t length = is_long ? strcspn(word, "=") : strlen("-n");
    for (const Option *option = option_table; option->name; option++)
        if (strlen(option->name) == length && strncmp(word, option->name, length) == 0)
            return option;
    return NULL;
}

static bool add_setting(const char *word, int outcome, Arguments *arguments, Error *why) {
    if (starts_with(word, "-nb")) // not -n with the value b
        return fail(why, "unknown option %s; --nb has two dashes", excerpt(word).text);
    const Option *option = option_spelled(word);
    if (!option)
        return fail(why, "unknown option %s; see hetlin --help", excerpt(word).text);
    if (outcome == UNWANTED_VALUE)
        return fail(why, "%s takes no value", option->name);
    const char *value = option->argument && optarg ? optarg : "";
    if (outcome == MISSING_VALUE || starts_with(value, "--"))
        return fail(why, "%s needs a value: %s", option->name, option->argument);
    arguments->settings[arguments->setting_count++] = (Setting){option, value, NULL};
    return true;
}

// Moves `*place` past the option and its value, which is the next word unless it is `attached`.
static bool add_foreign(const ForeignOption *foreign, const char *attached, int count, char **words,
                        int *place, Arguments *arguments, Error *why) {
    if (!foreign_check(foreign, why))
        return false;
    const Option *option = foreign->meaning == MEANS_SAME ? option_named(foreign->ours) : NULL;
    const char *value = option && !option->argument ? "" : attached;
    if (!value && *place + 1 < count)
        value = words[++*place];
    if (!value || starts_with(value, "--"))
        return fail(why, "%s needs a value", foreign->name);
    ++*place;
    arguments->settings[arguments->setting_count++] = (Setting){option, value, foreign};
    return true;
}

bool arguments_split(int count, char **words, Arguments *arguments, Error *why) {
    *arguments = (Arguments){.settings = new_array(count, sizeof(Setting)),
                             .operands = new_array(count, sizeof(char *))};
    struct option *longs = new_long_options();
    bool good = true;
    int place = 1;
    while (good && place < count && !same_text(words[place], "--")) {
        const char *attached;
        const ForeignOption *foreign = foreign_find(words[place], &attached);
        if (foreign) {
            good = add_foreign(foreign, attached, count, words, &place, arguments, why);
            continue;
        }
        optind = 0; // starts getopt afresh, at words[place]
        int outcome = getopt_long(count - place + 1, words + place - 1, short_options, longs, NULL);
        if (outcome == OPERAND)
            arguments->operands[arguments->operand_count++] = words[place];
        else
            good = add_setting(words[place], outcome, arguments, why);
        place += optind - 1;
    }
    while (good && ++place < count) // those after --
        arguments->operands[arguments->operand_count++] = words[place];
    free(longs);
    return good;
}

void arguments_free(Arguments *arguments) {
    free(arguments->settings);
    free(arguments->operands);
}

bool arguments_have(const Arguments *arguments, const char *option_name) {
    for (int i = 0; i < arguments->setting_count; i++)
        if (same_text(arguments->settings[i].option->name, option_name))
            return true;
    return false;
}

static const char *name_as_typed(Setting setting) {
    return setting.foreign ? setting.foreign->name : setting.option->name;
}

static bool apply_item(Setting setting, Item item, Request *request, Error *why) {
    const char *name = name_as_typed(setting);
    Error cause;
    if (item.index == MAX_LIST)
        return fail(why, "%s takes at most %d values", name, MAX_LIST);
    if (item.index > 0 && *item.text == '0' && is_digit_group(item.text))
        return fail(why, "%s: %s looks like part of a number, but commas separate values", name,
                    excerpt(item.text).text);
    return setting.option->set(item, request, &cause) ||
           fail(why, "%s: %s %s", name, excerpt(item.text).text, cause.text);
}

static bool apply_items(Setting setting, Request *request, Error *why) {
    char *items = or_exit(strdup(setting.value)), *rest = items;
    const char *separators = setting.option->shape == LIST ? "," : "";
    bool good = true;
    for (int index = 0; good && rest; index++)
        good = apply_item(setting, (Item){strsep(&rest, separators), index}, request, why);
    free(items);
    return good;
}

// Whether the value would do with a point in place of its first comma.
static bool may_have_decimal_comma(Setting setting, const Request *request) {
    char *value = or_exit(strdup(setting.value)), *comma = strchr(value, ',');
    bool would_do = comma && count_digits(comma + 1) > 0;
    if (would_do) {
        Request *trial = request_copy(request);
        *comma = '.';
        would_do = apply_items((Setting){setting.option, value, NULL}, trial, &(Error){0});
        free(trial);
    }
    free(value);
    return would_do;
}

static bool apply(Setting setting, Request *request, Error *why) {
    request->given |= option_bit(setting.option);
    if (apply_items(setting, request, why))
        return true;
    if (may_have_decimal_comma(setting, request))
        error_add_hint(why, "decimals take a point, not a comma");
    return false;
}

static bool is_valid(Setting setting, Error *why) {
    Request *unused = new_array(1, sizeof *unused);
    const bool valid = apply(setting, unused, why);
    free(unused);
    return valid;
}

bool arguments_apply(const Arguments *arguments, Request *request, Error *why) {
    for (int i = 0; i < arguments->setting_count; i++) {
        Setting setting = arguments->settings[i];
        if (!option_applies(setting.option, request->command))
            return fail(why, "%s does not take %s; see hetlin %s --help",
                        command_name(request->command), name_as_typed(setting),
                        command_name(request->command));
        if (!apply(setting, request, why))
            return false;
        request->given_on_line[setting.option - option_table] = 0;
    }
    return true;
}

bool arguments_apply_from_file(const Arguments *arguments, Request *request, Error *why) {
    if (arguments->operand_count > 0)
        return fail(why,
                    "%s is not an option; a list has commas without spaces, and a comment "
                    "starts with #",
                    excerpt(arguments->operands[0]).text);
    for (int i = 0; i < arguments->setting_count; i++) {
        Setting setting = arguments->settings[i];
        if (!setting.option->set)
            return fail(why, "%s is for the command line only", setting.option->name);
        if (!(option_applies(setting.option, request->command) ? apply(setting, request, why)
                                                               : is_valid(setting, why)))
            return false;
        request->given |= option_bit(setting.option);
    }
    return true;
}

bool arguments_apply_per_rank(const Arguments *arguments, Request *request, Error *why) {
    if (arguments->operand_count > 0)
        return fail(why, "%s is not an option", excerpt(arguments->operands[0]).text);
    for (int i = 0; i < arguments->setting_count; i++) {
        Setting setting = arguments->settings[i];
        if (!option_is_per_rank(setting.option))
            return fail(why, "%s must be the same on every rank", setting.option->name);
        if (setting.option->shape == LIST && strchr(setting.value, ','))
            return fail(why, "%s takes one value here", setting.option->name);
        if (!apply(setting, request, why))
            return false;
    }
    return true;
}
