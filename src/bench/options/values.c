// An option's value, by the type in its row: from text, to a `hetlin:` line, and to the record.
#include "parser.h"

#include "record/json.h"

#include <math.h>
#include <strings.h>

static void *value_in(const Option *option, Request *request, int item) {
    Sweep *sweep = &request->sweep;
    TestCase *test = option->axis == NOT_SWEPT ? &sweep->common : &sweep->values[item];
    return (option->field.owner == OF_TEST ? (char *)test : (char *)request) + option->field.offset;
}

const void *value_for_test(const Option *option, const Request *request, const TestCase *test) {
    return (option->field.owner == OF_TEST ? (const char *)test : (const char *)request) +
           option->field.offset;
}

void value_copy(const Option *option, const TestCase *from, TestCase *to) {
    const Field field = option->field;
    memcpy((char *)to + field.offset, (const char *)from + field.offset, field.bytes);
}

// All types but PATH and COMPOUND are numbers, which a double holds exactly.
static void store_number(const Option *option, void *value, double number) {
    if (option->field.c_type == C_BOOL)
        *(bool *)value = number != 0;
    else if (option->field.c_type == C_INT)
        *(int *)value = (int)number;
    else if (option->field.c_type == C_INT64)
        *(int64_t *)value = (int64_t)number;
    else
        *(double *)value = option->unit > 0 ? number * option->unit : number;
}

static double load_number(const Option *option, const void *value) {
    if (option->field.c_type == C_BOOL)
        return *(const bool *)value;
    if (option->field.c_type == C_INT)
        return *(const int *)value;
    if (option->field.c_type == C_INT64)
        return (double)*(const int64_t *)value;
    return *(const double *)value / (option->unit > 0 ? option->unit : 1);
}

static bool is_absent(const Option *option, double number) {
    return !option->preset && number == option->absent;
}

static const Word *word_spelled(const Option *option, const char *text) {
    for (const Word *word = option->words; word && word->text; word++)
        if ((option->ignores_case ? strcasecmp : strcmp)(text, word->text) == 0)
            return word;
    return NULL;
}

static const Word *word_for(const Option *option, double number) {
    for (const Word *word = option->words; word && word->text; word++)
        if (word->value == number)
            return word;
    return NULL;
}

static bool fail_choice(const Word *words, Error *why) {
    String list = {""};
    for (const Word *word = words; word->text; word++)
        string_append(&list, word[1].text ? ", " : " or ", "%s", word->text);
    return fail(why, "is not %s", list.text);
}

static bool scan_number(const Option *option, const char *text, double *number, Error *why) {
    const Bounds bounds = option->bounds;
    int64_t integer = 0;
    switch (option->type) {
    case INTEGER:
        if (!scan_integer(text, bounds, &integer, why))
            return false;
        *number = (double)integer;
        return true;
    case REAL:
        return scan_real(text, bounds, number) ||
               fail(why, "is not a number from %g to %g", bounds.least, bounds.most);
    case DURATION:
        return scan_seconds(text, number, why);
    case SIZE:
        return scan_bytes(text, number, why);
    case CHOICE:
        return fail_choice(option->words, why);
    default:
        *number = true; // a flag
        return true;
    }
}

static bool parse_number(const Option *option, const char *text, void *value, Error *why) {
    const Word *word = word_spelled(option, value_is_optional(option) && !*text ? "auto" : text);
    double number = word ? word->value : 0;
    if (!word && !scan_number(option, text, &number, why))
        return option->expected ? fail(why, "%s", option->expected) : false;
    store_number(option, value, number);
    return true;
}

bool value_parse(const Option *option, const char *text, Request *request, int item, Error *why) {
    void *value = value_in(option, request, item);
    if (option->axis != NOT_SWEPT) { // the first item replaces whatever list was there
        request->sweep.count[option->axis] = item + 1;
        request->sweep.from_fields[option->axis] = false;
    }
    const Syntax *exception = option->except[request->command].syntax;
    if (option->type == COMPOUND)
        return (exception ? exception : option->syntax)->parse(text, value, why);
    if (option->type != PATH)
        return parse_number(option, text, value, why);
    if (*text == '\0')
        return fail(why, "is empty");
    return snprintf(value, MAX_PATH, "%s", text) < MAX_PATH ||
           fail(why, "is longer than a path can be");
}

void value_reset(const Option *option, Request *request) {
    const char *exception = option->except[request->command].preset;
    memset(value_in(option, request, 0), 0, option->field.bytes);
    if (exception || option->preset)
        value_parse(option, exception ? exception : option->preset, request, 0, &(Error){0});
    else if (option->absent != 0)
        store_number(option, value_in(option, request, 0), option->absent);
}

// A line feed would end the line, so ? takes its place. In a pattern, that still matches it.
void write_quoted_line(FILE *stream, const char *name, const char *text) {
    fprintf(stream, "hetlin: %s '", name);
    for (; *text; text++)
        if (*text == '\'')
            fputs("'\\''", stream);
        else
            fputc(*text == '\n' ? '?' : *text, stream);
    fputs("'\n", stream);
}

static void write_number(FILE *stream, const Option *option, double number) {
    const Word *word = word_for(option, number);
    const String text = word ? string_printf("%s", word->text)
                             : string_printf(number == floor(number) ? "%.0f%s" : "%.15g%s", number,
                                             option->type == DURATION ? "s" : "");
    if (is_absent(option, number) || (option->preset && same_text(text.text, option->preset)))
        return;
    if (option->type == FLAG || (value_is_optional(option) && number == AUTOMATIC))
        fprintf(stream, "hetlin: %s\n", option->name);
    else
        fprintf(stream, "hetlin: %s%c%s\n", option->name, value_is_optional(option) ? '=' : ' ',
                text.text);
}

void value_write(FILE *stream, const Option *option, const void *value) {
    if (option->type == COMPOUND)
        option->syntax->write(stream, option->name, value);
    else if (option->type != PATH)
        write_number(stream, option, load_number(option, value));
    else if (*(const char *)value)
        write_quoted_line(stream, option->name, value);
}

json_t *value_json(const Option *option, const void *value) {
    if (option->type == COMPOUND)
        return option->syntax->to_json(value);
    if (option->type == PATH)
        return *(const char *)value ? text_json(value) : json_null();
    const double number = load_number(option, value);
    const Word *word = word_for(option, number);
    if (option->type == FLAG)
        return json_boolean(number != 0);
    if (is_absent(option, number))
        return json_null();
    if (word)
        return json_string(word->text);
    return option->field.c_type == C_DOUBLE ? json_real(number) : json_integer((json_int_t)number);
}
