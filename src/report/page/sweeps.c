#include "sweeps.h"

static int compare_curves(Dimension dimension, const Sample *a, const Sample *b) {
    return has_curve_per_order(dimension) ? compare_along(DIMENSION_N, b->best, a->best) : 0;
}

static int by_curve(const void *a, const void *b, void *dimension) {
    const Sample *first = a, *second = b;
    const int order = compare_curves(*(Dimension *)dimension, first, second);
    return order ? order : compare_along(*(Dimension *)dimension, first->best, second->best);
}

static int by_value(const void *a, const void *b, void *dimension) {
    const Sample *first = a, *second = b;
    return compare_along(*(Dimension *)dimension, first->best, second->best);
}

static void merge_equal_samples(ScoreSeries *sweep) {
    int kept = 0;
    for (int i = 0; i < sweep->sample_count; i++) {
        const Sample next = sweep->samples[i];
        if (kept == 0 || by_curve(&sweep->samples[kept - 1], &next, &sweep->dimension) != 0)
            sweep->samples[kept++] = next;
        Sample *sample = &sweep->samples[kept - 1];
        if (next.best->gflops > sample->best->gflops)
            sample->best = next.best;
        if (next.worst->gflops < sample->worst->gflops)
            sample->worst = next.worst;
    }
    sweep->sample_count = kept;
}

// A value that only follows N, as a default NB does, makes no curve.
static void keep_curves(ScoreSeries *sweep) {
    Sample *samples = sweep->samples;
    int kept = 0;
    for (int first = 0, end = 0; first < sweep->sample_count && sweep->curve_count < MAX_CURVES;
         first = end) {
        while (end < sweep->sample_count &&
               compare_curves(sweep->dimension, &samples[first], &samples[end]) == 0)
            end++;
        if (end - first < 2)
            continue;
        for (int i = first; i < end; i++) {
            samples[kept] = samples[i];
            samples[kept++].curve = sweep->curve_count;
        }
        sweep->curve_count++;
    }
    sweep->sample_count = kept;
}

// Precisions meet only in their own plot, and machines in that of the records. The others keep to
// the best test's.
static bool belongs(Dimension dimension, const Collection *collection, const Test *test) {
    return competes(collection, test) &&
           (dimension == DIMENSION_RECORD || !test->of_other_machine) &&
           (dimension == DIMENSION_PRECISION ||
            compare_along(DIMENSION_PRECISION, test, collection->best) == 0);
}

ScoreSeries sweep_along(Dimension dimension, const Collection *collection) {
    Sample *samples = new_array(collection->test_count, sizeof *samples);
    ScoreSeries sweep = {.dimension = dimension, .samples = samples};
    for (const Test *test = collection->tests; test < collection->tests + collection->test_count;
         test++)
        if (belongs(dimension, collection, test))
            samples[sweep.sample_count++] = (Sample){.best = test, .worst = test};
    qsort_r(samples, sweep.sample_count, sizeof *samples, by_curve, &dimension);
    merge_equal_samples(&sweep);
    keep_curves(&sweep);
    qsort_r(samples, sweep.sample_count, sizeof *samples, by_value, &dimension);
    for (int i = 0; i < sweep.sample_count; i++) {
        sweep.place_count += i == 0 || by_value(&samples[i - 1], &samples[i], &dimension) != 0;
        samples[i].place = sweep.place_count - 1;
    }
    return sweep;
}
