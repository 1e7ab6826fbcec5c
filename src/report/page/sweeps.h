// Scores along one dimension, reduced to what a plot shows.
#pragma once

#include "dimensions.h"

enum { MAX_CURVES = 4 };

// The tests that share a value of the dimension, within one curve.
typedef struct {
    const Test *best, *worst;
    int curve;
    int place; // of its value among the sweep's values, in rising order
} Sample;

typedef struct {
    Dimension dimension;
    int curve_count; // 0 if the dimension was not swept
    int sample_count, place_count;
    Sample *samples; // by place; the caller frees them
} ScoreSeries;

// Scores depend on N above all, so along a setting each of the largest N has its own curve.
static inline bool has_curve_per_order(Dimension dimension) {
    return dimension != DIMENSION_N && dimension != DIMENSION_RECORD;
}

ScoreSeries sweep_along(Dimension dimension, const Collection *collection);
