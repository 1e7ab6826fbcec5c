// The ways in which tests can differ.
#pragma once

#include "wording.h"

typedef enum {
    DIMENSION_RECORD,
    DIMENSION_N,
    DIMENSION_NB,
    DIMENSION_GRID,
    DIMENSION_SPLIT,
    DIMENSION_PANEL,
    DIMENSION_HOST_CORES,
    DIMENSION_THREADS,
    DIMENSION_PRECISION,
    DIMENSION_VARIANT,
    DIMENSION_COUNT
} Dimension;

// As in a heading, and as within a sentence.
const char *dimension_title(Dimension dimension);
const char *dimension_name(Dimension dimension);
Phrase dimension_value(Dimension dimension, const Test *test);

// Like strcmp. Words such as "auto" come before numbers.
int compare_along(Dimension dimension, const Test *a, const Test *b);
// 0 if one test repeats the other.
int compare_settings(const Test *a, const Test *b);
bool dimension_varies(Dimension dimension, const Collection *collection);
