// The order of the rounds: some passes, the links, the rest of --repeat, and more passes if some
// node is a suspect. All nodes run those too, since a rack's power or cooling may be what slows it.
#include "survey.h"

enum { PASSES_BEFORE_LINKS = 5 };
// A node gets a smaller N than the rest if theirs would take it this many times as long.
static const double LONGEST_PASS = 3;

// In proportion to a node's rate, or NaN. Before any pass it follows from the N that it proposed.
static double speed_of(const Survey *self, const NodeTally *node) {
    const double n = (double)node->proposed_n;
    if (self->round.passes > 1)
        return series_estimate(&node->rates).gflops;
    return n > 0 ? n * n * n : NAN;
}

static double median_speed(const Survey *self) {
    double *speeds = new_array(self->node_count, sizeof *speeds);
    for (int i = 0; i < self->node_count; i++)
        speeds[i] = speed_of(self, &self->nodes[i]);
    const double median = upper_median(speeds, self->node_count);
    free(speeds);
    return median;
}

// The smallest of the usual proposals, so that it fits all those nodes where memory is the limit.
static int64_t choose_order(const Survey *self) {
    if (self->baseline.exists || self->test.sizing.kind == SIZE_GIVEN)
        return self->baseline.exists ? self->baseline.n : self->test.n;
    const double least_usual = 0.9 * cbrt(median_speed(self));
    int64_t n = 0;
    for (const NodeTally *node = self->nodes; node < self->nodes + self->node_count; node++)
        if ((double)node->proposed_n >= least_usual && (n == 0 || node->proposed_n < n))
            n = node->proposed_n;
    return n;
}

// A node that has lost its GPUs may be fifty times slower, and every round would wait for it.
static void assign_orders(Survey *self) {
    const int64_t n = self->round.n;
    const double median = self->test.sizing.kind == SIZE_SECONDS ? median_speed(self) : NAN;
    for (NodeTally *node = self->nodes; node < self->nodes + self->node_count; node++) {
        const double scale = fmin(cbrt(LONGEST_PASS * speed_of(self, node) / median), 1);
        node->next_n = larger((int64_t)(scale * (double)n), smaller(n, 100));
    }
}

// A node whose first pass could not start will not do better in a second.
static bool some_node_can_solve(const Survey *self) {
    for (const NodeTally *node = self->nodes; node < self->nodes + self->node_count; node++)
        if (node->is_open && !is_hung(node) && (node->answers > 0 || !*node->refusal.text))
            return self->round.n > 0;
    return false;
}

static bool has_suspect(const Survey *self) {
    Arena arena = {0};
    bool found;
    survey_judge(self, &arena, &found);
    arena_free(&arena);
    return found;
}

static bool begin_link_round(Survey *self) {
    while (self->round.link_rounds < LINK_ROUNDS)
        if (pair_nodes(self, self->round.link_rounds++))
            return true;
    return false;
}

static TaskKind next_task(Survey *self, double seconds) {
    Round *round = &self->round;
    const Repeat repeat = self->repeat;
    const bool repeats = round->passes == 0 || (repeat.seconds > 0 ? seconds < repeat.seconds
                                                                   : round->passes < repeat.count);
    if (self->is_asked_to_stop || !some_node_can_solve(self))
        return TASK_END;
    const bool links_are_due = !repeats || round->passes >= PASSES_BEFORE_LINKS;
    // A node may have stopped while it waited for slower ones, and a first message to it may block.
    if (links_are_due && round->link_rounds == 0 && round->kind != TASK_REPORT)
        return TASK_REPORT;
    if (links_are_due && begin_link_round(self))
        return TASK_MEASURE_LINK;
    // The new passes outnumber the old, so a disturbance that has ended does not decide the median.
    if (!repeats && round->retest_end == 0 && round->passes < WINDOW && has_suspect(self))
        round->retest_end = smaller(2 * round->passes + 1, WINDOW);
    return repeats || round->passes < round->retest_end ? TASK_SOLVE : TASK_END;
}

void survey_advance(Survey *self, double seconds) {
    Round *round = &self->round;
    if (round->passes == 0)
        round->n = choose_order(self);
    round->kind = next_task(self, seconds);
    round->number++;
    round->passes += round->kind == TASK_SOLVE;
    if (round->kind == TASK_SOLVE)
        assign_orders(self);
}

NodeTask survey_task(const Survey *self, int node) {
    const NodeTally *mine = &self->nodes[node];
    NodeTask task = {self->round, mine->next_n, .partner = NO_NODE};
    if (self->round.kind != TASK_MEASURE_LINK || mine->partner == NO_NODE)
        return task;
    const NodeTally *other = &self->nodes[mine->partner];
    task.partner = mine->partner;
    task.turns = (int)smaller(smaller(mine->rank_count, other->rank_count), MOST_TURNS);
    for (int turn = 0; turn < task.turns; turn++) {
        task.own_places[turn] = turn * mine->rank_count / task.turns;
        task.partner_ranks[turn] = other->ranks[turn * other->rank_count / task.turns];
    }
    return task;
}

bool survey_has_retested(const Survey *self) {
    const Round *round = &self->round;
    return round->passes >= (round->retest_end > 0 ? round->retest_end : WINDOW);
}
