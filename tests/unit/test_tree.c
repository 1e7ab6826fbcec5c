// The panel's way along a process row, for random numbers of columns, weights and chunks.
#include "solver/lu/tree.h"

#include <setjmp.h>
#include <stddef.h>

#include <cmocka.h>

enum { MOST_COLUMNS = 130, BLOCKS = 2000, ROUNDS = 300 };

typedef struct {
    Layout layout;
    Step step;
    int hops[MOST_COLUMNS], copies_sent[MOST_COLUMNS]; // hops is -1 until the panel is there
} Broadcast;

static TreeNode node_of(const Broadcast *broadcast, int column, int64_t chunks) {
    Axis columns = broadcast->layout.columns;
    columns.me = column;
    return broadcast_tree(&columns, &broadcast->step, chunks);
}

// Each column works out its own part, so those of a sender and its receiver must agree.
static void pass_on(Broadcast *broadcast, int column, int64_t chunks) {
    const TreeNode node = node_of(broadcast, column, chunks);
    broadcast->copies_sent[column] = node.target_count;
    for (const int *target = node.targets; target < node.targets + node.target_count; target++) {
        assert_int_equal(broadcast->hops[*target], -1);
        assert_int_equal(node_of(broadcast, *target, chunks).source, column);
        broadcast->hops[*target] = broadcast->hops[column] + 1;
        pass_on(broadcast, *target, chunks);
    }
}

static Broadcast broadcast_at(int q, const double *weights, int64_t index, int64_t chunks) {
    GridPosition position = grid_position(0, 1, q, false);
    position.column_weights = weights;
    Broadcast broadcast = {.layout = layout_create(BLOCKS, 1, position, method_for(FP64))};
    broadcast.step = layout_step(&broadcast.layout, index);
    for (int column = 0; column < q; column++)
        broadcast.hops[column] = column == broadcast.step.owner_column ? 0 : -1;
    pass_on(&broadcast, broadcast.step.owner_column, chunks);
    return broadcast;
}

static void all_get_it_once_and_the_next_owners_first(void **state) {
    (void)state;
    unsigned seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        const int q = 1 + rand_r(&seed) % (round % 2 ? 9 : MOST_COLUMNS);
        const int64_t index = rand_r(&seed) % BLOCKS, chunks = 1 + rand_r(&seed) % 16;
        double weights[MOST_COLUMNS];
        for (int column = 0; column < q; column++)
            weights[column] = 1 + rand_r(&seed) % (1 + round % 7);
        Broadcast broadcast = broadcast_at(q, weights, index, chunks);
        for (int column = 0; column < q; column++)
            assert_in_range(broadcast.hops[column], 0, (int64_t)log2(q) + 2 + chunks / 2);
        for (int64_t later = 1; index + later < BLOCKS; later++) {
            const int owner = axis_owner(&broadcast.layout.columns, index + later);
            assert_true(broadcast.hops[owner] <= larger(later - 1, 1));
        }
        layout_destroy(&broadcast.layout);
    }
}

static void one_slightly_slow_column_delays_no_owner(void **state) {
    (void)state;
    enum { Q = 100 };
    double weights[Q];
    for (int column = 0; column < Q; column++)
        weights[column] = column == 37 ? 0.999 : 1;
    for (int64_t index = 0; index < BLOCKS - 1; index += 97) {
        Broadcast broadcast = broadcast_at(Q, weights, index, 16);
        const int next = axis_owner(&broadcast.layout.columns, index + 1);
        assert_int_equal(broadcast.hops[next], 1);
        assert_int_equal(broadcast.copies_sent[next], 0);
        layout_destroy(&broadcast.layout);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_get_it_once_and_the_next_owners_first),
        cmocka_unit_test(one_slightly_slow_column_delays_no_owner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
