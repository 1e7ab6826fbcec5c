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
    MatrixPair made[8];
    int made_count;
} Fixture;

static int open_fixture(void **state, Fixture sizes) {
    Fixture *fixture = *state = new_array(1, sizeof *fixture);
    *fixture = sizes;
    fixture->gpu = open_gpu();
    return 0;
}

static int open_dense(void **state) {
    return open_fixture(state, (Fixture){.rows = 301, .columns = 37, .depth = 131, .stride = 307});
}

static int open_sparse(void **state) {
    return open_fixture(state,
                        (Fixture){.rows = 13, .columns = 10, .depth = 11, .stride = (1 << 29) + 1});
}

static void clear(Fixture *fixture) {
    while (fixture->made_count > 0)
        pair_free(fixture->gpu, fixture->made[--fixture->made_count]);
}

static int close_fixture(void **state) {
    Fixture *fixture = *state;
    clear(fixture);
    fixture->gpu->device.close(&fixture->gpu->device);
    free(fixture);
    return 0;
}

static MatrixPair keep(Fixture *fixture, MatrixPair pair) {
    return fixture->made[fixture->made_count++] = pair;
}

static MatrixPair matrix(Fixture *fixture, int64_t rows, int64_t columns, bool by_columns) {
    return keep(fixture,
                pair_new(fixture->gpu, (PairLayout){rows, columns, by_columns, fixture->stride}));
}

static MatrixPair list(Fixture *fixture, const int64_t *indices, int64_t count) {
    return keep(fixture, pair_of_indices(fixture->gpu, indices, count));
}

