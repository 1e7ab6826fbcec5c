// The panel's innermost loop: scaling, update and pivot search in one pass over memory.
#include "../panel.h"

#include <math.h>
#include <string.h>

// Rows at a time: few enough to stay in registers or the first cache between the loops below.
enum { CHUNK = 64 };

// Magnitudes order as their bits do, with NaN on top, and an integer maximum vectorises.
static inline int64_t magnitude_bits(double value) {
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits & INT64_MAX;
}

static inline __attribute__((always_inline)) int64_t
update_chunk(double *leaf, int64_t stride, int64_t rows, int64_t j, const double *u) {
    double column[CHUNK];
    for (int64_t i = 0; i < rows; i++)
        column[i] = leaf[j * stride + i];
    for (int64_t k = 0; k < j; k++)
        for (int64_t i = 0; i < rows; i++)
            column[i] -= leaf[k * stride + i] * u[k];
    int64_t largest = 0;
    for (int64_t i = 0; i < rows; i++) {
        leaf[j * stride + i] = column[i];
        largest = larger(largest, magnitude_bits(column[i]));
    }
    return largest;
}

FOR_EACH_VECTOR_WIDTH Candidate leaf_pass(View leaf, int64_t j, double scale, const double *u) {
    int64_t largest = -1, best_chunk = 0;
    for (int64_t first = 0; first < leaf.rows; first += CHUNK) {
        double *chunk = view_at(leaf, first, 0);
        const int64_t rows = smaller(CHUNK, leaf.rows - first);
        for (int64_t i = 0; j > 0 && i < rows; i++)
            chunk[(j - 1) * leaf.stride + i] *= scale;
        if (j == leaf.columns)
            continue;
        const int64_t found = rows == CHUNK ? update_chunk(chunk, leaf.stride, CHUNK, j, u)
                                            : update_chunk(chunk, leaf.stride, rows, j, u);
        if (found > largest) {
            largest = found;
            best_chunk = first;
        }
    }
    if (largest < 0)
        return (Candidate){.magnitude = -1};
    int64_t row = best_chunk;
    while (magnitude_bits(*view_at(leaf, row, j)) != largest)
        row++;
    return (Candidate){.magnitude = fabs(*view_at(leaf, row, j)), .row = row};
}
