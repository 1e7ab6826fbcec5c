// Checks that one solve with the factors leaves no more residual than their precision explains. The
// limits are derived in docs/internals/mixed-precision.md.
#include "system.h"

// Per entry. A simple BLAS rounds once for each product, but is too slow for an N beyond this.
static const double MOST_ROUNDINGS = 65536;

// Rounding errors are independent, so their squares add.
static double probe_limit(int probe, Format precision, int64_t order) {
    const double n = (double)order, diagonal = mixed_diagonal(order);
    const double columns = probe == PROBE_SPARSE ? n / 2 : n;
    // Each entry is updated by n / 3 products on average, of two rounded operands each.
    const double product = TYPICAL_ENTRY * TYPICAL_ENTRY / diagonal;
    const double of_operands =
        unit_roundoff(precision) * product * sqrt(2 * n / 3 * columns) / diagonal;
    // FP32 rounds the factors and both solves, in proportion to the row's own size.
    const double row = probe == PROBE_SPARSE ? TYPICAL_ENTRY * sqrt(columns) / diagonal : 1;
    const double of_sums = unit_roundoff(FP32) * row * sqrt(2 * fmin(n, MOST_ROUNDINGS) + 16);
    // A small matrix has fewer errors to average over, so it needs a wider margin.
    const double margin = 2.5 + 50 / n;
    return margin * TYPICAL_ROUNDING * hypot(of_operands, of_sums);
}

// Where the right-hand side is zero, x is small. So in those rows the rounding of the large
// diagonal entry cannot hide an error in the other entries.
static double probe_sparsely(const System *system) {
    double *rhs = system_vectors(system, 3), *x = rhs + system->count, *r = x + system->count;
    for (int64_t i = 0; i < system->count; i++)
        rhs[i] = system->entries[i].index % 2 ? 0 : system->b[i];
    system_precondition(system, rhs, x);
    system_residual(system, rhs, x, r);
    for (int64_t i = 0; i < system->count; i++)
        r[i] = system->entries[i].index % 2 ? r[i] : 0;
    const double share = system_length(system, r) / system_length(system, rhs);
    free(rhs);
    return share;
}

bool check_factors(const Problem *problem, const Grid *grid, Refinement *refinement, Error *why) {
    const Format precision = problem->storage->precision;
    if (problem->layout->n == 0)
        return true;
    System system = system_open(problem, grid);
    refinement->probes[PROBE_SPARSE].found = probe_sparsely(&system);
    system_close(&system);

    bool sound = true;
    for (int i = 0; i < PROBE_COUNT; i++) {
        Probe *probe = &refinement->probes[i];
        probe->limit = probe_limit(i, precision, problem->layout->n);
        if (!(probe->found <= probe->limit))
            sound = fail(why,
                         "the factors are wrong: a solve with them leaves %.2e of its right-hand "
                         "side, and an LU in %s leaves at most %.2e",
                         probe->found, format_name(precision), probe->limit);
    }
    return sound;
}
