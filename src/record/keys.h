// A table of keys ties a struct to a JSON object: it writes the object, checks it and reads it.
// A key has the name of its field, and the field's C type decides its type in JSON.
#pragma once

#include "json.h"

#include <stddef.h>

// Owns the lists and texts of such structs, and frees them together. It starts as zeros.
typedef struct {
    struct ArenaBlock *blocks;
    json_t *held;
} Arena;

// Zeroed.
void *arena_array(Arena *arena, int64_t count, size_t item_bytes);
const char *arena_text(Arena *arena, const char *text);
// A copy as it will be read back from a record, so that a host has one name in all jobs of a run.
const char *recorded_text(Arena *arena, const char *text);
// Takes over the reference, and returns the value.
json_t *arena_hold(Arena *arena, json_t *value);
void arena_free(Arena *arena);

// `exists` tells an empty list from an absent or null one.
#define LIST_OF(type)                                                                              \
    struct {                                                                                       \
        bool exists;                                                                               \
        int count, room;                                                                           \
        __typeof__(type) *items;                                                                   \
    }

#define FOR_EACH(item, list)                                                                       \
    for (const __typeof__(*(list).items) *(item) = (list).items;                                   \
         (list).count > 0 && (item) < (list).items + (list).count; (item)++)

// Makes the list exist, and adds one item at its end.
#define APPEND(arena, list, ...)                                                                   \
    (list_grow((arena), &(list), sizeof *(list).items),                                            \
     (list).items[(list).count - 1] = (__VA_ARGS__))
void list_grow(Arena *arena, void *list, size_t item_bytes);

typedef LIST_OF(int64_t) Integers;
typedef LIST_OF(double) Numbers;
typedef LIST_OF(const char *) Texts;

typedef struct {
    const char *name;
    double value;
} NamedNumber;

// In JSON, an object with any keys.
typedef LIST_OF(NamedNumber) NamedNumbers;

// 0 if there is none of that name.
double number_named(NamedNumbers numbers, const char *name);

// Stands for an absent or null integer, as NaN does for a number.
#define NO_INTEGER INT64_MIN

typedef enum {
    HOLDS_NOTHING, // the key is only checked
    HOLDS_FLAG,
    HOLDS_INTEGER,
    HOLDS_NUMBER,
    HOLDS_TEXT,
    HOLDS_JSON,
    HOLDS_NAMED_NUMBERS,
    HOLDS_OBJECT, // a struct whose first field is `bool exists`, unless it is in a list
    HOLDS_LIST,
} FieldKind;

// Sets of JSON's types.
enum {
    AN_OBJECT = 1 << JSON_OBJECT,
    A_LIST = 1 << JSON_ARRAY,
    A_TEXT = 1 << JSON_STRING,
    AN_INTEGER = 1 << JSON_INTEGER,
    A_NUMBER = AN_INTEGER | 1 << JSON_REAL,
    A_FLAG = 1 << JSON_TRUE | 1 << JSON_FALSE,
    A_NULL = 1 << JSON_NULL,
};

// One row. An absent or null key is read as 0, false or "", or as a list or an object that does not
// exist; and one that does not exist is not written. A table ends with a row of zeros.
typedef struct RecordKey {
    const char *name;
    FieldKind kind, item_kind;
    size_t offset, item_bytes;
    const struct RecordKey *keys; // of the object, or of each one in the list
    unsigned types, item_types;   // that JSON may have, where the kinds do not say

    bool required;      // a record without it is damaged
    bool optional;      // it is not written if it is 0, false or ""
    bool or_null;       // null is allowed, and is written for "", NaN and what does not exist
    bool zero_is_null;  // the same, and for 0 too
    bool keeps_none;    // absent or null is read as NaN or NO_INTEGER, since 0 would be a value
    bool whole_numbers; // named numbers are written as integers
    int64_t most;       // if set, the value is from 0 to this
    bool (*when)(const void *object); // if set, the key is written only where this holds
} RecordKey;

// Limits on counts and sizes, so that a reader's products and conversions cannot overflow.
#define MOST_COUNTED INT32_MAX
#define MOST_BYTES (INT64_C(1) << 60)

// clang-format off
#define FIELD_OF(type, field) (((type *)NULL)->field)
#define KIND_OF(value)                                                                             \
    _Generic((value), bool: HOLDS_FLAG, int64_t: HOLDS_INTEGER, double: HOLDS_NUMBER,              \
             const char *: HOLDS_TEXT, json_t *: HOLDS_JSON, NamedNumbers: HOLDS_NAMED_NUMBERS)

// The rows. Further arguments set any of RecordKey's fields.
#define KEY(type, field, ...)                                                                      \
    {#field, KIND_OF(FIELD_OF(type, field)), .offset = offsetof(type, field), __VA_ARGS__}
// A number that is NaN, and null in JSON, where it is not known.
#define FIGURE_KEY(type, field) KEY(type, field, .or_null = true, .keeps_none = true)
#define OBJECT_KEY(type, field, table, ...)                                                        \
    {#field, HOLDS_OBJECT, .offset = offsetof(type, field.exists), .keys = (table), __VA_ARGS__}
#define LIST_KEY(type, field, ...)                                                                 \
    {#field, HOLDS_LIST, KIND_OF(*FIELD_OF(type, field).items), offsetof(type, field),             \
     .item_bytes = sizeof *FIELD_OF(type, field).items, __VA_ARGS__}
#define OBJECTS_KEY(type, field, table, ...)                                                       \
    {#field, HOLDS_LIST, HOLDS_OBJECT, offsetof(type, field),                                      \
     sizeof *FIELD_OF(type, field).items, .keys = (table), __VA_ARGS__}
// clang-format on

// A new object, with its keys in the table's order.
json_t *keys_write(const RecordKey *keys, const void *object);
// False, naming the first key that is missing, of the wrong type or out of range. Keys that the
// table lacks may be there too.
bool keys_check(const RecordKey *keys, const json_t *json, Error *why);
// From an object that has passed the check, into which the texts then point.
void keys_read(const RecordKey *keys, const json_t *json, void *object, Arena *arena);
