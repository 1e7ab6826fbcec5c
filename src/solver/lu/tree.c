// The process columns are put in the order in which they will next own a panel. The owner sends to
// the first, which is about to factor and so forwards nothing, and then to the second. From there
// each column has a run of later ones to serve. It hands a short run to the next column, as a ring
// does, and halves a long one. So column j gets the panel within j hops, and all get it within
// about log2 Q. Each run is contiguous, so most hops stay within a node.
#include "tree.h"

// A column that owns no block among so many rounds of Q is in no hurry.
enum { ROUNDS_SEARCHED = 8 };

// The caller frees the list, in which the owner comes first.
static int *order_of_need(const Axis *columns, const Step *step) {
    const int q = columns->owners;
    const int64_t block = step->first / columns->nb;
    const int64_t end =
        smaller(divide_up(columns->length, columns->nb), block + (int64_t)ROUNDS_SEARCHED * q);
    int *order = new_array(q, sizeof *order), count = 0;
    bool *listed = new_array(q, sizeof *listed);
    for (int64_t i = block; count < q; i++) {
        const int column = i < end ? columns->owner[i] : (int)(i % q);
        if (!listed[column])
            order[count++] = column;
        listed[column] = true;
    }
    free(listed);
    return order;
}

// Where the second half starts of the run that column `run.first` serves, or `run.end` if it is not
// halved. A hop delays the panel by one chunk's time, and a second copy by that of all its chunks.
static int64_t second_half(Range run, int64_t chunks) {
    const int64_t served = range_size(run) - 1;
    return served > larger(chunks / 2, 2) ? run.first + 1 + served / 2 : run.end;
}

static void add_target(TreeNode *node, const int *order, int64_t place, int64_t end) {
    if (place < end)
        node->targets[node->target_count++] = order[place];
}

TreeNode broadcast_tree(const Axis *columns, const Step *step, int64_t chunks) {
    int *order = order_of_need(columns, step), place = 0;
    while (order[place] != columns->me)
        place++;
    TreeNode node = {.source = order[0]};
    if (place == 0) {
        add_target(&node, order, 1, columns->owners);
        add_target(&node, order, 2, columns->owners);
    } else if (place >= 2) {
        Range run = {2, columns->owners};
        while (run.first != place) {
            const int64_t half = second_half(run, chunks);
            node.source = order[run.first];
            run = place < half ? (Range){run.first + 1, half} : (Range){half, run.end};
        }
        add_target(&node, order, place + 1, second_half(run, chunks));
        add_target(&node, order, second_half(run, chunks), run.end);
    }
    free(order);
    return node;
}
