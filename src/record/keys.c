#include "keys.h"

#include <math.h>

struct ArenaBlock {
    struct ArenaBlock *next;
    max_align_t contents[];
};

void *arena_array(Arena *arena, int64_t count, size_t item_bytes) {
    struct ArenaBlock *block = new_array(1, sizeof *block + (size_t)count * item_bytes);
    block->next = arena->blocks;
    arena->blocks = block;
    return block->contents;
}

const char *arena_text(Arena *arena, const char *text) {
    const size_t bytes = strlen(text) + 1;
    return memcpy(arena_array(arena, 1, bytes), text, bytes);
}

json_t *arena_hold(Arena *arena, json_t *value) {
    if (!arena->held)
        arena->held = or_exit(json_array());
    json_array_append_new(arena->held, value);
    return value;
}

const char *recorded_text(Arena *arena, const char *text) {
    return json_string_value(arena_hold(arena, text_json(text)));
}

void arena_free(Arena *arena) {
    while (arena->blocks) {
        struct ArenaBlock *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    json_decref(arena->held);
    arena->held = NULL;
}

// Every LIST_OF has this layout. Their types differ, so a list is accessed through memcpy.
typedef LIST_OF(char) AnyList;

static AnyList list_at(const void *field) {
    AnyList list;
    memcpy(&list, field, sizeof list);
    return list;
}

void list_grow(Arena *arena, void *list, size_t item_bytes) {
    AnyList grown = list_at(list);
    if (grown.count >= grown.room) {
        grown.room = 2 * grown.count + 1;
        char *items = arena_array(arena, grown.room, item_bytes);
        if (grown.count > 0)
            memcpy(items, grown.items, grown.count * item_bytes);
        grown.items = items;
    }
    grown.exists = true;
    grown.count++;
    memcpy(list, &grown, sizeof grown);
}

double number_named(NamedNumbers numbers, const char *name) {
    FOR_EACH(number, numbers)
        if (same_string(number->name, name))
            return number->value;
    return 0;
}

// The row for each item of a list.
static RecordKey item_key(const RecordKey *list) {
    return (RecordKey){
        .kind = list->item_kind, .keys = list->keys, .types = list->item_types, .keeps_none = true};
}

static bool allows_null(const RecordKey *key) {
    return key->or_null || key->zero_is_null;
}

static json_t *write_value(const RecordKey *key, const void *field);

static json_t *write_list(const RecordKey *key, AnyList list) {
    const RecordKey item = item_key(key);
    json_t *json = json_array();
    for (int i = 0; i < list.count; i++)
        json_array_append_new(json, write_value(&item, list.items + i * key->item_bytes));
    return json;
}

static json_t *write_named_numbers(const RecordKey *key, const NamedNumbers *numbers) {
    json_t *json = json_object();
    FOR_EACH(number, *numbers)
        json_object_set_new(json, number->name,
                            key->whole_numbers ? json_integer((json_int_t)number->value)
                                               : json_real(number->value));
    return json;
}

static json_t *write_value(const RecordKey *key, const void *field) {
    switch (key->kind) {
    case HOLDS_FLAG:
        return json_boolean(*(const bool *)field);
    case HOLDS_INTEGER:
        return json_integer(*(const int64_t *)field);
    case HOLDS_NUMBER:
        return number_json(*(const double *)field);
    case HOLDS_TEXT:
        return text_json(*(const char *const *)field);
    case HOLDS_JSON:
        return json_incref(*(json_t *const *)field);
    case HOLDS_NAMED_NUMBERS:
        return write_named_numbers(key, field);
    case HOLDS_OBJECT:
        return keys_write(key->keys, field);
    default:
        return write_list(key, list_at(field));
    }
}

// False where the key is to be null or absent.
static bool has_value(const RecordKey *key, const void *field) {
    const bool zero_is_a_value = !key->optional && !key->zero_is_null;
    switch (key->kind) {
    case HOLDS_INTEGER:
        return *(const int64_t *)field != (zero_is_a_value ? NO_INTEGER : 0);
    case HOLDS_NUMBER:
        return zero_is_a_value || *(const double *)field != 0;
    case HOLDS_TEXT: {
        const char *text = *(const char *const *)field;
        return text && (*text || (zero_is_a_value && !key->or_null));
    }
    case HOLDS_JSON:
        return *(json_t *const *)field != NULL;
    case HOLDS_FLAG:
        return zero_is_a_value || *(const bool *)field;
    default: // it starts with `exists`
        return *(const bool *)field;
    }
}

json_t *keys_write(const RecordKey *keys, const void *object) {
    json_t *json = json_object();
    for (const RecordKey *key = keys; key->name; key++) {
        const void *field = (const char *)object + key->offset;
        if (key->when && !key->when(object))
            continue;
        if (has_value(key, field))
            json_object_set_new(json, key->name, write_value(key, field));
        else if (allows_null(key) && !key->optional)
            json_object_set_new(json, key->name, json_null());
    }
    return json;
}

static const char *type_name(unsigned types) {
    static const struct {
        const char *name;
        unsigned types;
    } names[] = {{"an object", AN_OBJECT},
                 {"a list", A_LIST},
                 {"a number", A_NUMBER},
                 {"a whole number", AN_INTEGER},
                 {"text", A_TEXT}};
    for (int i = 0; i < COUNT_OF(names); i++)
        if ((types & names[i].types) == names[i].types)
            return names[i].name;
    return "true or false";
}

static unsigned allowed_types(const RecordKey *key) {
    static const unsigned of_kind[] = {
        [HOLDS_FLAG] = A_FLAG, [HOLDS_INTEGER] = AN_INTEGER,      [HOLDS_NUMBER] = A_NUMBER,
        [HOLDS_TEXT] = A_TEXT, [HOLDS_NAMED_NUMBERS] = AN_OBJECT, [HOLDS_OBJECT] = AN_OBJECT,
        [HOLDS_LIST] = A_LIST};
    return of_kind[key->kind] | key->types | (allows_null(key) ? A_NULL : 0);
}

// Prepends a key or an index to the error, which builds a path such as tests[2].nb.
static bool fail_within(String step, Error *why) {
    const Error flaw = *why;
    return fail(why, "%s%s", step.text, flaw.text);
}

static bool check_value(const RecordKey *key, const json_t *value, Error *why) {
    if (!value)
        return !key->required || fail(why, " is missing");
    if (!(allowed_types(key) >> json_typeof(value) & 1))
        return fail(why, " is not %s", type_name(allowed_types(key)));
    if (key->most > 0 && (json_integer_value(value) < 0 || json_integer_value(value) > key->most))
        return fail(why, " is negative or too large");
    const RecordKey item = item_key(key), number = {.kind = HOLDS_NUMBER};
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!check_value(&item, json_array_get(value, i), why))
            return fail_within(string_printf("[%zu]", i), why);
    const char *name;
    const json_t *member;
    if (key->kind == HOLDS_NAMED_NUMBERS)
        json_object_foreach((json_t *)value, name, member)
            if (!check_value(&number, member, why))
                return fail_within(string_printf(".%.60s", name), why);
    return !json_is_object(value) || !key->keys || keys_check(key->keys, value, why) ||
           fail_within((String){"."}, why);
}

