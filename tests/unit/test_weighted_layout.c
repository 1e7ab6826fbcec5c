// The layout for owners of unequal speed, on random grids, sizes and weights.
#include "solver/layout.h"

#include <math.h>
#include <setjmp.h>
#include <stddef.h>

#include <cmocka.h>

enum { ROUNDS = 1500, MOST_OWNERS = 7 };

typedef struct {
    int64_t n, nb;
    int p, q;
    double row_weights[MOST_OWNERS], column_weights[MOST_OWNERS];
} Case;

static int draw(unsigned *seed, int limit) {
    return rand_r(seed) % limit;
}

// Whole numbers bring ties; the others reach from 1 to 1000.
static Case random_case(unsigned *seed) {
    Case drawn = {.n = draw(seed, 200)};
    drawn.nb = 1 + draw(seed, 16);
    drawn.p = 1 + draw(seed, MOST_OWNERS);
    drawn.q = 1 + draw(seed, MOST_OWNERS);
    const int whole = draw(seed, 3);
    for (int i = 0; i < 2 * MOST_OWNERS; i++)
        (i % 2 ? drawn.row_weights : drawn.column_weights)[i / 2] =
            whole ? 1 + draw(seed, whole == 1 ? 2 : 20) : pow(10, draw(seed, 3000) / 1e3);
    return drawn;
}

static GridPosition position_of(const Case *drawn, int rank) {
    GridPosition position = grid_position(rank, drawn->p, drawn->q, false);
    position.row_weights = drawn->row_weights;
    position.column_weights = drawn->column_weights;
    return position;
}

static Layout layout_of(const Case *drawn, int rank) {
    return layout_create(drawn->n, drawn->nb, position_of(drawn, rank), method_for(FP64));
}

static void check_against(const Axis *axis, const Axis *first) {
    int64_t mine = 0;
    for (int64_t global = 0; global < axis->length; global++) {
        assert_in_range(axis_owner(axis, global), 0, axis->owners - 1);
        assert_int_equal(axis_owner(axis, global), axis_owner(first, global));
        assert_int_equal(axis_local(axis, global), mine);
        if (axis_owner(axis, global) == axis->me)
            assert_int_equal(axis_global(axis, mine++), global);
    }
    assert_int_equal(axis_size(axis), mine);
}

static void every_block_has_one_owner_and_all_ranks_agree(void **state) {
    (void)state;
    unsigned seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        const Case drawn = random_case(&seed);
        Layout first = layout_of(&drawn, 0);
        int64_t elements = 0;
        for (int rank = 0; rank < drawn.p * drawn.q; rank++) {
            Layout layout = layout_of(&drawn, rank);
            check_against(&layout.rows, &first.rows);
            check_against(&layout.columns, &first.columns);
            elements += axis_size(&layout.rows) * axis_size(&layout.columns);
            layout_destroy(&layout);
        }
        assert_int_equal(elements, drawn.n * (drawn.n + 1));
        layout_destroy(&first);
    }
}

static double slowest(const int64_t *loads, const double *weights, int owners) {
    double most = 0;
    for (int owner = 0; owner < owners; owner++)
        most = fmax(most, (double)loads[owner] / weights[owner]);
    return most;
}

static void check_trailing_matrices(const Axis *axis, int64_t n, const double *weights) {
    int64_t loads[MOST_OWNERS] = {0};
    for (int64_t block = divide_up(n, axis->nb) - 1; block >= 0; block--) {
        loads[axis->owner[block]] += smaller(axis->nb, n - block * axis->nb);
        const double dealt = slowest(loads, weights, axis->owners);
        for (int from = 0; from < axis->owners; from++)
            for (int to = 0; to < axis->owners && loads[from] >= axis->nb; to++) {
                loads[from] -= axis->nb;
                loads[to] += axis->nb;
                assert_true(slowest(loads, weights, axis->owners) >= dealt);
                loads[from] += axis->nb;
                loads[to] -= axis->nb;
            }
    }
}

static void moving_a_block_shortens_no_trailing_matrix(void **state) {
    (void)state;
    unsigned seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        const Case drawn = random_case(&seed);
        Layout layout = layout_of(&drawn, 0);
        check_trailing_matrices(&layout.rows, drawn.n, drawn.row_weights);
        check_trailing_matrices(&layout.columns, drawn.n, drawn.column_weights);
        layout_destroy(&layout);
    }
}

static void equal_weights_give_block_cyclic(void **state) {
    (void)state;
    unsigned seed = 3;
    for (int round = 0; round < ROUNDS; round++) {
        Case drawn = random_case(&seed);
        for (int i = 1; i < MOST_OWNERS; i++) {
            drawn.row_weights[i] = drawn.row_weights[0];
            drawn.column_weights[i] = drawn.column_weights[0];
        }
        Layout layout = layout_of(&drawn, 0);
        for (int64_t global = 0; global < drawn.n; global++)
            assert_int_equal(axis_owner(&layout.rows, global), global / layout.nb % drawn.p);
        for (int64_t global = 0; global <= drawn.n; global++)
            assert_int_equal(axis_owner(&layout.columns, global), global / layout.nb % drawn.q);
        layout_destroy(&layout);
    }
}

static void sizes_agree_with_the_tables(void **state) {
    (void)state;
    unsigned seed = 4;
    for (int round = 0; round < ROUNDS; round++) {
        const Case drawn = random_case(&seed);
        for (int rank = 0; rank < drawn.p * drawn.q; rank++) {
            Layout layout = layout_of(&drawn, rank);
            const LocalSize size = layout_size(drawn.n, drawn.nb, position_of(&drawn, rank));
            assert_int_equal(size.rows, axis_size(&layout.rows));
            assert_int_equal(size.columns, axis_local(&layout.columns, drawn.n));
            assert_int_equal(size.has_b, axis_owner(&layout.columns, drawn.n) == layout.columns.me);
            layout_destroy(&layout);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_block_has_one_owner_and_all_ranks_agree),
        cmocka_unit_test(moving_a_block_shortens_no_trailing_matrix),
        cmocka_unit_test(equal_weights_give_block_cyclic),
        cmocka_unit_test(sizes_agree_with_the_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
