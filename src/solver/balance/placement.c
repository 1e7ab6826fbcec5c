// Chooses the grid, and each rank's position in it.
#include "placement.h"

// Rough costs, which only have to rank one grid against another.
static const double WITHIN_HOST_BYTES_PER_SECOND = 40e9, NETWORK_BYTES_PER_SECOND = 15e9;
static const double WITHIN_HOST_LATENCY = 1.5e-6, NETWORK_LATENCY = 5e-6;
// A later candidate must beat an earlier, more usual one by this factor.
static const double CLEAR_GAIN = 1.002;

static Placement placement_create(int p, int q) {
    return (Placement){.p = p,
                       .q = q,
                       .rank_at = new_array((int64_t)p * q, sizeof(int)),
                       .weights = new_array(p + q, sizeof(double))};
}

void placement_destroy(Placement *placement) {
    free(placement->rank_at);
    free(placement->weights);
    *placement = (Placement){0};
}

// Fills the grid with the ranks in this order, or in their own.
static Placement place_in_order(const int *order, int p, int q, bool column_major) {
    Placement placement = placement_create(p, q);
    for (int i = 0; i < p * q; i++) {
        const GridPosition at = grid_position(i, p, q, column_major);
        placement.rank_at[at.row * q + at.column] = order ? order[i] : i;
    }
    return placement;
}

Placement placement_plain(int p, int q, bool column_major) {
    Placement placement = place_in_order(NULL, p, q, column_major);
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
    const PlacementTask *task;
    int ranks;
    RankCapacity *capacities; // with the noise taken out
    int *order;               // fastest first; ranks of one speed by host
    bool interchangeable;     // no order of the ranks is better than HPL's
    Placement best;
    double best_seconds;
} PlacementSearch;

static int faster_first(const void *a, const void *b, void *context) {
    const RankCapacity *capacities = context;
    const int first = *(const int *)a, second = *(const int *)b;
    if (capacities[first].rate != capacities[second].rate)
        return capacities[first].rate > capacities[second].rate ? -1 : 1;
    if (capacities[first].host != capacities[second].host)
        return capacities[first].host - capacities[second].host;
    return first - second;
}

static double rate_at(const PlacementSearch *self, int place) {
    return self->capacities[self->order[place]].rate;
}

// From the fastest rank down, ranks within the noise of their class's median all get that median.
static void sort_into_classes(PlacementSearch *self) {
    const double least = 1 - self->task->noise;
    qsort_r(self->order, self->ranks, sizeof(int), faster_first, self->capacities);
    for (int first = 0, end; first < self->ranks; first = end) {
        for (end = first + 1; end < self->ranks; end++)
            if (rate_at(self, end) < least * rate_at(self, (first + end - 1) / 2))
                break;
        const double median = rate_at(self, (first + end - 1) / 2);
        for (int place = first; place < end; place++)
            self->capacities[self->order[place]].rate = median;
    }
    qsort_r(self->order, self->ranks, sizeof(int), faster_first, self->capacities);
}

// True if the ranks have one speed, and are all on one host or each on its own.
static bool are_interchangeable(const PlacementSearch *self) {
    int hosts = 1;
    for (int place = 1; place < self->ranks; place++)
        hosts += self->capacities[self->order[place]].host !=
                 self->capacities[self->order[place - 1]].host;
    return rate_at(self, 0) == rate_at(self, self->ranks - 1) &&
           (hosts == 1 || hosts == self->ranks);
}

static double heaviest(const double *weights, int count) {
    double most = 0;
    for (int i = 0; i < count; i++)
        most = fmax(most, weights[i]);
    return most;
}

static bool leaves_a_host(const PlacementSearch *self, const Placement *placement,
                          bool down_columns) {
    const int step = down_columns ? placement->q : 1;
    for (int index = step; index < placement->p * placement->q; index++)
        if ((down_columns || index % placement->q > 0) &&
            self->capacities[placement->rank_at[index]].host !=
                self->capacities[placement->rank_at[index - step]].host)
            return true;
    return false;
}

