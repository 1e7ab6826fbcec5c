// Predicts a run from the loss chain of another: each part of its time grows with its own power
// of N.
#include "explain.h"

#include <math.h>

// Work on a panel or a block row is N² in all. A GPU hides it, but for a latency in each step.
static int power_of_n(const Forecast *basis, Loss loss) {
    if (loss == LOSS_DEVICE_IMBALANCE || loss == LOSS_SAFE_POINTS)
        return 3;
    const bool latency = loss == LOSS_PANEL || loss == LOSS_LAST_STEPS || loss == LOSS_SCHEDULING;
    return latency && basis->mostly_on_gpus ? 1 : 2;
}

// More ranks share the update in both dimensions, a panel or block row in one, and latency in none.
static double growth(const Forecast *basis, int64_t n, int ranks, int power) {
    return pow((double)n / (double)basis->n, power) *
           pow((double)basis->ranks / ranks, (power - 1) / 2.0);
}

double forecast_seconds(const Forecast *basis, int64_t n, int ranks) {
    const LossChain *chain = &basis->chain;
    double before = chain->score_share, after = before * growth(basis, n, ranks, 3);
    for (Loss loss = LOSS_DEVICE_IMBALANCE; loss < LOSS_COUNT; loss++) {
        before += chain->shares[loss];
        after += chain->shares[loss] * growth(basis, n, ranks, power_of_n(basis, loss));
    }
    return basis->seconds * (before > 0 ? after / before : growth(basis, n, ranks, 3));
}

int64_t forecast_order(const Forecast *basis, double seconds, int ranks) {
    int64_t low = 1, high = MAX_ORDER;
    while (low < high) {
        const int64_t middle = (low + high + 1) / 2;
        if (forecast_seconds(basis, middle, ranks) <= seconds)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

Forecast forecast_from(const TestResult *result) {
    return (Forecast){.n = result->test.n,
                      .ranks = result->test.p * result->test.q,
                      .seconds = result->seconds,
                      .mostly_on_gpus = gpu_share(result) > 0.5,
                      .chain = result->losses};
}
