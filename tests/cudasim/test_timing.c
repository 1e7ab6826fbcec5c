// What the plug-in says about when operations ran. A stall of the host can only lengthen a
// simulated operation, so upper bounds come from the host's clock or from the best of several.
#include "../../gpu/plugin.h"
#include "fixtures.h"

#include <math.h>

enum { ORDER = 50 };
#define SPEEDS "CUDASIM_GFLOPS=0.125 CUDASIM_LINK_GBS=0.005"
static const double multiply_seconds = 2e-3, copy_seconds = 4e-3, rounding = 1e-6;

static MatrixPair square(GpuDevice *gpu) {
    return pair_new(gpu, (PairLayout){.rows = ORDER, .columns = ORDER});
}

static void expect_duration(GpuDevice *gpu, Operation operation, double seconds) {
    double best = INFINITY;
    for (int attempt = 0; attempt < 20; attempt++) {
        const double before = clock_seconds();
        const Timing timing = run(gpu, operation);
        assert_true(before - rounding <= timing.begin && timing.end <= clock_seconds());
        assert_true(fabs(timing.busy - (timing.end - timing.begin)) < rounding);
        best = fmin(best, timing.busy);
    }
    assert_true(best > seconds - rounding && best < 1.2 * seconds);
}

static void time_alone(void) {
    GpuDevice *gpu = open_gpu();
    const MatrixPair a = square(gpu), b = square(gpu);
    expect_duration(gpu, op_gemm(a.gpu, b.gpu, b.gpu), multiply_seconds);
    expect_duration(gpu, op_copy(a.gpu, a.host), copy_seconds);
}

static void durations_follow_the_set_speeds(void **state) {
    (void)state;
    expect_child(run_in_child(time_alone, SPEEDS), EXIT_SUCCESS, "");
}

// Fills two queues, and collects the whole of the second before any of the first.
static void time_overlapping(void) {
    GpuDevice *gpu = open_gpu();
    const MatrixPair factor = square(gpu), targets[] = {square(gpu), square(gpu)};
    for (int round = 0; round < 2; round++) {
        const double before = clock_seconds();
        for (int i = 0; i < 2 * QUEUE_DEPTH; i++) {
            Operation multiply = op_gemm(targets[i % 2].gpu, factor.gpu, factor.gpu);
            multiply.in_update = true;
            gpu->device.submit(&gpu->device, QUEUE_MULTIPLY + i % 2, &multiply);
        }
        double busy = 0;
        for (int i = 0; i < 2 * QUEUE_DEPTH; i++)
            busy += finish(gpu, i < QUEUE_DEPTH ? QUEUE_MULTIPLY_TOO : QUEUE_MULTIPLY).busy;
        assert_true(busy > 2 * QUEUE_DEPTH * (multiply_seconds - rounding));
        assert_true(busy < clock_seconds() - before + rounding);
    }
}

static void overlapping_multiplies_count_once(void **state) {
    (void)state;
    expect_child(run_in_child(time_overlapping, SPEEDS), EXIT_SUCCESS, "");
}

static void drift(void) {
    Streams *streams = new_array(1, sizeof *streams);
    Error why;
    assert_int_equal(cudaSetDevice(0), cudaSuccess);
    assert_true(streams_create(streams, &why) && streams_start_clock(streams, &why));
    for (int error = -1; error <= 2; error += 3) {
        streams->host_offset += error;
        const double before = clock_seconds();
        assert_true(streams_begin(streams, QUEUE_SWAP, false, &why));
        assert_true(streams_end(streams, QUEUE_SWAP, &why));
        Timing timing;
        assert_int_equal(streams_collect(streams, QUEUE_SWAP, &timing, &why), COLLECTED);
        assert_true(before - rounding <= timing.begin && timing.end <= clock_seconds());
    }
    assert_true(streams_destroy(streams, &why));
    free(streams);
}

static void drift_is_corrected(void **state) {
    (void)state;
    expect_child(run_in_child(drift, ""), EXIT_SUCCESS, "");
}

static void overfill(void) {
    GpuDevice *gpu = open_gpu();
    const MatrixPair a = square(gpu);
    const Operation copy = op_copy(a.gpu, a.host);
    for (int i = 0; i <= QUEUE_DEPTH; i++)
        gpu->device.submit(&gpu->device, QUEUE_FETCH, &copy);
}

static void a_full_queue_refuses_more(void **state) {
    (void)state;
    expect_child(run_in_child(overfill, ""), EXIT_DEVICE_FAILED, "fetch queue is full");
}

static void coverage_counts_new_time(void **state) {
    (void)state;
    Coverage coverage = {0};
    assert_true(coverage_add(&coverage, (Interval){2, 4}) == 2);
    assert_true(coverage_add(&coverage, (Interval){6, 9}) == 3);
    assert_true(coverage_add(&coverage, (Interval){7, 8}) == 0);
    assert_true(coverage_add(&coverage, (Interval){1, 7}) == 3);
    assert_true(coverage_add(&coverage, (Interval){0, 10}) == 2);
    double last = 10;
    for (int i = 0; i < 2 * COVERAGE_CAPACITY; i++) {
        assert_true(coverage_add(&coverage, (Interval){last + 1, last + 2}) == 1);
        last += 2;
    }
    assert_true(coverage_add(&coverage, (Interval){last - 20, last}) == 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_follow_the_set_speeds),
        cmocka_unit_test(overlapping_multiplies_count_once),
        cmocka_unit_test(drift_is_corrected),
        cmocka_unit_test(a_full_queue_refuses_more),
        cmocka_unit_test(coverage_counts_new_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
