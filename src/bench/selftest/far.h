// Where a far operand lies in the memory that selftest_far_open reserves.
#pragma once

#include "selftest.h"

// In elements.
typedef struct {
    int64_t lead; // unused, before the operand
    int bits;     // the offsets of its last lines pass 2 to this power
} Reach;

// The longest that fits, for elements of up to this size. False, with the reason, if none does.
bool far_choose_reach(const FarMemory *memory, int64_t element_bytes, Reach *reach, Error *why);
// Gives a shape of several short lines its address and stride. Lines start on cache lines.
View far_view(const FarMemory *memory, Reach reach, View shape);
