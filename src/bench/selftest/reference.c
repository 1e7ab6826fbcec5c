#include "hetlin/generator.h"
#include "selftest.h"

#include <float.h>
#include <inttypes.h>

static int64_t integer_at(View view, int64_t row, int64_t column) {
    return *(const int64_t *)view_address(view, row, column);
}

static void copy(View target, View source) {
    for (int64_t i = 0; i < target.rows; i++)
        for (int64_t j = 0; j < target.columns; j++)
            view_set(target, i, j, view_get(source, i, j));
}

// A copy in FP64, stored by rows, over which plain loops are fast enough. The caller frees its
// data.
static View duplicate(View source) {
    View rows = view_packed((View){0}, source.rows, source.columns);
    rows.data = new_array(source.rows * source.columns, sizeof(double));
    copy(rows, source);
    return rows;
}

static View row_of(View matrix, int64_t row) {
    return view_rows(matrix, range_from(row, 1));
}

static double largest_entry(View matrix) {
    double largest = 0;
    for (int64_t i = 0; i < matrix.rows; i++)
        for (int64_t j = 0; j < matrix.columns; j++) {
            const double entry = fabs(view_get(matrix, i, j));
            if (entry > largest) // fmax here crashes gcc 12 for aarch64
                largest = entry;
        }
    return largest;
}

// A sum of k terms errs by at most k u times their magnitudes, in any order. Twice that allows for
// the reference's own error, or for tensor cores, which truncate.
static double rounding_bound(Format format, int64_t terms, double magnitudes) {
    return (double)(terms + 1) * 2 * unit_roundoff(format) * magnitudes;
}

static void generate(View target, View row_states, View column_jumps) {
    for (int64_t i = 0; i < target.rows; i++)
        for (int64_t j = 0; j < target.columns; j++)
            view_set(target, i, j,
                     generator_entry(integer_at(row_states, 0, i), integer_at(column_jumps, 0, j),
                                     integer_at(column_jumps, 1, j)));
}

static void strict_lower(View target, View source) {
    for (int64_t i = 0; i < target.rows; i++)
        for (int64_t j = 0; j < target.columns; j++)
            view_set(target, i, j, j < i ? view_get(source, i, j) : 0);
}

// A quotient in FP64, rounded to FP32, is the correctly rounded one.
static void divide(View target, View square) {
    for (int64_t i = 0; i < target.rows; i++)
        for (int64_t j = 0; j < target.columns; j++)
            view_set(target, i, j, view_get(target, i, j) / view_get(square, i, i));
}

static View listed_row(View matrix, View list, int64_t i) {
    return row_of(matrix, list.data ? integer_at(list, 0, i) : i);
}

static void move_rows(const Operation *move) {
    for (int64_t i = 0; i < operation_moved_rows(move); i++)
        copy(listed_row(move->target, move->target_rows, i),
             listed_row(move->source, move->source_rows, i));
}

// row -= weights × rows, where `rows` is stored by rows. Returns the sum of |weights|.
static double subtract_rows(double *restrict row, View weights, View rows) {
    double total = 0;
    for (int64_t k = 0; k < rows.rows; k++) {
        const double weight = view_get(weights, 0, k), *restrict other = view_at(rows, k, 0);
        for (int64_t j = 0; j < rows.columns; j++)
            row[j] -= weight * other[j];
        total += fabs(weight);
    }
    return total;
}

static double multiply(Format format, View target, View left, View right) {
    const View result = duplicate(target), rows = duplicate(right);
    double left_norm = 0;
    for (int64_t i = 0; i < target.rows; i++)
        left_norm = fmax(left_norm, subtract_rows(view_at(result, i, 0), row_of(left, i), rows));
    const double magnitudes = largest_entry(target) + left_norm * largest_entry(rows);
    copy(target, result);
    free(result.data);
    free(rows.data);
    return rounding_bound(format, left.columns, magnitudes);
}

static double generated_product(const Operation *product) {
    View matrix = view_packed((View){0}, product->target.rows, product->source.rows);
    matrix.data = new_array(matrix.rows * matrix.columns, sizeof(double));
    generate(matrix, product->left, product->right);
    for (int64_t i = 0; i < matrix.rows; i++) {
        double sum = 0;
        for (int64_t j = 0; j < matrix.columns; j++)
            sum += *view_at(matrix, i, j) * *view_at(product->source, j, 0);
        *view_at(product->target, i, 0) = sum;
    }
    free(matrix.data);
    return rounding_bound(FP64, matrix.columns, 0.25 * (double)matrix.columns);
}

