// What a record must look like.
#pragma once

#include "saved.h"

enum {
    OBJECT = 1 << JSON_OBJECT,
    LIST = 1 << JSON_ARRAY,
    TEXT = 1 << JSON_STRING,
    INTEGER = 1 << JSON_INTEGER,
    NUMBER = INTEGER | 1 << JSON_REAL,
    BOOLEAN = 1 << JSON_TRUE | 1 << JSON_FALSE,
    OR_NULL = 1 << JSON_NULL,
    REQUIRED = OR_NULL << 1,
};

// A table of these ends with a nameless one.
typedef struct Key {
    const char *name;
    unsigned types;
    const struct Key *keys; // of the object, or of each object in the list
    unsigned element_types; // of a list
    int64_t most;           // if set, the value is a whole number from 0 to this
} Key;

// As a table's only name, it stands for every key of the object.
#define EVERY_KEY "*"

extern const Key record_keys[], test_keys[];
