#include "check.h"

#include "keys.h"

// The way to a value, kept on the stack and spelled out only for a message.
typedef struct Trail {
    const struct Trail *outer;
    const char *name; // NULL for a list's element
    size_t index;
} Trail;

static void print_trail(FILE *stream, const Trail *trail) {
    if (trail->outer)
        print_trail(stream, trail->outer);
    if (trail->name)
        fprintf(stream, "%s%.60s", trail->outer ? "." : "", trail->name);
    else
        fprintf(stream, "[%zu]", trail->index);
}

static bool refuse_at(const Trail *trail, const char *complaint, const char *detail, Reason *why) {
    FILE *stream = or_exit(fmemopen(why->text, sizeof why->text, "w"));
    print_trail(stream, trail);
    fprintf(stream, " %s%s", complaint, detail);
    fclose(stream);
    return false;
}

static const char *type_name(unsigned types) {
    static const struct {
        const char *name;
        unsigned types;
    } names[] = {{"an object", OBJECT},
                 {"a list", LIST},
                 {"a number", NUMBER},
                 {"a whole number", INTEGER},
                 {"text", TEXT}};
    for (int i = 0; i < COUNT_OF(names); i++)
        if ((types & names[i].types) == names[i].types)
            return names[i].name;
    return "true or false";
}

static bool check_object(json_t *object, const Key *keys, const Trail *trail, Reason *why);

static bool check_value(json_t *value, const Key *key, const Trail *trail, Reason *why) {
    if (!value)
        return !(key->types & REQUIRED) || refuse_at(trail, "is missing", "", why);
    if (!(key->types >> json_typeof(value) & 1))
        return refuse_at(trail, "is not ", type_name(key->types), why);
    if (key->most > 0 && (json_integer_value(value) < 0 || json_integer_value(value) > key->most))
        return refuse_at(trail, "is negative or too large", "", why);
    const Key element = {.types = key->element_types, .keys = key->keys};
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!check_value(json_array_get(value, i), &element, &(Trail){trail, NULL, i}, why))
            return false;
    return !json_is_object(value) || check_object(value, key->keys, trail, why);
}

static bool check_object(json_t *object, const Key *keys, const Trail *trail, Reason *why) {
    const char *name;
    json_t *value;
    if (strcmp(keys->name, EVERY_KEY) == 0) {
        json_object_foreach(object, name, value) {
            if (!check_value(value, keys, &(Trail){trail, name, 0}, why))
                return false;
        }
        return true;
    }
    for (const Key *key = keys; key->name; key++)
        if (!check_value(json_object_get(object, key->name), key, &(Trail){trail, key->name, 0},
                         why))
            return false;
    return true;
}

// Readers follow these from one list into another.
static bool check_indices(const json_t *root, Reason *why) {
    const json_t *tests = json_object_get(root, "tests");
    const size_t ranks =
        json_array_size(json_object_get(json_object_get(root, "machine"), "ranks"));
    if (ranks == 0)
        return refuse(why, "machine.ranks is empty");
    for (size_t i = 0; i < json_array_size(tests); i++)
        if (json_array_size(json_object_get(json_array_get(tests, i), "ranks")) > ranks)
            return refuse(why, "tests[%zu] has more ranks than the machine", i);
    const json_t *best = json_object_get(json_object_get(root, "tuning"), "best");
    return !json_is_integer(best) || json_array_get(tests, json_integer_value(best)) ||
           refuse(why, "tuning.best is not the index of a test");
}

bool saved_test_is_sound(json_t *value) {
    return json_is_object(value) && check_object(value, test_keys, NULL, &(Reason){0});
}

bool check_keys(json_t *root, Reason *why) {
    return check_object(root, record_keys, NULL, why) && check_indices(root, why);
}
