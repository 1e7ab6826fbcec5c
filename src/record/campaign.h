// A campaign: one injected fault in each of many solves, counted by what became of it.
#pragma once

#include "hetlin/formats.h"
#include "solver/abft/abft.h"

#include <math.h>

// The part of a number in which a bit is flipped.
typedef enum { BITS_SIGN, BITS_EXPONENT, BITS_MANTISSA, BITS_COUNT } Bits;

static inline const char *bits_name(Bits bits) {
    return (const char *[]){"sign", "exponent", "mantissa"}[bits];
}

typedef enum {
    // Each fault has one of these outcomes.
    OUTCOME_HARMLESS,
    OUTCOME_ABSORBED,
    OUTCOME_GUARD,
    OUTCOME_RESIDUAL,
    OUTCOME_SILENT,
    OUTCOME_COUNT,
    // It may also count among these.
    COUNT_WRONG = OUTCOME_COUNT, // left alone, it gave a wrong answer
    COUNT_WRONG_CAUGHT,          // and ABFT saw it
    COUNT_NAMED,                 // the faulty rank was among the suspects
    COUNT_NAMED_ALONE,
    COUNT_KINDS
} Count;

// As the record has it.
static inline const char *count_name(Count count) {
    return (const char *[]){"harmless", "absorbed",     "guard", "residual",   "silent",
                            "wrong",    "wrong_caught", "named", "named_alone"}[count];
}

typedef struct {
    int64_t counts[PRECISION_COUNT][SITE_COUNT][BITS_COUNT][COUNT_KINDS];
} Campaign;

// Wilson's 95% interval for a share.
typedef struct {
    double least, most;
} Confidence;

static inline Confidence confidence_of(double hits, double trials) {
    const double z = 1.96, centre = hits + z * z / 2, all = trials + z * z;
    const double reach = z * sqrt((trials > 0 ? hits * (trials - hits) / trials : 0) + z * z / 4);
    return (Confidence){fmax((centre - reach) / all, 0), fmin((centre + reach) / all, 1)};
}
