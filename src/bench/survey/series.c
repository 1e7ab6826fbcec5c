#include "series.h"

double upper_median(double *values, int count) {
    int known = 0;
    for (int i = 0; i < count; i++)
        if (!isnan(values[i]))
            values[known++] = values[i];
    qsort(values, known, sizeof *values, ascending);
    return known > 0 ? values[known / 2] : NAN;
}

static double median(double *values, int count) {
    const double upper = upper_median(values, count);
    return count % 2 == 1 ? upper : (values[count / 2 - 1] + upper) / 2;
}

// The median of the deviations is not moved by one disturbed pass. For normal noise, σ is 1.4826
// times that, and about n / (n - 0.8) times more in a sample of n.
RateEstimate series_estimate(const RateSeries *series) {
    const int count = (int)smaller(series->count, WINDOW);
    RateEstimate estimate = {NAN, NAN, count};
    if (count == 0)
        return estimate;
    double values[WINDOW];
    memcpy(values, series->latest, sizeof values);
    estimate.gflops = median(values, count);
    for (int i = 0; i < count; i++)
        values[i] = fabs(values[i] / estimate.gflops - 1);
    if (count >= 3)
        estimate.noise = 1.4826 * count / (count - 0.8) * median(values, count);
    return estimate;
}

void series_add(RateSeries *series, double gflops) {
    series->latest[series->count++ % WINDOW] = gflops;
    series->sum += gflops;
    if (series->count % WINDOW != 0)
        return;
    const double window = series_estimate(series).gflops;
    if (series->count == WINDOW)
        series->first = series->lowest = window;
    series->lowest = fmin(series->lowest, window);
}

int series_count_under(const RateSeries *series, int passes, double gflops) {
    int count = 0;
    for (int64_t pass = larger(series->count - passes, 0); pass < series->count; pass++)
        count += series->latest[pass % WINDOW] < gflops;
    return count;
}
