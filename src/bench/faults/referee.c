#include "faults.h"

double referee_residual(const double *x, int64_t n, bool dominant) {
    long double *products = new_array(2 * n, sizeof *products), *magnitudes = products + n;
    uint64_t state = 100;
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < n; i++) {
            state = 6364136223846793005U * state + 1;
            const double entry = dominant && i == j ? 0 : 0.5 - (double)state * 0x1p-64;
            products[i] += (long double)entry * x[j];
            magnitudes[i] += fabs(entry);
        }
    double norm_r = 0, norm_a = 0, norm_x = 0, norm_b = 0;
    bool is_finite = true;
    for (int64_t i = 0; i < n; i++) {
        state = 6364136223846793005U * state + 1;
        const double b = 0.5 - (double)state * 0x1p-64;
        const long double diagonal = dominant ? magnitudes[i] : 0;
        norm_r = fmax(norm_r, fabs((double)(products[i] + diagonal * x[i] - b)));
        norm_a = fmax(norm_a, (double)(magnitudes[i] + diagonal));
        norm_x = fmax(norm_x, fabs(x[i]));
        norm_b = fmax(norm_b, fabs(b));
        is_finite &= isfinite(x[i]) != 0;
    }
    free(products);
    return is_finite ? norm_r / (0x1p-53 * (double)n * (norm_a * norm_x + norm_b)) : NAN;
}
