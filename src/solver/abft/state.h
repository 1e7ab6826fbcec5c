// What the checksums and the search for suspects share.
#pragma once

#include "abft.h"

struct Abft {
    const Problem *problem;
    const Grid *grid;
    AbftLog abft_log;
    int64_t checked;     // the columns that were eliminated at the last check
    double largest_norm; // of a row of the whole matrix, in any check so far

    // By local rows, in the check under way.
    Range rows;
    double (*sums)[ABFT_BANDS], *norms;
    double *excesses; // of errors over their tolerances
    unsigned *bands;  // a bit for each checksum whose excess is over 1
};

// The local columns that one checksum covers: whole blocks.
static inline Range band_columns(const Layout *layout, int band) {
    const int64_t columns = axis_local(&layout->columns, layout->width);
    const int64_t width = divide_up(divide_up(columns, layout->nb), ABFT_BANDS) * layout->nb;
    return range_overlap(range_from(band * width, width), (Range){0, columns});
}

// suspects.c
// Collective, after a check that failed.
unsigned find_suspect_devices(const Abft *self, int64_t column);
