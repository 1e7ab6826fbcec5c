// The block-cyclic layout, against its definition.
#include "solver/layout.h"

#include <setjmp.h>
#include <stddef.h>

#include <cmocka.h>

enum { ROUNDS = 2000 };

static int draw(unsigned *seed, int limit) {
    return rand_r(seed) % limit;
}

static Layout random_layout(unsigned *seed) {
    const int p = 1 + draw(seed, 5), q = 1 + draw(seed, 5), n = draw(seed, 90);
    const int nb = 1 + draw(seed, 24);
    return layout_create(n, nb, grid_position(draw(seed, p * q), p, q, false), method_for(FP64));
}

static void check_axis(const Axis *axis) {
    int64_t mine = 0;
    for (int64_t global = 0; global < axis->length; global++) {
        const int64_t owner = global / axis->nb % axis->owners;
        assert_int_equal(axis_owner(axis, global), owner);
        assert_int_equal(axis_local(axis, global), mine);
        if (owner == axis->me)
            assert_int_equal(axis_global(axis, mine++), global);
    }
    assert_int_equal(axis_size(axis), mine);
}

static void blocks_are_dealt_in_turn(void **state) {
    (void)state;
    unsigned seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        Layout layout = random_layout(&seed);
        assert_int_equal(layout.rows.length, layout.n);
        assert_int_equal(layout.columns.length, layout.n + 1);
        check_axis(&layout.rows);
        check_axis(&layout.columns);
        const LocalSize size = layout_size(layout.n, layout.nb,
                                           (GridPosition){.p = layout.rows.owners,
                                                          .q = layout.columns.owners,
                                                          .row = layout.rows.me,
                                                          .column = layout.columns.me});
        assert_int_equal(size.rows, axis_size(&layout.rows));
        assert_int_equal(size.columns + size.has_b, axis_size(&layout.columns));
        layout_destroy(&layout);
    }
}

static void check_steps(const Layout *layout) {
    int64_t first = 0, row = 0, column = 0;
    for (int64_t k = 0; k < layout->steps; k++) {
        const Step step = layout_step(layout, k);
        assert_int_equal(step.first, first);
        assert_in_range(step.width, 1, layout->nb);
        assert_int_equal(step.top.first, row);
        assert_int_equal(step.panel.first, column);
        first += step.width;
        row += step.owner_row == layout->rows.me ? step.width : 0;
        column += step.owner_column == layout->columns.me ? step.width : 0;
        assert_true(step.top.end == row && step.below.first == row);
        assert_true(step.panel.end == column && step.trailing.first == column);
        assert_int_equal(step.below.end, axis_size(&layout->rows));
        assert_int_equal(step.trailing.end, axis_size(&layout->columns));
    }
    assert_int_equal(first, layout->n);
    assert_int_equal(range_size(layout_step(layout, layout->steps).panel), 0);
}

static void steps_tile_the_diagonal_and_leave_b_trailing(void **state) {
    (void)state;
    unsigned seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        Layout layout = random_layout(&seed);
        check_steps(&layout);
        layout_destroy(&layout);
    }
}

static void ranks_fill_the_grid_by_rows_or_by_columns(void **state) {
    (void)state;
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 4; column++) {
            const GridPosition by_rows = grid_position(4 * row + column, 3, 4, false);
            const GridPosition by_columns = grid_position(row + 3 * column, 3, 4, true);
            assert_true(by_rows.row == row && by_rows.column == column);
            assert_true(by_columns.row == row && by_columns.column == column);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_dealt_in_turn),
        cmocka_unit_test(steps_tile_the_diagonal_and_leave_b_trailing),
        cmocka_unit_test(ranks_fill_the_grid_by_rows_or_by_columns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