// What the GPU holds, in new host memory.
static View fetch(Fixture *fixture, View view) {
    const MatrixPair copy = matrix(fixture, view.rows, view.columns, view.by_columns);
    run(fixture->gpu, op_copy(copy.host, view));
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
static void expect_agreement(Fixture *fixture, MatrixPair pair, double tolerance) {
    expect_near(fetch(fixture, pair.gpu), pair.host, tolerance);
    clear(fixture);
}

// Operations get a target inside a frame, which they must leave alone.
static MatrixPair framed(Fixture *fixture, int64_t rows, int64_t columns, bool by_columns) {
    return matrix(fixture, rows + 2, columns + 2, by_columns);
}

static View inside(View frame) {
    return view_block(frame, (Range){1, frame.rows - 1}, (Range){1, frame.columns - 1});
}

static void copy_row(View target, int64_t to, View source, int64_t from) {
    for (int64_t j = 0; j < target.columns; j++)
        *view_at(target, to, j) = *view_at(source, from, j);
}

static void check_copy(Fixture *fixture, bool target_by_columns, bool source_by_columns,
                       Place from) {
    const MatrixPair target = framed(fixture, fixture->rows, fixture->columns, target_by_columns);
    const MatrixPair source = matrix(fixture, fixture->rows, fixture->columns, source_by_columns);
    run(fixture->gpu, op_copy(inside(target.gpu), from == GPU ? source.gpu : source.host));
    for (int64_t i = 0; i < fixture->rows; i++)
        copy_row(inside(target.host), i, source.host, i);
    expect_agreement(fixture, target, 0);
}

static void copies(void **state) {
    for (int choice = 0; choice < 4; choice++)
        check_copy(*state, choice & 1, choice & 2, GPU);
    check_copy(*state, false, false, HOST);
    check_copy(*state, true, true, HOST);
}

// The same lines of memory, holding numbers of another format as the GPU lays them out.
static View in_format(View view, Format format) {
    view.place = GPU;
    view.stride *= view_element_bytes(view) / element_bytes(format, GPU);
    view.format = format;
    view.scale = format == FP16 ? 21 : 0;
    return view;
}

// The source holds arbitrary bits, among them subnormals and NaNs. A copy keeps even a NaN's.
static void check_narrow(Fixture *fixture, Format format, bool by_columns, bool widens) {
    const Format wanted = widens ? FP32 : format;
    const MatrixPair source = matrix(fixture, fixture->rows, fixture->columns, by_columns);
    fixture->stride += 3;
    const MatrixPair target = framed(fixture, fixture->rows, fixture->columns, by_columns);
    fixture->stride -= 3;
    run(fixture->gpu, (widens ? op_widen : op_copy)(inside(in_format(target.gpu, wanted)),
                                                    in_format(source.gpu, format)));
    const View fetched = fetch(fixture, target.gpu), got = inside(in_format(fetched, wanted));
    const View from = in_format(source.host, format), to = inside(in_format(target.host, wanted));
    for (int64_t i = 0; i < from.rows; i++)
        for (int64_t j = 0; j < from.columns; j++)
            if (!widens)
                memcpy(view_address(to, i, j), view_address(from, i, j), view_element_bytes(to));
            else if (isnan(view_get(from, i, j)) && isnan(view_get(got, i, j)))
                memcpy(view_address(to, i, j), view_address(got, i, j), sizeof(float));
            else
                view_set(to, i, j, view_get(from, i, j));
    for (int64_t i = 0; i < fetched.rows; i++)
        for (int64_t j = 0; j < fetched.columns; j++)
            assert_memory_equal(view_at(fetched, i, j), view_at(target.host, i, j), sizeof(double));
    clear(fixture);
}

static void widens_and_copies_narrow_numbers(void **state) {
    for (Format format = TF32; format <= FP16; format++)
        for (int choice = 0; choice < 4; choice++)
            check_narrow(*state, format, choice & 1, choice & 2);
}

static void generates(void **state) {
    Fixture *fixture = *state;
    const int64_t rows = fixture->rows, columns = fixture->columns;
    // Any bits will do as states and jumps.
    const MatrixPair target = framed(fixture, rows, columns, false);
    const MatrixPair states = matrix(fixture, 1, rows, false),
                     jumps = matrix(fixture, 2, columns, false);
    run(fixture->gpu, op_generate(inside(target.gpu), states.gpu, jumps.gpu));
    const uint64_t *row_states = states.host.data, *multipliers = jumps.host.data;
    const uint64_t *increments = view_address(jumps.host, 1, 0);
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            *view_at(inside(target.host), i, j) =
                generator_entry(row_states[i], multipliers[j], increments[j]);
    expect_agreement(fixture, target, 0);
}

typedef struct {
    bool target_by_columns, source_by_columns, scatters, gathers;
} MoveKind;

static void check_move(Fixture *fixture, MoveKind kind, int64_t rows, int64_t columns) {
    const int64_t moved = rows - 1;
    int64_t *to = new_array(moved, sizeof *to), *from = new_array(moved, sizeof *from);
    for (int64_t i = 0; i < moved; i++) {
        to[i] = kind.scatters ? (rows - i) % rows : i;
        from[i] = kind.gathers ? (rows - 1 + i * i) % rows : i;
    }
    const MatrixPair target =
        framed(fixture, kind.scatters ? rows : moved, columns, kind.target_by_columns);
    const MatrixPair source = matrix(fixture, rows, columns, kind.source_by_columns);
    const View to_list = kind.scatters ? list(fixture, to, moved).gpu : (View){0};
    const View from_list = kind.gathers ? list(fixture, from, moved).gpu : (View){0};
    run(fixture->gpu, op_move_rows(inside(target.gpu), to_list, source.gpu, from_list));
    for (int64_t i = 0; i < moved; i++)
        copy_row(inside(target.host), to[i], source.host, from[i]);
    free(to);
    free(from);
    expect_agreement(fixture, target, 0);
}

static void moves_rows(void **state) {
    Fixture *fixture = *state;
    for (int choice = 0; choice < 16; choice++) {
        const MoveKind kind = {choice & 1, choice & 2, choice & 4, choice & 8};
        check_move(fixture, kind, fixture->rows, fixture->columns);
        check_move(fixture, kind, fixture->rows, 1);
    }
}

static void moves_rows_wider_than_a_block_or_the_grid(void **state) {
    Fixture *fixture = *state;
    const int64_t stride = fixture->stride;
    fixture->stride = 0;
    check_move(fixture, (MoveKind){false, false, true, true}, 5, 2 * 2048 + 1);
    check_move(fixture, (MoveKind){true, false, true, true}, 3, 8 * 65535 + 9);
    fixture->stride = stride;
}

static void moves_rows_within_one_matrix(void **state) {
    Fixture *fixture = *state;
    const int64_t to[] = {12, 3, 9}, from[] = {0, 11, 2};
    for (int by_columns = 0; by_columns < 2; by_columns++) {
        const MatrixPair both = matrix(fixture, fixture->rows, fixture->columns, by_columns);
        const MatrixPair to_list = list(fixture, to, COUNT_OF(to));
        const MatrixPair from_list = list(fixture, from, COUNT_OF(from));
        run(fixture->gpu, op_move_rows(both.gpu, to_list.gpu, both.gpu, from_list.gpu));
        for (int i = 0; i < COUNT_OF(to); i++)
            copy_row(both.host, to[i], both.host, from[i]);
        expect_agreement(fixture, both, 0);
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
    Fixture *fixture = *state;
    for (int choice = 0; choice < 32; choice++) {
        const int64_t rows = choice & 8 ? 1 : fixture->rows,
                      columns = choice & 16 ? 1 : fixture->columns;
        const MatrixPair target = framed(fixture, rows, columns, choice & 1);
        const MatrixPair left = matrix(fixture, rows, fixture->depth, choice & 2);
        const MatrixPair right = matrix(fixture, fixture->depth, columns, choice & 4);
        run(fixture->gpu, op_gemm(inside(target.gpu), left.gpu, right.gpu));
        for (int64_t i = 0; i < rows; i++)
            for (int64_t j = 0; j < columns; j++)
                *view_at(inside(target.host), i, j) -=
                    dot(left.host, i, right.host, j, range_from(0, fixture->depth));
        expect_agreement(fixture, target, rounding_bound(fixture->depth));
    }
}

// Both of its triangles are well conditioned, and its diagonal is far from 1.
static MatrixPair triangles(Fixture *fixture, int64_t order, bool by_columns) {
    const MatrixPair pair = matrix(fixture, order, order, by_columns);
    for (int64_t i = 0; i < order; i++) {
        for (int64_t j = 0; j < order; j++)
            *view_at(pair.host, i, j) /= (double)order;
        *view_at(pair.host, i, i) += 2;
    }
    upload(fixture->gpu, pair);
    return pair;
}

static void solves_lower(void **state) {
    Fixture *fixture = *state;
    for (int choice = 0; choice < 8; choice++) {
        const int64_t order = fixture->depth, columns = choice & 4 ? 1 : fixture->columns;
        const MatrixPair target = framed(fixture, order, columns, choice & 1);
        const MatrixPair lower = triangles(fixture, order, choice & 2);
        run(fixture->gpu, op_trsm(inside(target.gpu), lower.gpu));
        const View x = inside(target.host);
        for (int64_t i = 0; i < order; i++)
            for (int64_t j = 0; j < columns; j++)
                *view_at(x, i, j) -= dot(lower.host, i, x, j, (Range){0, i});
        expect_agreement(fixture, target, rounding_bound(order));
    }
}

static void solves_upper(void **state) {
    Fixture *fixture = *state;
    for (int choice = 0; choice < 4; choice++) {
        const int64_t order = fixture->depth;
        const MatrixPair target = framed(fixture, order, 1, choice & 1);
        const MatrixPair upper = triangles(fixture, order, choice & 2);
        run(fixture->gpu, op_trsv(inside(target.gpu), upper.gpu));
        const View x = inside(target.host);
        for (int64_t i = order - 1; i >= 0; i--) {
            *view_at(x, i, 0) -= dot(upper.host, i, x, 0, (Range){i + 1, order});
            *view_at(x, i, 0) /= *view_at(upper.host, i, i);
        }
        expect_agreement(fixture, target, rounding_bound(order));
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
    Fixture *fixture = *state;
    const int64_t rows = fixture->rows, columns = fixture->columns;
    const int64_t elements =
        fixture->gpu->getrf_workspace_bytes(fixture->gpu, rows, columns) / (int64_t)sizeof(double);
    const MatrixPair panel = framed(fixture, rows, columns, true),
                     pivots = matrix(fixture, 1, columns, false);
    const View misaligned =
        view_columns(matrix(fixture, 1, elements + 1, false).gpu, range_from(1, elements));
    run(fixture->gpu, op_getrf(inside(panel.gpu), pivots.gpu, misaligned));
    download(fixture->gpu, pivots);
    const int64_t *pivot_rows = pivots.host.data;
    for (int64_t k = 0; k < columns; k++) {
        assert_in_range(pivot_rows[k], k + 1, rows);
        eliminate(inside(panel.host), k, pivot_rows[k] - 1);
    }
    expect_agreement(fixture, panel, rounding_bound(rows));
}

int main(void) {
    unsetenv("CUDA_VISIBLE_DEVICES");
    setenv("CUDASIM_MEMORY", "4e12", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies),
        cmocka_unit_test(widens_and_copies_narrow_numbers),
        cmocka_unit_test(generates),
        cmocka_unit_test(moves_rows),
        cmocka_unit_test(moves_rows_wider_than_a_block_or_the_grid),
        cmocka_unit_test(moves_rows_within_one_matrix),
        cmocka_unit_test(multiplies),
        cmocka_unit_test(solves_lower),
        cmocka_unit_test(solves_upper),
        cmocka_unit_test(factors),
    };
    const int failures = cmocka_run_group_tests_name("dense", tests, open_dense, close_fixture) +
                         cmocka_run_group_tests_name("sparse", tests, open_sparse, close_fixture);
    return failures != 0;
}
