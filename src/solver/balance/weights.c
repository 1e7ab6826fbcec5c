// In a time T, rank (i, j) can take a share of limit(i, j) = min(rate T, room). Weights with
// row(i) column(j) <= limit(i, j) cover (sum of rows)(sum of columns) of the matrix; T must make
// that 1.
#include "placement.h"

static const double ALL = 1 - 1e-9;

typedef struct {
    const Placement *placement;
    const RankCapacity *capacities;
    double time;
    double *limits;    // at that time, by rows
    double *candidate; // p + q weights
} WeightSearch;

// fmin, in a form that compilers keep inline.
static double lesser(double a, double b) {
    return a < b ? a : b;
}

static void set_limits(const WeightSearch *self) {
    for (int at = 0; at < self->placement->p * self->placement->q; at++) {
        const RankCapacity *capacity = &self->capacities[self->placement->rank_at[at]];
        self->limits[at] = lesser(capacity->rate * self->time, capacity->room);
    }
}

static double sum_of(const double *values, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

// The largest weights for the columns that those of the rows allow, and then the other way round.
static void raise_weights(const WeightSearch *self) {
    const int p = self->placement->p, q = self->placement->q;
    double *restrict rows = self->candidate, *restrict columns = self->candidate + p;
    for (int column = 0; column < q; column++)
        columns[column] = INFINITY;
    for (int row = 0; row < p; row++)
        for (int column = 0; rows[row] > 0 && column < q; column++)
            columns[column] = lesser(self->limits[row * q + column] / rows[row], columns[column]);
    for (int row = 0; row < p; row++)
        rows[row] = INFINITY;
    for (int column = 0; column < q; column++)
        for (int row = 0; columns[column] > 0 && row < p; row++)
            rows[row] = lesser(self->limits[row * q + column] / columns[column], rows[row]);
}

// Returns the share of the matrix that the best weights cover. Raising both sets in turn finds only
// a local optimum, so it tries four sets of row weights to start from: equal ones, and the limits
// in the first, the middle and the last column.
static double cover(const WeightSearch *self, double *weights) {
    const int p = self->placement->p, q = self->placement->q;
    const int models[] = {-1, 0, q / 2, q - 1};
    double best = -1;
    set_limits(self);
    for (int start = 0; start < (p > 1 ? COUNT_OF(models) : 1); start++) {
        for (int row = 0; row < p; row++)
            self->candidate[row] = models[start] < 0 ? 1 : self->limits[row * q + models[start]];
        raise_weights(self);
        const double covered = sum_of(self->candidate, p) * sum_of(self->candidate + p, q);
        if (isfinite(covered) && covered > best * (1 + 1e-9)) {
            best = covered;
            memcpy(weights, self->candidate, (size_t)(p + q) * sizeof *weights);
        }
    }
    return fmax(best, 0);
}

// Scales the weights to sum to 1, and returns whether they are unequal.
static bool normalise(double *weights, int count) {
    const double sum = sum_of(weights, count);
    bool differ = false;
    for (int i = 0; i < count; i++) {
        weights[i] = sum > 0 ? weights[i] / sum : 1.0 / count;
        differ |= fabs(weights[i] * count - 1) > 1e-9;
    }
    return differ;
}

// Lengthens the time until the other ranks make up for those that lack memory.
static double make_room(WeightSearch *self, double *weights) {
    enum { DOUBLINGS = 20, HALVINGS = 10 };
    double too_short = self->time;
    double covered = 0;
    WeightSearch longest = *self;
    longest.time = ldexp(self->time, DOUBLINGS);
    if (cover(&longest, weights) < 1)
        self->time = longest.time;
    while (covered < 1 && self->time < longest.time) {
        too_short = self->time;
        self->time *= 2;
        covered = cover(self, weights);
    }
    double enough = self->time;
    for (int i = 0; i < HALVINGS && covered >= 1; i++) {
        self->time = (too_short + enough) / 2;
        *(cover(self, weights) >= 1 ? &enough : &too_short) = self->time;
    }
    self->time = enough;
    return cover(self, weights);
}

void choose_weights(Placement *placement, const RankCapacity *capacities) {
    const int p = placement->p, q = placement->q;
    double *weights = placement->weights;
    // At so small a T no rank's memory limits it, so the share covered is proportional to T.
    WeightSearch self = {placement, capacities, 1e-30, new_array((int64_t)p * q, sizeof(double)),
                         new_array(p + q, sizeof(double))};
    double covered = cover(&self, weights);
    if (covered > 0) {
        self.time /= covered;
        covered = cover(&self, weights);
    }
    if (covered < ALL)
        covered = make_room(&self, weights);
    placement->overfull = covered < ALL;
    placement->rate = fmin(covered, 1) / self.time;
    placement->weighted = normalise(weights, p);
    placement->weighted |= normalise(weights + p, q);
    free(self.limits);
    free(self.candidate);
}
