// The model's figures from measured times: the formulas of costs.c, solved for them.
#include "cluster.h"
#include "model.h"

typedef struct {
    Devices devices;
    const RankProfile *profile;
    Measurements *found;
    Assumptions *figures;
    double seconds; // for a sustained rate, and as long again to warm up
} Measuring;

static double seconds_of(const Measuring *self, Timed timed, Load load) {
    return timing_of(self->found, timed, true, load)->seconds;
}

// Noise must not make a difference vanish, or turn it negative.
static double less(double seconds, double part) {
    return fmax(seconds - part, seconds / 100);
}

// Alone, and without the launches.
static double working_seconds(const Measuring *self, const OperationTiming *timing) {
    return less(timing->seconds, gpu_cost(self->figures, &timing->operation).delay);
}

static double gflops_of(const Measuring *self, Timed timed, bool aligned) {
    const OperationTiming *timing = timing_of(self->found, timed, aligned, ALONE);
    return operation_flops(&timing->operation) / working_seconds(self, timing) / 1e9;
}

static double gbs_of(const Measuring *self, Timed first, Timed last) {
    double bytes = 0, seconds = 0;
    for (Timed timed = first; timed <= last; timed++) {
        const OperationTiming *timing = timing_of(self->found, timed, true, ALONE);
        bytes += traffic(&timing->operation);
        seconds += working_seconds(self, timing);
    }
    return bytes / seconds / 1e9;
}

static double loss(double rate, double best) {
    return fmax(1 - rate / best, 0);
}

static void derive_kernels(const Measuring *self) {
    Assumptions *figures = self->figures;
    const double latency = seconds_of(self, TIMED_TINY_KERNEL, ALONE);
    const OperationTiming *leaf = timing_of(self->found, TIMED_LEAF, true, ALONE);
    figures->gpu_latency_us = 1e6 * latency;
    figures->gpu_wait_us = 1e6 * fmax(seconds_of(self, TIMED_TINY_KERNEL, UNDER_FP64) - latency, 0);
    figures->link_latency_us = 1e6 * seconds_of(self, TIMED_TINY_UPLOAD, ALONE);
    // A copy's traffic counts its bytes twice.
    figures->link_gbs = gbs_of(self, TIMED_UPLOAD, TIMED_DOWNLOAD) / 2;
    figures->gpu_memory_gbs = gbs_of(self, TIMED_COPY, TIMED_DIVIDE);
    figures->gpu_solve_gflops = gflops_of(self, TIMED_SOLVE, true);
    figures->leaf_column_us =
        1e6 * working_seconds(self, leaf) / (double)leaf->operation.target.columns;

    const double deep = gflops_of(self, TIMED_MULTIPLY, true);
    figures->misaligned_loss = loss(gflops_of(self, TIMED_MULTIPLY, false), deep);
    if (timing_of(self->found, TIMED_SHALLOW_MULTIPLY, true, ALONE)->operation.left.columns == 512)
        figures->shallow_loss = loss(gflops_of(self, TIMED_SHALLOW_MULTIPLY, true), deep);
    if (timing_of(self->found, TIMED_HALF_MULTIPLY, true, ALONE))
        figures->half_misaligned_loss = loss(gflops_of(self, TIMED_HALF_MULTIPLY, false),
                                             gflops_of(self, TIMED_HALF_MULTIPLY, true));
}

// A line through two heights, under a running multiply.
static void derive_panel(const Measuring *self) {
    Assumptions *figures = self->figures;
    const OperationTiming *low = timing_of(self->found, TIMED_SHORT_PANEL, true, UNDER_FP64);
    const OperationTiming *tall = timing_of(self->found, TIMED_TALL_PANEL, true, UNDER_FP64);
    const double low_gflop = operation_flops(&low->operation) / 1e9;
    const double tall_gflop = operation_flops(&tall->operation) / 1e9;
    figures->panel_gflops = (tall_gflop - low_gflop) / less(tall->seconds, low->seconds);
    figures->panel_fixed_ms = 1e3 * less(low->seconds, low_gflop / figures->panel_gflops) * 1024 /
                              (double)low->operation.target.columns;
    figures->panel_share =
        fmax(tall->load_lost_seconds - tall_gflop / figures->gpu_gflops, 0) / tall->seconds;
    figures->panel_blocks_host = tall->host_seconds > tall->seconds / 2;
}

static void measure_half(const Measuring *self, const Sample *half) {
    self->figures->gpu_half_gflops = warm_rate(half, 2 * self->seconds) / 1e9;
    self->figures->half_is_persistent = !kernels_overlap(half, 0);
    self->figures->reserve_works = kernels_overlap(half, USUAL_RESERVE);
}