static double predicted_seconds(const PlacementSearch *self, const Placement *placement) {
    const int p = placement->p, q = placement->q;
    const double n = (double)self->task->n, triangle_bytes = 4 * n * n;
    // Each further process row or column adds about NB / (2 N) to the time, in imbalance and in
    // waiting for panels. So a rank that adds less than that to the rate is left out.
    const double graininess = 0.5 * (p + q - 2) * (double)self->task->nb / n;
    double seconds = 2.0 / 3.0 * n * n * n / placement->rate * (1 + graininess);
    if (q > 1) // L, along each process row
        seconds += triangle_bytes * heaviest(placement->weights, p) /
                   (leaves_a_host(self, placement, false) ? NETWORK_BYTES_PER_SECOND
                                                          : WITHIN_HOST_BYTES_PER_SECOND);
    if (p > 1) { // U and the rows that it displaces, and the pivots, down each process column
        const bool far = leaves_a_host(self, placement, true);
        seconds += 2 * triangle_bytes * heaviest(placement->weights + p, q) /
                       (far ? NETWORK_BYTES_PER_SECOND : WITHIN_HOST_BYTES_PER_SECOND) +
                   n * log2(p) * (far ? NETWORK_LATENCY : WITHIN_HOST_LATENCY);
    }
    return seconds;
}

static void consider(PlacementSearch *self, const int *order, int p, int q, bool column_major) {
    Placement placement = place_in_order(order, p, q, column_major);
    choose_weights(&placement, self->capacities);
    // In a given grid, only a better balance is a reason to move ranks.
    const double seconds = self->task->p ? 1 / placement.rate : predicted_seconds(self, &placement);
    if (!self->best.rank_at || seconds * CLEAR_GAIN < self->best_seconds) {
        placement_destroy(&self->best);
        self->best = placement;
        self->best_seconds = seconds;
    } else {
        placement_destroy(&placement);
    }
}

// A process column's ranks wait for each other at every pivot, so they should be of like speed.
static void consider_grid(PlacementSearch *self, int p, int q) {
    const bool by_columns = !self->interchangeable || self->task->column_major;
    consider(self, self->order, p, q, by_columns);
    if (p > 1 && q > 1)
        consider(self, self->order, p, q, !by_columns);
}

// Grids of the fastest `count` ranks, or of as many as make a rectangle.
static void consider_grids_of(PlacementSearch *self, int count) {
    const double side = sqrt(count);
    for (int p = (int)larger((int64_t)(side / 4), 1); p <= count && p <= 1.5 * side; p++)
        consider_grid(self, p, count / p);
}

// Tries all ranks, then leaves out the slowest classes in turn, up to an eighth of the total rate.
static void search_grids(PlacementSearch *self) {
    double total = 0, left_out = 0;
    for (int place = 0; place < self->ranks; place++)
        total += rate_at(self, place);
    for (int count = self->ranks; count > 0 && left_out <= total / 8; count--) {
        const double slowest = rate_at(self, count - 1);
        if (slowest > 0 && (count == self->ranks || slowest != rate_at(self, count)))
            consider_grids_of(self, count);
        left_out += slowest;
    }
}

Placement placement_choose(const PlacementTask *task) {
    PlacementSearch self = {.task = task, .ranks = task->p ? task->p * task->q : task->ranks};
    self.capacities = new_array(self.ranks, sizeof(RankCapacity));
    self.order = new_array(self.ranks, sizeof(int));
    for (int rank = 0; rank < self.ranks; rank++) {
        self.capacities[rank] = task->capacities[rank];
        self.order[rank] = rank;
    }
    sort_into_classes(&self);
    self.interchangeable = are_interchangeable(&self);
    if (task->p) {
        consider(&self, NULL, task->p, task->q, task->column_major);
        consider_grid(&self, task->p, task->q);
    } else {
        search_grids(&self);
    }
    free(self.capacities);
    free(self.order);
    return self.best;
}