bool keys_check(const RecordKey *keys, const json_t *json, Error *why) {
    if (!json_is_object(json))
        return fail(why, "it is not an object");
    for (const RecordKey *key = keys; key->name; key++)
        if (!check_value(key, json_object_get(json, key->name), why))
            return fail_within(string_printf("%s", key->name), why);
    return true;
}

static void read_value(const RecordKey *key, json_t *value, void *field, Arena *arena);

static void read_list(const RecordKey *key, const json_t *value, void *field, Arena *arena) {
    const RecordKey item = item_key(key);
    AnyList list = {.exists = json_is_array(value), .count = (int)json_array_size(value)};
    if (list.count > 0)
        list.items = arena_array(arena, list.count, key->item_bytes);
    for (int i = 0; i < list.count; i++)
        read_value(&item, json_array_get(value, i), list.items + i * key->item_bytes, arena);
    memcpy(field, &list, sizeof list);
}

static void read_named_numbers(json_t *value, NamedNumbers *numbers, Arena *arena) {
    const char *name;
    const json_t *member;
    *numbers = (NamedNumbers){.exists = json_is_object(value)};
    json_object_foreach(value, name, member)
        APPEND(arena, *numbers, (NamedNumber){name, json_number_value(member)});
}

static void read_value(const RecordKey *key, json_t *value, void *field, Arena *arena) {
    const bool is_none = key->keeps_none && !json_is_number(value);
    switch (key->kind) {
    case HOLDS_FLAG:
        *(bool *)field = json_is_true(value);
        return;
    case HOLDS_INTEGER:
        *(int64_t *)field = is_none ? NO_INTEGER : json_integer_value(value);
        return;
    case HOLDS_NUMBER:
        *(double *)field = is_none ? NAN : json_number_value(value);
        return;
    case HOLDS_TEXT:
        *(const char **)field = json_is_string(value) ? json_string_value(value) : "";
        return;
    case HOLDS_JSON:
        *(json_t **)field = value;
        return;
    case HOLDS_NAMED_NUMBERS:
        read_named_numbers(value, field, arena);
        return;
    case HOLDS_OBJECT:
        keys_read(key->keys, value, field, arena);
        return;
    default:
        read_list(key, value, field, arena);
    }
}

void keys_read(const RecordKey *keys, const json_t *json, void *object, Arena *arena) {
    for (const RecordKey *key = keys; key->name; key++) {
        json_t *value = json_object_get(json, key->name);
        void *field = (char *)object + key->offset;
        if (key->kind == HOLDS_OBJECT)
            *(bool *)field = json_is_object(value);
        read_value(key, value, field, arena);
    }
}