static void measure_gpu(const Measuring *self) {
    // The simulator computes with plain loops. A real GPU gets the depth of a full-size run.
    const RankProfile *profile = self->profile;
    const int64_t side = profile->simulated ? 128 : 4096;
    const int64_t budget =
        profile->simulated ? smaller(profile->gpu_budget / 3, 1 << 19) : profile->gpu_budget / 3;
    Assumptions *figures = self->figures;
    figures->gpu_gib = (double)profile->gpu_budget / (1 << 30);
    figures->gpu_multiprocessors = profile->gpu.multiprocessors;
    Sample wide, half;
    if (!sample_open(&wide, self->devices, FP64, GPU, side, budget))
        return;
    // While the GPU is still cool, as it is when a run calibrates.
    const double burst = sustained_rate(self->devices, wide.multiply, self->seconds / 8) / 1e9;
    figures->gpu_gflops = warm_rate(&wide, 2 * self->seconds) / 1e9;
    figures->calibration_error = fmax(burst / figures->gpu_gflops - 1, 0);

    const bool has_half = profile->gpu.nominal_rates[FP16] > 0 &&
                          sample_open(&half, self->devices, FP16, GPU, side, budget);
    if (time_operations(&wide, has_half ? &half : NULL, self->found)) {
        derive_kernels(self);
        derive_panel(self);
    }
    if (has_half) {
        measure_half(self, &half);
        sample_close(&half);
    }
    sample_close(&wide);
}

// Leaves as a handed-over panel has them: a line through two heights.
static void measure_cpu_panel(const Measuring *self, const Sample *sample, View room) {
    const View low = view_rows(room, range_from(0, room.rows / 16)), heights[] = {low, room};
    const View pivots =
        view_packed((View){.data = sample->staging.data, .format = INT64}, 1, room.columns);
    const View workspace =
        view_block(sample->staging, range_from(1, 1), range_from(0, room.columns));
    Assumptions *figures = self->figures;
    double gflop[2], seconds[2];
    for (int i = 0; i < 2; i++) {
        const OverlapTest contest = {.urgent = op_getrf(heights[i], pivots, workspace),
                                     .urgent_count = 1};
        sample_fill(sample, heights[i]);
        gflop[i] = operation_flops(&contest.urgent) / 1e9;
        seconds[i] = less(time_overlap(self->devices, &contest).urgent_seconds,
                          traffic(&contest.urgent) / figures->cpu_memory_gbs / 1e9);
    }
    figures->cpu_panel_gflops = (gflop[1] - gflop[0]) / less(seconds[1], seconds[0]);
    figures->cpu_latency_us =
        1e6 * less(seconds[0], gflop[0] / figures->cpu_panel_gflops) / (double)room.columns;
}

static void measure_cpu(const Measuring *self) {
    enum { LEAF_WIDTH = 128, ROWS_PER_THREAD = 8192 };
    const int64_t threads = self->devices.cpu->threads, rows = ROWS_PER_THREAD * threads;
    Sample sample;
    if (!sample_open(&sample, self->devices, FP64, HOST, LEAF_WIDTH,
                     host_sample_budget(self->devices, self->profile->host_bytes)))
        return;
    self->figures->cpu_gflops =
        sustained_rate(self->devices, sample.multiply, self->seconds / 2) / 1e9;
    Device *device = device_in(self->devices, HOST);
    View both = view_padded((View){.by_columns = true}, rows, 2L * LEAF_WIDTH);
    both.data = device->allocate(device, view_room(both), &(Error){0});
    if (both.data) {
        const View leaf = view_columns(both, range_from(0, LEAF_WIDTH));
        const Operation copy =
            op_copy(leaf, view_columns(both, range_from(LEAF_WIDTH, LEAF_WIDTH)));
        sample_fill(&sample, both);
        self->figures->cpu_memory_gbs =
            2 * sustained_rate(self->devices, copy, self->seconds / 8) / 1e9;
        measure_cpu_panel(self, &sample, leaf);
        device->release(device, both.data, view_room(both));
    }
    sample_close(&sample);
}

void measure_devices(Devices devices, const RankProfile *profile, Measurements *found) {
    // A real GPU needs a while to come down from its burst rate.
    const Measuring self = {devices, profile, found, &found->figures,
                            devices.gpu && !profile->simulated ? 3 : 0.2};
    *found = (Measurements){.figures = assumptions_unknown()};
    if (devices.gpu)
        measure_gpu(&self);
    // Its times are made up, so it has only shown that the measuring works.
    if (profile->simulated)
        found->figures = assumptions_unknown();
    measure_cpu(&self);
}

// One way, the least of several round trips.
static double message_seconds(Group all, int peer, int64_t bytes) {
    enum { ROUNDS = 5 };
    void *data = new_array(bytes, 1);
    double least = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        const double began = clock_seconds();
        if (all.rank == 0)
            group_send(all, data, bytes, peer);
        group_receive(all, data, bytes, all.rank == 0 ? peer : 0);
        if (all.rank > 0)
            group_send(all, data, bytes, 0);
        least = fmin(least, seconds_since(began) / 2);
    }
    free(data);
    return least;
}

void measure_network(Group all, int node_index, Assumptions *figures) {
    enum { LARGE_MESSAGE = 8 << 20 };
    const int peer = (int)group_reduce_one(all, REDUCE_MIN, node_index == 0 ? all.size : all.rank);
    if (peer == all.size || (all.rank != 0 && all.rank != peer))
        return;
    const double latency = message_seconds(all, peer, 1);
    figures->network_latency_us = 1e6 * latency;
    figures->network_gbs =
        LARGE_MESSAGE / less(message_seconds(all, peer, LARGE_MESSAGE), latency) / 1e9;
}
