// Timing operations outside a solve, on random numbers, since zeros draw less power. Nothing here
// is collective.
#pragma once

#include "runtime/scheduler/scheduler.h"

// A square multiply on one device.
typedef struct {
    Devices devices;
    Operation multiply;
    View all;      // the target, over the operands
    View narrow;   // the operands again, if the precision is a narrow one
    View seeds;    // from which its numbers are generated
    View staging;  // on the host, and pinned if the sample is on the GPU
    int64_t bytes; // of the first three
} Sample;

// Doubles the side, from `least_side`, until the multiply fills the device or the next would
// take more than `budget` bytes. False if there is no memory for the first.
bool sample_open(Sample *sample, Devices devices, Format precision, Place place, int64_t least_side,
                 int64_t budget);
// The budget for a sample on the host, where the rank has `host_bytes`.
int64_t host_sample_budget(Devices devices, int64_t host_bytes);
void sample_close(Sample *sample);
// Gives other memory of the sample's device random numbers.
void sample_fill(const Sample *sample, View view);
// From the host to a sample on the GPU.
Operation sample_upload(const Sample *sample);
// The least that a GPU can be asked to do. It touches nothing that the multiply does.
Operation sample_tiny_kernel(const Sample *sample);

// In seconds, on the host's clock.
double time_once(Devices devices, Operation operation);
// In flop/s, or for an operation with no flops in bytes/s: the median of three runs that together
// take about `seconds`.
double sustained_rate(Devices devices, Operation operation, double seconds);
// The same for the sample's multiply, in the second half of `seconds`.
double warm_rate(const Sample *sample, double seconds);

// Urgent operations, one after another, that are queued just after some multiplies.
typedef struct {
    Operation urgent, load;
    int urgent_count, load_count;
} Contest;

typedef struct {
    double urgent_seconds, load_seconds; // from the first one's start to the last one's end
    double host_seconds;                 // for which queueing the urgent ones took the main thread
    bool overlapped;                     // the urgent ones ended well before the load did
} ContestTimes;

// The median of three runs, by the urgent operations' time, after one that loads the kernels.
ContestTimes time_contest(Devices devices, const Contest *contest);
// Whether small kernels get to run under the sample's multiply, if that leaves so many
// multiprocessors free.
bool kernels_overlap(const Sample *sample, int reserved);