static double sum_rows(const Operation *operation) {
    const View lanes = operation->target, matrix = operation->left;
    for (int64_t i = 0; i < matrix.rows; i++) {
        memset(view_at(lanes, i, 0), 0, lanes.columns * sizeof(double));
        for (int64_t j = larger(integer_at(operation->source_rows, 0, i) - operation->offset, 0);
             j < matrix.columns; j++) {
            *view_at(lanes, i, j % ROW_SUM_LANES) +=
                view_get(matrix, i, j) * *view_at(operation->right, j, 0);
            *view_at(lanes, i, ROW_SUM_LANES + j % ROW_SUM_LANES) += fabs(view_get(matrix, i, j));
        }
    }
    return rounding_bound(FP64, matrix.columns, 0.5 * (double)matrix.columns);
}

// The bound holds for the self-test's triangles, whose diagonal is at least 1 and twice the sum of
// the rest of its row: their condition number is at most 5.
static double solve(View target, View triangle, bool upper, bool divides) {
    enum { CONDITION = 5 };
    const View x = duplicate(target);
    for (int64_t solved = 0; solved < x.rows; solved++) {
        const int64_t i = upper ? x.rows - 1 - solved : solved;
        const Range known = range_from(upper ? i + 1 : 0, solved);
        subtract_rows(view_at(x, i, 0), view_columns(row_of(triangle, i), known),
                      view_rows(x, known));
        for (int64_t j = 0; (upper || divides) && j < x.columns; j++)
            *view_at(x, i, j) /= view_get(triangle, i, i);
    }
    copy(target, x);
    free(x.data);
    return rounding_bound(target.format, target.rows, CONDITION * largest_entry(target));
}

double reference_run(const Operation *operation) {
    switch (operation->kind) {
    case OP_COPY:
    case OP_ROUND:
    case OP_WIDEN:
        copy(operation->target, operation->source);
        return 0;
    case OP_GENERATE:
        generate(operation->target, operation->left, operation->right);
        return 0;
    case OP_GENERATED_PRODUCT:
        return generated_product(operation);
    case OP_ROW_SUMS:
        return sum_rows(operation);
    case OP_MOVE_ROWS:
        move_rows(operation);
        return 0;
    case OP_STRICT_LOWER:
        strict_lower(operation->target, operation->source);
        return 0;
    case OP_DIVIDE:
        divide(operation->target, operation->left);
        return 0;
    case OP_TRSM:
    case OP_TRSV:
        return solve(operation->target, operation->left, operation->kind == OP_TRSV,
                     operation->divides);
    case OP_GEMM:
        return multiply(operation->target.format, operation->target, operation->left,
                        operation->right);
    default:
        abort();
    }
}

static bool apply_pivots(View matrix, View pivots, Error *why) {
    for (int64_t j = 0; j < pivots.columns; j++) {
        const int64_t pivot = integer_at(pivots, 0, j);
        if (pivot <= j || pivot > matrix.rows)
            return fail(why, "pivot %" PRId64 " is %" PRId64 ", which is out of range", j, pivot);
        for (int64_t k = 0; k < matrix.columns; k++) {
            const double kept = *view_at(matrix, j, k);
            *view_at(matrix, j, k) = *view_at(matrix, pivot - 1, k);
            *view_at(matrix, pivot - 1, k) = kept;
        }
    }
    return true;
}

// Written so that NaN fails.
static bool is_within(View matrix, double bound, const char *name, Error *why) {
    for (int64_t i = 0; i < matrix.rows; i++)
        for (int64_t j = 0; j < matrix.columns; j++)
            if (!(fabs(*view_at(matrix, i, j)) <= bound))
                return fail(why, "%s(%" PRId64 ", %" PRId64 ") is %.3g, and may be at most %.3g",
                            name, i, j, *view_at(matrix, i, j), bound);
    return true;
}

static void keep_triangles(View lower, View upper) {
    for (int64_t i = 0; i < upper.rows; i++) {
        for (int64_t j = 0; j < i; j++)
            *view_at(upper, i, j) = *view_at(lower, j, i) = 0;
        *view_at(lower, i, i) = 1;
    }
}

bool reference_accepts_factors(View original, View factors, View pivots, Error *why) {
    const View residual = duplicate(original), lower = duplicate(factors);
    const View upper = duplicate(view_rows(factors, range_from(0, factors.columns)));
    keep_triangles(lower, upper);
    // Scaling by a pivot's reciprocal can round a multiplier to just over 1.
    const bool accepted =
        apply_pivots(residual, pivots, why) && is_within(lower, 1 + 2 * DBL_EPSILON, "L", why) &&
        is_within(upper, DBL_MAX, "U", why) &&
        is_within(residual, multiply(factors.format, residual, lower, upper), "(PA - LU)", why);
    free(residual.data);
    free(lower.data);
    free(upper.data);
    return accepted;
}
