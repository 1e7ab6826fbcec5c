// Tries a route between the GPUs of two ranks, through the message layer that the solver uses.
#pragma once

#include "context.h"
#include "runtime/messages/messages.h"

// What a rank keeps for all its trials.
typedef struct {
    const RankContext *ctx;
    CpuDevice *cpu; // with no thread but the main one, since the rank's team has not started
    int64_t room;   // the bytes of each place's memory
    void *memory[PLACE_COUNT];
    bool is_pinned;
    Error lack; // why the rank cannot make a trial, unless it has pinned its memory
} TrialKit;

// Not collective. If it fails, the rank's trials are refused.
TrialKit trial_kit_open(const RankContext *ctx);
void trial_kit_close(TrialKit *kit);

// Collective over the pair, a grid of 1 × 2, whose ranks get the same results. The trial comes with
// its ranks and its route. Unless it passes, `why` gives the rank and the cause.
void try_route(const TrialKit *kit, const Grid *pair, RouteTrial *trial, Error *why);
