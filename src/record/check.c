#include "check.h"

#include "keys.h"

// The way to a value, kept on the stack and spelled out only for a message.
typedef struct KeyPath {
    const struct KeyPath *outer;
    const char *name; // NULL for a list's element
    size_t index;
} KeyPath;

static void print_key_path(FILE *stream, const KeyPath *key_path) {
    if (key_path->outer)
        print_key_path(stream, key_path->outer);
    if (key_path->name)
        fprintf(stream, "%s%.60s", key_path->outer ? "." : "", key_path->name);
    else
        fprintf(stream, "[%zu]", key_path->index);
}

static bool fail_at(const KeyPath *key_path, const char *complaint, const char *detail,
                    Error *why) {
    FILE *stream = or_exit(fmemopen(why->text, sizeof why->text, "w"));
    print_key_path(stream, key_path);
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

static bool check_object(json_t *object, const Key *keys, const KeyPath *key_path, Error *why);

static bool check_value(json_t *value, const Key *key, const KeyPath *key_path, Error *why) {
    if (!value)
        return !(key->types & REQUIRED) || fail_at(key_path, "is missing", "", why);
    if (!(key->types >> json_typeof(value) & 1))
        return fail_at(key_path, "is not ", type_name(key->types), why);
    if (key->most > 0 && (json_integer_value(value) < 0 || json_integer_value(value) > key->most))
        return fail_at(key_path, "is negative or too large", "", why);
    const Key element = {.types = key->element_types, .keys = key->keys};
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!check_value(json_array_get(value, i), &element, &(KeyPath){key_path, NULL, i}, why))
            return false;
    return !json_is_object(value) || check_object(value, key->keys, key_path, why);
}

static bool check_object(json_t *object, const Key *keys, const KeyPath *key_path, Error *why) {
    const char *name;
    json_t *value;
    if (strcmp(keys->name, EVERY_KEY) == 0) {
        json_object_foreach(object, name, value) {
            if (!check_value(value, keys, &(KeyPath){key_path, name, 0}, why))
                return false;
        }
        return true;
    }
    for (const Key *key = keys; key->name; key++)
        if (!check_value(json_object_get(object, key->name), key,
                         &(KeyPath){key_path, key->name, 0}, why))
            return false;
    return true;
}

// Readers follow these from one list into another.
static bool check_indices(const json_t *root, Error *why) {
    const json_t *tests = json_object_get(root, "tests");
    const size_t ranks =
        json_array_size(json_object_get(json_object_get(root, "machine"), "ranks"));
    if (ranks == 0)
        return fail(why, "machine.ranks is empty");
    for (size_t i = 0; i < json_array_size(tests); i++)
        if (json_array_size(json_object_get(json_array_get(tests, i), "ranks")) > ranks)
            return fail(why, "tests[%zu] has more ranks than the machine", i);
    const json_t *best = json_object_get(json_object_get(root, "tuning"), "best");
    return !json_is_integer(best) || json_array_get(tests, json_integer_value(best)) ||
           fail(why, "tuning.best is not the index of a test");
}

bool saved_test_is_sound(json_t *value) {
    return json_is_object(value) && check_object(value, test_keys, NULL, &(Error){0});
}

bool check_keys(json_t *root, Error *why) {
    return check_object(root, record_keys, NULL, why) && check_indices(root, why);
}
