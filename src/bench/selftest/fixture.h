// One case of a check: operands in the devices' memory, each inside a guard band and with a shadow
// on the host. Operations run on both, and then every element must agree.
#pragma once

#include "runtime/scheduler/scheduler.h"

enum { MAX_OPERANDS = 3 * QUEUE_COUNT, MAX_STEPS = 2 * QUEUE_COUNT };

typedef enum {
    SKEWED,  // an odd start and odd gaps between lines, like a block inside a matrix
    ALIGNED, // lines start on cache lines, which the fastest kernels need
    PACKED,  // no gaps
} Spacing;

typedef struct {
    View view;    // the operand itself
    View block;   // with its guard band, in 8-byte words: one row, or if far a row for each line
    View seen;    // the block as the host sees it, with no gaps: itself, or a pinned copy
    char *shadow; // what `seen` should hold
    double tolerance;
    bool written, unpredictable;
} Operand;

typedef struct {
    Operation operation;
    Queue queue;
    bool waits; // for the step before it
} FixtureStep;

typedef struct {
    Devices devices;
    FailureHandler on_failure; // hears that memory cannot be had
    uint64_t random;
    int operand_count, step_count;
    Operand operands[MAX_OPERANDS];
    FixtureStep steps[MAX_STEPS];
} Fixture;

// Allocates an operand of this shape, format, place and orientation, full of random numbers in
// ±0.5.
View fixture_operand(Fixture *fixture, View shape, Spacing spacing);
// The same in the caller's memory, for lines too far apart to fill what lies between them. Each has
// its own guard band, of under a page.
View fixture_far_operand(Fixture *fixture, View view);
// Part of an operand's shadow, through which its first values can be set.
View fixture_shadow(Fixture *fixture, View view);
void fixture_add_step(Fixture *fixture, FixtureStep step);
// Runs the steps and frees the operands. False, with the first element that is wrong.
bool fixture_finish(Fixture *fixture, Error *why);
