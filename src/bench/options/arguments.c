// Splits the command line, a `hetlin:` line or the tail of an --on into options, and applies them.
#include "parser.h"

#include <assert.h>

static const char *name_as_typed(Given given) {
    return given.foreign ? given.foreign->name : given.option->name;
}

// Its value stays NULL if it needs one that the word does not hold.
static bool read_option(const char *word, Given *given, Error *why) {
    const ForeignOption *foreign = given->foreign = foreign_find(word, &given->value);
    if (foreign && foreign->meaning == MEANS_OTHER)
        return fail(why, "%s is an option of %s; %s", foreign->name, foreign->program,
                    foreign->ours);
    if (foreign) {
        given->option = foreign->meaning == MEANS_SAME ? option_named(foreign->ours) : NULL;
        if (given->option && !given->option->argument)
            given->value = "";
        return true;
    }
    if (starts_with(word, "-nb")) // not -n with the value b
        return fail(why, "unknown option %s; --nb has two dashes", excerpt(word).text);
    // There are no abbreviations, which a new option could make ambiguous in a user's script.
    const bool is_long = starts_with(word, "--");
    const size_t length = is_long ? strcspn(word, "=") : strlen("-n");
    const Option *option = option_named(string_printf("%.*s", (int)length, word).text);
    *given = (Given){option, word[length] ? word + length + is_long : NULL, NULL};
    if (!option)
        return fail(why, "unknown option %s; see hetlin --help", excerpt(word).text);
    if (!option->argument && given->value)
        return fail(why, "%s takes no value", option->name);
    if (!given->value && (!option->argument || value_is_optional(option)))
        given->value = "";
    return true;
}

static bool check_has_value(Given given, Error *why) {
    if (given.value && !starts_with(given.value, "--"))
        return true;
    if (given.foreign)
        fail(why, "%s needs a value", given.foreign->name);
    else
        fail(why, "%s needs a value: %s", given.option->name, given.option->argument);
    return false;
}

bool arguments_split(int count, char **words, Arguments *arguments, Error *why) {
    *arguments = (Arguments){.options = new_array(count, sizeof(Given)),
                             .operands = new_array(count, sizeof(char *))};
    int place = 0;
    while (place < count && !same_text(words[place], "--")) {
        const char *word = words[place++];
        if (*word != '-' || same_text(word, "-")) {
            arguments->operands[arguments->operand_count++] = word;
            continue;
        }
        Given *given = &arguments->options[arguments->count++];
        if (!read_option(word, given, why))
            return false;
        if (!given->value && place < count)
            given->value = words[place++];
        if (!check_has_value(*given, why))
            return false;
    }
    while (++place < count) // those after --
        arguments->operands[arguments->operand_count++] = words[place];
    return true;
}

void arguments_free(Arguments *arguments) {
    free(arguments->options);
    free(arguments->operands);
}

static bool apply_item(Given given, const char *text, int item, Request *request, Error *why) {
    const char *name = name_as_typed(given);
    const char *one_value_because = given.option->except[request->command].one_value_because;
    Error cause;
    if (item == MAX_LIST)
        return fail(why, "%s takes at most %d values", name, MAX_LIST);
    if (item > 0 && *text == '0' && is_digit_group(text))
        return fail(why, "%s: %s looks like part of a number, but commas separate values", name,
                    excerpt(text).text);
    if (item > 0 && one_value_because)
        return fail(why, "%s: %s is one too many; %s", name, excerpt(text).text, one_value_because);
    return value_parse(given.option, text, request, item, &cause) ||
           fail(why, "%s: %s %s", name, excerpt(text).text, cause.text);
}

static bool apply(Given given, Request *request, Error *why) {
    char *items = or_exit(strdup(given.value)), *rest = items;
    const char *separators = given.option->axis == NOT_SWEPT ? "" : ",";
    bool good = true;
    for (int item = 0; good && rest; item++)
        good = apply_item(given, strsep(&rest, separators), item, request, why);
    free(items);
    return good;
}

static bool would_apply(Given given, const Request *request, Error *why) {
    Request *scratch = request_copy(request);
    const bool valid = apply(given, scratch, why);
    free(scratch);
    return valid;
}

