// Each operation, in each orientation, against its definition: once with small gaps between
// lines, and once with gaps that carry offsets past 2^32 elements.
#include "fixtures.h"
#include "hetlin/generator.h"

#include <float.h>
#include <math.h>

typedef struct {
    GpuDevice *gpu;
    int64_t rows, columns, depth; // rows is the largest
    int64_t stride;
    Pair made[8];
    int made_count;
} Bench;

static int open_bench(void **state, Bench sizes) {
    Bench *bench = *state = new_array(1, sizeof *bench);
    *bench = sizes;
    bench->gpu = open_gpu();
    return 0;
}

static int open_dense(void **state) {
    return open_bench(state, (Bench){.rows = 301, .columns = 37, .depth = 131, .stride = 307});
}

static int open_sparse(void **state) {
    return open_bench(state,
                      (Bench){.rows = 13, .columns = 10, .depth = 11, .stride = (1 << 29) + 1});
}

static void clear(Bench *bench) {
    while (bench->made_count > 0)
        pair_free(bench->gpu, bench->made[--bench->made_count]);
}

static int close_bench(void **state) {
    Bench *bench = *state;
    clear(bench);
    bench->gpu->device.close(&bench->gpu->device);
    free(bench);
    return 0;
}

static Pair keep(Bench *bench, Pair pair) {
    return bench->made[bench->made_count++] = pair;
}

static Pair matrix(Bench *bench, int64_t rows, int64_t columns, bool by_columns) {
    return keep(bench, pair_new(bench->gpu, (Layout){rows, columns, by_columns, bench->stride}));
}

static Pair list(Bench *bench, const int64_t *indices, int64_t count) {
    return keep(bench, pair_of_indices(bench->gpu, indices, count));
}

// What the GPU holds, in new host memory.
static View fetch(Bench *bench, View view) {
    const Pair copy = matrix(bench, view.rows, view.columns, view.by_columns);
    run(bench->gpu, op_copy(copy.host, view));
    return copy.host;
}

static void expect_near(View got, View wanted, double tolerance) {
    for (int64_t i = 0; i < got.rows; i++)
        for (int64_t j = 0; j < got.columns; j++)
            if (!(fabs(*view_at(got, i, j) - *view_at(wanted, i, j)) <= tolerance))
                fail_msg("(%d, %d) is %.17g, not %.17g", (int)i, (int)j, *view_at(got, i, j),
                         *view_at(wanted, i, j));
}

// The test has done to the host's side what the GPU should have done to its own.
static void expect_agreement(Bench *bench, Pair pair, double tolerance) {
    expect_near(fetch(bench, pair.gpu), pair.host, tolerance);
    clear(bench);
}

// Operations get a target inside a frame, which they must leave alone.
static Pair framed(Bench *bench, int64_t rows, int64_t columns, bool by_columns) {
    return matrix(bench, rows + 2, columns + 2, by_columns);
}

static View inside(View frame) {
    return view_block(frame, (Range){1, frame.rows - 1}, (Range){1, frame.columns - 1});
}

static void copy_row(View target, int64_t to, View source, int64_t from) {
    for (int64_t j = 0; j < target.columns; j++)
        *view_at(target, to, j) = *view_at(source, from, j);
}

static void check_copy(Bench *bench, bool target_by_columns, bool source_by_columns, Place from) {
    const Pair target = framed(bench, bench->rows, bench->columns, target_by_columns);
    const Pair source = matrix(bench, bench->rows, bench->columns, source_by_columns);
    run(bench->gpu, op_copy(inside(target.gpu), from == GPU ? source.gpu : source.host));
    for (int64_t i = 0; i < bench->rows; i++)
        copy_row(inside(target.host), i, source.host, i);
    expect_agreement(bench, target, 0);
}

static void copies(void **state) {
    for (int choice = 0; choice < 4; choice++)
        check_copy(*state, choice & 1, choice & 2, GPU);
    check_copy(*state, false, false, HOST);
    check_copy(*state, true, true, HOST);
}

