// The rates of a node or of one of its parts, pass by pass. A burn-in may last for days, so only
// the latest are kept, and a few figures of the rest.
#pragma once

#include "record/survey.h"

// It starts as zeros.
typedef struct {
    int64_t count;
    double latest[WINDOW];
    double sum;
    double first, lowest; // of the medians of the whole windows
} RateSeries;

void series_add(RateSeries *series, double gflops);

typedef struct {
    double gflops; // NaN without a pass
    double noise;  // the standard deviation of one pass, as a share; NaN with under three
    int passes;
} RateEstimate;

// From the latest window.
RateEstimate series_estimate(const RateSeries *series);
// How many of the last so many passes, within the window, were under this rate.
int series_count_under(const RateSeries *series, int passes, double gflops);
// Of those that are not NaN, or NaN if all are. Of an even count it is the upper one, so that the
// slower of two stands out. It reorders the values.
double upper_median(double *values, int count);
