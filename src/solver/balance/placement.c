// Chooses the grid, and each rank's position in it, by their predicted time.
#include "placement.h"

// A prediction is rough. So a departure from what the user would expect must gain this factor:
static const double SWAP_GAIN = 1.002;   // swapping some ranks
static const double SORT_GAIN = 1.004;   // sorting them all by speed,
static const double REORDER_GAIN = 1.02; // or doing so in a grid that was given
static const double OBLONG_GAIN = 1.002; // each doubling of Q / P, or of P / Q
static const double IDLE_GAIN = 1.01;    // leaving out a rank that is as fast as one in the grid
static const double ANY_GAIN = 1 + 1e-6; // and any change, so that rounding decides nothing
// The ranks that are left out have at most this share of the summed rates.
static const double MOST_LEFT_OUT = 1.0 / 8;
// So many shapes get a full prediction.
enum { SHORTLIST = 20 };

static Placement placement_create(int p, int q, const int *order, int band_width) {
    Placement placement = {.p = p,
                           .q = q,
                           .rank_at = new_array((int64_t)p * q, sizeof(int)),
                           .weights = new_array(p + q, sizeof(double))};
    fill_in_bands(&placement, order, band_width);
    return placement;
}

void placement_destroy(Placement *placement) {
    free(placement->rank_at);
    free(placement->weights);
    *placement = (Placement){0};
}

Placement placement_plain(int p, int q, bool column_major) {
    Placement placement = placement_create(p, q, NULL, column_major ? 1 : q);
    for (int i = 0; i < p + q; i++)
        placement.weights[i] = 1.0 / (i < p ? p : q);
    return placement;
}

bool placement_find(const Placement *placement, int rank, GridPosition *position) {
    const int p = placement->p, q = placement->q;
    int index = 0;
    while (index < p * q && placement->rank_at[index] != rank)
        index++;
    *position = grid_position(index, p, q, false);
    if (placement->weighted) {
        position->row_weights = placement->weights;
        position->column_weights = placement->weights + p;
    }
    return index < p * q;
}

typedef struct {
    PlacementTask task;
    int ranks;      // that may get a position
    int *by_speed;  // a grid takes the first of these
    int node_ranks; // how many of one speed a typical node has
    Placement best;
    double best_seconds;
} PlacementSearch;

typedef struct {
    int p, q;
    double seconds; // of the update alone, times the gain that it must bring
} Shape;

static const RankCapacity *capacity_at(const PlacementSearch *self, int place) {
    return &self->task.capacities[self->by_speed[place]];
}

static double rate_at(const PlacementSearch *self, int place) {
    return capacity_at(self, place)->rate;
}

static int ranks_like(const PlacementSearch *self, int place) {
    int count = 0;
    for (int other = 0; other < self->ranks; other++)
        count += capacity_at(self, other)->host == capacity_at(self, place)->host &&
                 rate_at(self, other) == rate_at(self, place);
    return count;
}

// An oblong grid sends more bytes in all, and the prediction knows no switch that they might fill.
static double shape_gain(const PlacementSearch *self, int p, int q) {
    const int used = p * q;
    const bool idles = used < self->ranks && rate_at(self, used) == rate_at(self, used - 1);
    return (idles ? IDLE_GAIN : 1) * pow(OBLONG_GAIN, fabs(log2(p) - log2(q)));
}

// Takes over the placement.
static void consider(PlacementSearch *self, Placement placement, double gain) {
    choose_weights(&placement, self->task.capacities);
    const double seconds = gain * shape_gain(self, placement.p, placement.q) *
                           predicted_seconds(&self->task, &placement);
    if (!self->best.rank_at || seconds * ANY_GAIN < self->best_seconds) {
        placement_destroy(&self->best);
        self->best = placement;
        self->best_seconds = seconds;
    } else {
        placement_destroy(&placement);
    }
}

// The fastest `used` ranks, in their own order. The caller frees the list.
static int *given_order(const PlacementSearch *self, int used) {
    int *order = new_array(self->ranks, sizeof *order);
    bool *is_used = new_array(self->ranks, sizeof *is_used);
    for (int place = 0; place < used; place++)
        is_used[self->by_speed[place]] = true;
    for (int rank = 0, count = 0; rank < self->ranks; rank++)
        if (is_used[rank])
            order[count++] = rank;
    free(is_used);
    return order;
}

