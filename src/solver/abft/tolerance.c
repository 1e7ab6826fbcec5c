// How far rounding alone can part a checksum from its row.
#include "state.h"

// In FP64, in units of u S: for unit round-off u, and the largest row norm S.
static const double SUM_NOISE = 64, WITNESS_NOISE = 64;
// In the other precisions, in standard deviations.
static const double DEVIATIONS = 16;

// Elimination amplifies an error more in a larger matrix.
static double growth(const Abft *self) {
    return sqrt(1 + (double)self->problem->layout->n / 1000);
}

// Of FP32's errors in one number of this size, since the last check. A library may round once for
// each product, but none that can run a large N does so more than once in 64.
static double fp32_deviation(const Abft *self, int64_t column, double size) {
    const double products = (double)(column - self->checked);
    return TYPICAL_ROUNDING * unit_roundoff(FP32) * size *
           sqrt(fmin(products, 4096 + products / 64) + 16);
}

static double margin(const Abft *self) {
    return DEVIATIONS * (1 + 20.0 / (double)self->problem->layout->n);
}

double sum_tolerance(const Abft *self, int64_t column, int band, double size) {
    const Format precision = self->problem->storage->precision;
    const Layout *layout = self->problem->layout;
    if (!is_mixed(precision))
        return SUM_NOISE * growth(self) * unit_roundoff(FP64) * self->largest_norm;
    // The checksums are updated in FP32, so the rounding of the data's operands shows as an error.
    const double entries = (double)range_size(band_columns(layout, band)) + 8;
    const double products = entries * ((double)(column - self->checked) + 8);
    const double product = TYPICAL_ENTRY * TYPICAL_ENTRY / mixed_diagonal(layout->n);
    const double of_operands =
        TYPICAL_ROUNDING * unit_roundoff(precision) * product * sqrt(products);
    // The diagonal makes `size` large in one band of the row, and spares the others.
    const double typical = TYPICAL_ENTRY * sqrt(entries);
    return margin(self) *
           hypot(of_operands, fp32_deviation(self, column, hypot(size, 2 * typical)));
}

double witness_tolerance(const Abft *self, int64_t column, double largest) {
    if (is_mixed(self->problem->storage->precision))
        return margin(self) * fp32_deviation(self, column, fmax(largest, 0.5));
    const double n = (double)self->problem->layout->n;
    return WITNESS_NOISE * growth(self) * unit_roundoff(FP64) * fmax(largest, 0.5) * sqrt(n);
}
