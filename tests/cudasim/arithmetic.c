#include "arithmetic.h"

#include "settings.h"

#include <math.h>

// A strip of `a` stays in the first-level cache, and its sums in registers.
enum { STRIP_ROWS = 16, STRIP_DEPTH = 128, BLOCK_COLUMNS = 256 };

View widened(View view) {
    if (view.format == FP64)
        return view;
    View wide = view_packed((View){.by_columns = true}, view.rows, view.columns);
    wide.data = new_array(view.rows * view.columns, sizeof(double));
    for (int64_t j = 0; j < view.columns; j++)
        for (int64_t i = 0; i < view.rows; i++) {
            const float value = (float)view_get(view, i, j);
            *view_at(wide, i, j) =
                view.format == TF32 ? float_of_bits(bits_of_float(value) >> 13 << 13) : value;
        }
    return wide;
}

void narrow_back(View view, View wide, bool written) {
    if (view.format == FP64)
        return;
    for (int64_t j = 0; written && j < view.columns; j++)
        for (int64_t i = 0; i < view.rows; i++)
            view_set(view, i, j, *view_at(wide, i, j));
    free(wide.data);
}

// c += alpha a b, for `a` no larger than a strip.
static void add_strip_product(View c, double alpha, View a, View b, bool backward) {
    const int64_t depth = a.columns, first = backward ? depth - 1 : 0, step = backward ? -1 : 1;
    double strip[STRIP_DEPTH][STRIP_ROWS];
    for (int64_t k = 0; k < depth; k++)
        for (int64_t i = 0; i < STRIP_ROWS; i++)
            strip[k][i] = i < a.rows ? *view_at(a, i, first + k * step) : 0;

    const int64_t b_step = step * view_row_step(b), c_step = view_row_step(c);
    for (int64_t j = 0; j < c.columns; j++) {
        const double *factors = view_at(b, first, j);
        double sums[STRIP_ROWS] = {0};
        for (int64_t k = 0; k < depth; k++)
#pragma omp simd
            for (int64_t i = 0; i < STRIP_ROWS; i++)
                sums[i] += strip[k][i] * factors[k * b_step];
        double *column = view_at(c, 0, j);
        for (int64_t i = 0; i < smaller(c.rows, STRIP_ROWS); i++)
            column[i * c_step] += alpha * sums[i];
    }
}

void reference_gemm(View c, double alpha, View a, View b) {
    const bool backward = settings()->sums_backward;
    for (int64_t j = 0; j < c.columns; j += BLOCK_COLUMNS)
        for (int64_t k = 0; k < a.columns; k += STRIP_DEPTH)
            for (int64_t i = 0; i < c.rows; i += STRIP_ROWS) {
                const Range rows = range_piece(i, STRIP_ROWS, c.rows);
                const Range columns = range_piece(j, BLOCK_COLUMNS, c.columns);
                const Range inner = range_piece(k, STRIP_DEPTH, a.columns);
                add_strip_product(view_block(c, rows, columns), alpha, view_block(a, rows, inner),
                                  view_block(b, inner, columns), backward);
            }
}

// The indices that substitution has finished when it reaches `current`.
static Range solved_before(Range current, int64_t order, TriangleKind kind) {
    return kind.upper ? (Range){current.end, order} : (Range){0, current.first};
}

static void substitute(View b, View a, TriangleKind kind) {
    for (int64_t j = 0; j < b.columns; j++)
        for (int64_t done = 0; done < b.rows; done++) {
            const int64_t i = kind.upper ? b.rows - 1 - done : done;
            const Range solved = solved_before(range_from(i, 1), b.rows, kind);
            double value = *view_at(b, i, j);
            for (int64_t k = solved.first; k < solved.end; k++)
                value -= *view_at(a, i, k) * *view_at(b, k, j);
            *view_at(b, i, j) = kind.unit ? value : value / *view_at(a, i, i);
        }
}

void reference_trsm(View b, View a, TriangleKind kind) {
    for (int64_t done = 0; done < b.rows; done += STRIP_ROWS) {
        const int64_t count = smaller(STRIP_ROWS, b.rows - done);
        const Range rows = range_from(kind.upper ? b.rows - done - count : done, count);
        const Range solved = solved_before(rows, b.rows, kind);
        reference_gemm(view_rows(b, rows), -1, view_block(a, rows, solved), view_rows(b, solved));
        substitute(view_rows(b, rows), view_block(a, rows, rows), kind);
    }
}

static void swap_rows(View a, int64_t one, int64_t other) {
    for (int64_t j = 0; j < a.columns; j++) {
        const double held = *view_at(a, one, j);
        *view_at(a, one, j) = *view_at(a, other, j);
        *view_at(a, other, j) = held;
    }
}

int reference_getrf(View a, int64_t *pivots) {
    int zero_pivot = 0;
    for (int64_t k = 0; k < smaller(a.rows, a.columns); k++) {
        double *multipliers = view_at(a, 0, k);
        int64_t best = k;
        for (int64_t i = k + 1; pivots && i < a.rows; i++)
            if (fabs(multipliers[i]) > fabs(multipliers[best]))
                best = i;
        if (pivots)
            pivots[k] = best + 1;
        swap_rows(a, k, best);
        const double pivot = multipliers[k];
        if (pivot == 0 && zero_pivot == 0)
            zero_pivot = (int)k + 1;
        for (int64_t i = k + 1; pivot != 0 && i < a.rows; i++)
            multipliers[i] /= pivot;
        for (int64_t j = k + 1; j < a.columns; j++) {
            double *column = view_at(a, 0, j);
            const double factor = column[k];
            for (int64_t i = k + 1; i < a.rows; i++)
                column[i] -= multipliers[i] * factor;
        }
    }
    return zero_pivot;
}
