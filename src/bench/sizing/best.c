// -n best. A larger N dilutes the overheads, until ranks run out of the memory that they are fast
// in.
#include "sizing.h"

#include <math.h>

enum { CANDIDATES = 200, HALVINGS = 50 };
// score = rate / (1 + OVERHEAD_BLOCKS × NB × √ranks / N), as measured on CPUs and modelled on GPUs.
static const double OVERHEAD_BLOCKS = 4;
// The panels need the link too, and the host must solve for U under its own columns. In the model,
// the score falls beyond this share.
static const double LINK_SHARE = 1.0 / 8;

// The host may store the CPU's share of the columns, and as many more as the GPU can borrow unseen:
// the link's rate over its own.
static double fast_bytes(const Means *rank, const TestCase *test, double gpu_buffers) {
    const double cpu = rank->rates.multiply[HOST], gpu = rank->rates.multiply[GPU];
    const double on_host =
        gpu > 0 ? cpu / (cpu + gpu) +
                      LINK_SHARE * borrowing_rate(rank->rates.link, test->nb, test->precision) / gpu
                : 1;
    const double all = total_bytes(rank);
    const double on_gpu = fmax(rank->gpu_bytes - gpu_buffers, rank->gpu_bytes / 2);
    return on_host < 1 ? fmin(on_gpu / (1 - on_host), all) : all;
}

// What the ranks hold, if each takes `depth` bytes for every flop/s as far as its fast memory goes.
static double bytes_held(const Sketch *sketch, int count, const TestCase *test, double gpu_buffers,
                         double depth) {
    double bytes = 0;
    for (const Means *rank = sketch->ranks; rank < sketch->ranks + count; rank++)
        bytes += fmin(fast_bytes(rank, test, gpu_buffers),
                      depth * (rank->rates.multiply[HOST] + rank->rates.multiply[GPU]));
    return bytes;
}

// Their rate on a matrix of so many bytes, or 0 if they cannot hold it.
static double known(const Sketch *sketch, int count, const TestCase *test, double bytes) {
    const double gpu_buffers = sketch_gpu_buffers(sketch, test);
    double low = 1e-12, high = 1e6;
    if (bytes_held(sketch, count, test, gpu_buffers, high) < bytes)
        return 0;
    for (int i = 0; i < HALVINGS; i++) {
        const double middle = sqrt(low * high);
        *(bytes_held(sketch, count, test, gpu_buffers, middle) < bytes ? &low : &high) = middle;
    }
    return bytes / high;
}

int64_t best_order(const Sketch *sketch, TestCase test) {
    const int ranks = test_ranks(&test, sketch->count);
    const int count = (int)smaller(sketch->count, ranks);
    const Capacity capacity = sketch_capacity(sketch, ranks);
    TestCase largest = test;
    choose_defaults(&capacity, &largest);
    int64_t best = test.n / CANDIDATES;
    double best_score = 0;
    for (int i = 1; i <= CANDIDATES; i++) {
        TestCase candidate = test;
        candidate.n = larger(test.n * i / CANDIDATES, 1);
        choose_defaults(&capacity, &candidate);
        const double n = (double)candidate.n;
        const double score =
            known(sketch, count, &candidate, matrix_bytes(&candidate) * count / ranks) /
            (1 + OVERHEAD_BLOCKS * (double)largest.nb * sqrt(ranks) / n);
        if (score > best_score) {
            best = candidate.n;
            best_score = score;
        }
    }
    return best;
}