// The ranks in HPL's order, and then with those swapped that slow their process column or row.
static void consider_given_order(PlacementSearch *self, int p, int q) {
    const int width = self->task.column_major ? 1 : q;
    int *order = given_order(self, p * q);
    consider(self, placement_create(p, q, order, width), 1);
    for (int in_rows = 0; in_rows <= 1; in_rows++) {
        Placement placement = placement_create(p, q, order, width);
        if (gather_by_speed(&placement, self->task.capacities, self->by_speed, !in_rows) > 0)
            consider(self, placement, SWAP_GAIN);
        else
            placement_destroy(&placement);
    }
    free(order);
}

// Sorted ranks go down the columns, along the rows, or in bands that give each node a rectangle.
static void consider_grid(PlacementSearch *self, int p, int q) {
    const bool given = self->task.p > 0, equal = rate_at(self, 0) == rate_at(self, p * q - 1);
    consider_given_order(self, p, q);
    for (int width = 1; width <= q && !(given && equal); width++)
        if (width == 1 || width == q || (!given && self->node_ranks % width == 0))
            consider(self, placement_create(p, q, self->by_speed, width),
                     given   ? REORDER_GAIN
                     : equal ? 1
                             : SORT_GAIN);
}

// The rate of sorted ranks in so many lines of this length, each as fast as its last.
static double rate_in_lines(const PlacementSearch *self, int lines, int length) {
    double rate = 0;
    for (int line = 1; line <= lines; line++)
        rate += length * rate_at(self, line * length - 1);
    return rate;
}

// Keeps the list sorted.
static void add_to_shortlist(Shape *shortlist, Shape shape) {
    for (Shape *listed = shortlist; listed < shortlist + SHORTLIST; listed++)
        if (listed->p == 0 || shape.seconds < listed->seconds) {
            memmove(listed + 1, listed, (shortlist + SHORTLIST - listed - 1) * sizeof shape);
            *listed = shape;
            return;
        }
}

// The fewest ranks that have enough of the rate, and room for the matrix.
static int fewest_ranks(const PlacementSearch *self) {
    double rate = 0, room = 0, left_out = 0;
    for (int place = 0; place < self->ranks; place++) {
        rate += rate_at(self, place);
        room += fmin(capacity_at(self, place)->room, 1);
    }
    int count = self->ranks;
    for (; count > 1; count--) {
        left_out += rate_at(self, count - 1);
        room -= fmin(capacity_at(self, count - 1)->room, 1);
        if (left_out > MOST_LEFT_OUT * rate || room < 1 - 1e-9)
            break;
    }
    return count;
}

// The shapes with the shortest update. Of two that tie, the wider comes first.
static void list_shapes(const PlacementSearch *self, Shape *shortlist) {
    const int fewest = fewest_ranks(self);
    for (int p = 1; p <= self->ranks; p++) {
        double in_columns = 0;
        for (int q = 1; p * q <= self->ranks; q++) {
            in_columns += p * rate_at(self, p * q - 1);
            if (p * q < fewest)
                continue;
            const double rate = fmax(in_columns, rate_in_lines(self, p, q));
            const double seconds = update_seconds(&self->task, p, q, rate);
            add_to_shortlist(shortlist, (Shape){p, q, shape_gain(self, p, q) * seconds});
        }
    }
}

static void search_grids(PlacementSearch *self) {
    Shape shortlist[SHORTLIST] = {0};
    list_shapes(self, shortlist);
    for (const Shape *shape = shortlist; shape < shortlist + SHORTLIST && shape->p > 0; shape++)
        consider_grid(self, shape->p, shape->q);
}

Placement placement_choose(const PlacementTask *task) {
    PlacementSearch self = {.task = *task, .ranks = task->p ? task->p * task->q : task->ranks};
    self.task.n = larger(task->n, 1);
    self.by_speed = ranks_by_speed(task->capacities, self.ranks);
    self.node_ranks = ranks_like(&self, self.ranks / 2);
    if (task->p) {
        // The user may have ordered the ranks for a network of which hetlin knows nothing.
        self.task.interconnect = (Interconnect){0};
        consider_grid(&self, task->p, task->q);
    } else {
        search_grids(&self);
    }
    free(self.by_speed);
    return self.best;
}