// Adds a hint if the value would do with a point in place of its first comma. Returns false.
static bool hint_at_decimal_comma(Given given, const Request *request, Error *why) {
    char *value = or_exit(strdup(given.value)), *comma = strchr(value, ',');
    if (comma && count_digits(comma + 1) > 0) {
        *comma = '.';
        if (would_apply((Given){given.option, value, NULL}, request, &(Error){0}))
            error_add_hint(why,
                           is_digit_group(comma + 1)
                               ? "write thousands without a separator, and decimals with a point"
                               : "decimals take a point, not a comma");
    }
    free(value);
    return false;
}

static bool check_allowed(Given given, int origin, Command command, Error *why) {
    const Option *option = given.option;
    assert(option); // another HPL's option has been translated or refused by now
    if (origin == COMMAND_LINE)
        return option_applies(option, command) ||
               fail(why, "%s does not take %s; see hetlin %s --help", command_table[command].name,
                    name_as_typed(given), command_table[command].name);
    if (origin != IN_RULE)
        return option->type != ACTION || fail(why, "%s is for the command line only", option->name);
    if (!option->per_rank)
        return fail(why, "%s must be the same on every rank", option->name);
    return option->axis == NOT_SWEPT || !strchr(given.value, ',') ||
           fail(why, "%s takes one value here", option->name);
}

bool apply_arguments(const Arguments *arguments, int origin, Request *request, Error *why) {
    for (int i = 0; i < arguments->count; i++) {
        const Given given = arguments->options[i];
        if (!check_allowed(given, origin, request->command, why))
            return false;
        // One file serves every command, so another command's option is checked and passed over.
        const bool is_used = origin == IN_RULE || option_applies(given.option, request->command);
        if (!(is_used ? apply(given, request, why) : would_apply(given, request, why)))
            return hint_at_decimal_comma(given, request, why);
        request->given |= option_bit(given.option);
        request->given_on_line[option_row(given.option)] = origin == IN_RULE ? NO_LINE : origin;
    }
    return true;
}

// Copies one word to *out with a shell's quoting, but none of its expansions. Returns where the
// word ends, or NULL if a quote stays open.
static const char *copy_word(const char *text, char **out) {
    char quote = '\0';
    const char *blank = skip_word(text);
    for (; quote ? *text != '\0' : text != blank; text++) {
        bool escapes = *text == '\\' && text[1] != '\0' &&
                       (!quote || (quote == '"' && starts_with_one_of(text + 1, "\"\\")));
        if (escapes)
            *(*out)++ = *++text;
        else if (*text == quote)
            quote = '\0';
        else if (!quote && starts_with_one_of(text, "'\""))
            quote = *text;
        else
            *(*out)++ = *text;
        if (text >= blank) // that blank was quoted
            blank = skip_word(text + 1);
    }
    *(*out)++ = '\0';
    return quote ? NULL : text;
}

// Only the command line may have operands, or the options of other HPLs.
static bool check_only_options(const Arguments *arguments, int origin, Error *why) {
    for (int i = 0; i < arguments->count; i++) {
        const ForeignOption *foreign = arguments->options[i].foreign;
        if (foreign && foreign->meaning == MEANS_FILE)
            return fail(why, "%s is for the command line only", foreign->name);
        if (foreign)
            return fail(why, "%s is for the command line only; hetlin's spelling is %s",
                        foreign->name, foreign->ours);
    }
    const char *hint = "; a list has commas without spaces, and a comment starts with #";
    return arguments->operand_count == 0 ||
           fail(why, "%s is not an option%s", excerpt(arguments->operands[0]).text,
                origin == IN_RULE ? "" : hint);
}

bool apply_text(const char *text, int origin, Request *request, Error *why) {
    const int64_t room = (int64_t)strlen(text) + 2;
    char *letters = new_array(room, 1), *next = letters, **words = new_array(room, sizeof *words);
    int count = 0;
    bool good = true;
    while (good && *text != '\0' && *text != '#') {
        words[count++] = next;
        const char *end = copy_word(text, &next);
        good = end || fail(why, "the quote in %s is not closed", excerpt(text).text);
        text = end ? skip_blanks(end) : text;
    }
    Arguments arguments = {0};
    good = good && arguments_split(count, words, &arguments, why) &&
           check_only_options(&arguments, origin, why) &&
           apply_arguments(&arguments, origin, request, why);
    arguments_free(&arguments);
    free(words);
    free(letters);
    return good;
}
