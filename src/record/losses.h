// Where the peak went, and what that says of a run of another size.
#pragma once

#include "base/text.h"
#include "hetlin/basics.h"

typedef enum {
    // These lower the rate of the multiplies.
    LOSS_DGEMM,
    LOSS_THIN_MULTIPLIES,
    LOSS_BUSY_CORES,
    LOSS_FEEDING_CORES,
    LOSS_UNUSED_CORES,
    // These are time without them.
    LOSS_DEVICE_IMBALANCE,
    LOSS_THREAD_IMBALANCE,
    LOSS_RANK_IMBALANCE,
    LOSS_PANEL,
    LOSS_SWAPS_AND_SOLVES,
    LOSS_TRANSFERS,
    LOSS_MESSAGES,
    LOSS_SCHEDULING,
    LOSS_LAST_STEPS,
    // A record lists these only where they occur.
    LOSS_REFINEMENT,
    LOSS_SAFE_POINTS,
    LOSS_COUNT
} Loss;

// As the record has it, and as the report does.
const char *loss_name(Loss loss);
const char *loss_label(Loss loss);

// The shares are of `from`, and add up to 1.
typedef struct {
    double from; // flop/s; 0 for a test too short to have a chain
    bool from_rpeak;
    double shares[LOSS_COUNT], score_share, unaccounted_share;
    Loss advised;
    String advice; // "" if no loss worth naming can be changed
} LossChain;

// A run, as the basis for predicting others.
typedef struct {
    int64_t n; // 0 if there is none
    int ranks;
    double seconds;
    bool mostly_on_gpus;
    LossChain chain;
} Forecast;

// The time at another order, on this many such ranks.
double forecast_seconds(const Forecast *basis, int64_t n, int ranks);
// The largest order that would take no longer.
int64_t forecast_order(const Forecast *basis, double seconds, int ranks);
