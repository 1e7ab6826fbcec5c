// The loss chain: the losses that lie between Rpeak and a test's score. It also predicts runs of
// other sizes. docs/internals/losses.md has the formulas.
#pragma once

#include "settings.h"

struct JobProfile;
struct TestResult;

enum { MAX_DERIVATION_LINES = 8 };

typedef struct {
    double rate; // flop/s; 0 if unknown
    bool given;
    int line_count;
    String lines[MAX_DERIVATION_LINES]; // how it was derived, or why it could not be
} Rpeak;

// `given` is --rpeak in flop/s, or 0.
Rpeak find_rpeak(double given, const struct JobProfile *job);
// For a test that has run.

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

// On rank 0, for a test that has run.
LossChain explain_losses(RunSettings settings, const struct JobProfile *job,
                         const struct TestResult *result);
// Names the chain's largest loss that the user can change, and how.
void advise(const RunSettings *settings, const struct JobProfile *job,
            const struct TestResult *result, LossChain *chain);

// A run, as the basis for predicting others.
typedef struct {
    int64_t n; // 0 if there is none
    int ranks;
    double seconds;
    bool mostly_on_gpus;
    LossChain chain;
} Forecast;

Forecast forecast_from(const struct TestResult *result);
// The time at another order, on this many such ranks.
double forecast_seconds(const Forecast *basis, int64_t n, int ranks);
// The largest order that would take no longer.
int64_t forecast_order(const Forecast *basis, double seconds, int ranks);