static void generates(void **state) {
    Bench *bench = *state;
    const int64_t rows = bench->rows, columns = bench->columns;
    // Any bits will do as states and jumps.
    const Pair target = framed(bench, rows, columns, false);
    const Pair states = matrix(bench, 1, rows, false), jumps = matrix(bench, 2, columns, false);
    run(bench->gpu, op_generate(inside(target.gpu), states.gpu, jumps.gpu));
    const uint64_t *row_states = states.host.data, *multipliers = jumps.host.data;
    const uint64_t *increments = view_address(jumps.host, 1, 0);
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            *view_at(inside(target.host), i, j) =
                generator_entry(row_states[i], multipliers[j], increments[j]);
    expect_agreement(bench, target, 0);
}

typedef struct {
    bool target_by_columns, source_by_columns, scatters, gathers;
} MoveKind;

static void check_move(Bench *bench, MoveKind kind, int64_t rows, int64_t columns) {
    const int64_t moved = rows - 1;
    int64_t *to = new_array(moved, sizeof *to), *from = new_array(moved, sizeof *from);
    for (int64_t i = 0; i < moved; i++) {
        to[i] = kind.scatters ? (rows - i) % rows : i;
        from[i] = kind.gathers ? (rows - 1 + i * i) % rows : i;
    }
    const Pair target =
        framed(bench, kind.scatters ? rows : moved, columns, kind.target_by_columns);
    const Pair source = matrix(bench, rows, columns, kind.source_by_columns);
    const View to_list = kind.scatters ? list(bench, to, moved).gpu : (View){0};
    const View from_list = kind.gathers ? list(bench, from, moved).gpu : (View){0};
    run(bench->gpu, op_move_rows(inside(target.gpu), to_list, source.gpu, from_list));
    for (int64_t i = 0; i < moved; i++)
        copy_row(inside(target.host), to[i], source.host, from[i]);
    free(to);
    free(from);
    expect_agreement(bench, target, 0);
}

static void moves_rows(void **state) {
    Bench *bench = *state;
    for (int choice = 0; choice < 16; choice++) {
        const MoveKind kind = {choice & 1, choice & 2, choice & 4, choice & 8};
        check_move(bench, kind, bench->rows, bench->columns);
        check_move(bench, kind, bench->rows, 1);
    }
}

static void moves_rows_wider_than_a_block_or_the_grid(void **state) {
    Bench *bench = *state;
    const int64_t stride = bench->stride;
    bench->stride = 0;
    check_move(bench, (MoveKind){false, false, true, true}, 5, 2 * 2048 + 1);
    check_move(bench, (MoveKind){true, false, true, true}, 3, 8 * 65535 + 9);
    bench->stride = stride;
}

static void moves_rows_within_one_matrix(void **state) {
    Bench *bench = *state;
    const int64_t to[] = {12, 3, 9}, from[] = {0, 11, 2};
    for (int by_columns = 0; by_columns < 2; by_columns++) {
        const Pair both = matrix(bench, bench->rows, bench->columns, by_columns);
        const Pair to_list = list(bench, to, COUNT_OF(to));
        const Pair from_list = list(bench, from, COUNT_OF(from));
        run(bench->gpu, op_move_rows(both.gpu, to_list.gpu, both.gpu, from_list.gpu));
        for (int i = 0; i < COUNT_OF(to); i++)
            copy_row(both.host, to[i], both.host, from[i]);
        expect_agreement(bench, both, 0);
    }
}

static double rounding_bound(int64_t terms) {
    return 4 * (double)terms * DBL_EPSILON;
}

// Row i of `left` times column j of `right`, over these terms.
static double dot(View left, int64_t i, View right, int64_t j, Range terms) {
    double sum = 0;
    for (int64_t k = terms.first; k < terms.end; k++)
        sum += *view_at(left, i, k) * *view_at(right, k, j);
    return sum;
}

static void multiplies(void **state) {
    Bench *bench = *state;
    for (int choice = 0; choice < 32; choice++) {
        const int64_t rows = choice & 8 ? 1 : bench->rows,
                      columns = choice & 16 ? 1 : bench->columns;
        const Pair target = framed(bench, rows, columns, choice & 1);
        const Pair left = matrix(bench, rows, bench->depth, choice & 2);
        const Pair right = matrix(bench, bench->depth, columns, choice & 4);
        run(bench->gpu, op_gemm(inside(target.gpu), left.gpu, right.gpu));
        for (int64_t i = 0; i < rows; i++)
            for (int64_t j = 0; j < columns; j++)
                *view_at(inside(target.host), i, j) -=
                    dot(left.host, i, right.host, j, range_from(0, bench->depth));
        expect_agreement(bench, target, rounding_bound(bench->depth));
    }
}

// Both of its triangles are well conditioned, and its diagonal is far from 1.
static Pair triangles(Bench *bench, int64_t order, bool by_columns) {
    const Pair pair = matrix(bench, order, order, by_columns);
    for (int64_t i = 0; i < order; i++) {
        for (int64_t j = 0; j < order; j++)
            *view_at(pair.host, i, j) /= (double)order;
        *view_at(pair.host, i, i) += 2;
    }
    upload(bench->gpu, pair);
    return pair;
}

static void solves_lower(void **state) {
    Bench *bench = *state;
    for (int choice = 0; choice < 8; choice++) {
        const int64_t order = bench->depth, columns = choice & 4 ? 1 : bench->columns;
        const Pair target = framed(bench, order, columns, choice & 1);
        const Pair lower = triangles(bench, order, choice & 2);
        run(bench->gpu, op_trsm(inside(target.gpu), lower.gpu));
        const View x = inside(target.host);
        for (int64_t i = 0; i < order; i++)
            for (int64_t j = 0; j < columns; j++)
                *view_at(x, i, j) -= dot(lower.host, i, x, j, (Range){0, i});
        expect_agreement(bench, target, rounding_bound(order));
    }
}

static void solves_upper(void **state) {
    Bench *bench = *state;
    for (int choice = 0; choice < 4; choice++) {
        const int64_t order = bench->depth;
        const Pair target = framed(bench, order, 1, choice & 1);
        const Pair upper = triangles(bench, order, choice & 2);
        run(bench->gpu, op_trsv(inside(target.gpu), upper.gpu));
        const View x = inside(target.host);
        for (int64_t i = order - 1; i >= 0; i--) {
            *view_at(x, i, 0) -= dot(upper.host, i, x, 0, (Range){i + 1, order});
            *view_at(x, i, 0) /= *view_at(upper.host, i, i);
        }
        expect_agreement(bench, target, rounding_bound(order));
    }
}

static void eliminate(View a, int64_t k, int64_t pivot_row) {
    for (int64_t j = 0; j < a.columns; j++) {
        const double held = *view_at(a, k, j);
        *view_at(a, k, j) = *view_at(a, pivot_row, j);
        *view_at(a, pivot_row, j) = held;
    }
    for (int64_t i = k + 1; i < a.rows; i++) {
        const double multiplier = *view_at(a, i, k) /= *view_at(a, k, k);
        assert_true(fabs(multiplier) <= 1); // so the pivot was the largest
        for (int64_t j = k + 1; j < a.columns; j++)
            *view_at(a, i, j) -= multiplier * *view_at(a, k, j);
    }
}

static void factors(void **state) {
    Bench *bench = *state;
    const int64_t rows = bench->rows, columns = bench->columns;
    const int64_t elements =
        bench->gpu->getrf_workspace_bytes(bench->gpu, rows, columns) / (int64_t)sizeof(double);
    const Pair panel = framed(bench, rows, columns, true),
               pivots = matrix(bench, 1, columns, false);
    const View misaligned =
        view_columns(matrix(bench, 1, elements + 1, false).gpu, range_from(1, elements));
    run(bench->gpu, op_getrf(inside(panel.gpu), pivots.gpu, misaligned));
    download(bench->gpu, pivots);
    const int64_t *pivot_rows = pivots.host.data;
    for (int64_t k = 0; k < columns; k++) {
        assert_in_range(pivot_rows[k], k + 1, rows);
        eliminate(inside(panel.host), k, pivot_rows[k] - 1);
    }
    expect_agreement(bench, panel, rounding_bound(rows));
}

int main(void) {
    unsetenv("CUDA_VISIBLE_DEVICES");
    setenv("CUDASIM_MEMORY", "4e12", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies),
        cmocka_unit_test(generates),
        cmocka_unit_test(moves_rows),
        cmocka_unit_test(moves_rows_wider_than_a_block_or_the_grid),
        cmocka_unit_test(moves_rows_within_one_matrix),
        cmocka_unit_test(multiplies),
        cmocka_unit_test(solves_lower),
        cmocka_unit_test(solves_upper),
        cmocka_unit_test(factors),
    };
    const int failures = cmocka_run_group_tests_name("dense", tests, open_dense, close_bench) +
                         cmocka_run_group_tests_name("sparse", tests, open_sparse, close_bench);
    return failures != 0;
}
