// Warm measurements of the devices, for a solve to start from.
#include "lu.h"
#include "sample.h"

enum { SMALLEST_SIDE = 64, HOST_BYTES_PER_THREAD = 48 << 20 };

// The first half of the time only warms up: a GPU's burst rate is some 20% over what it sustains.
double warm_rate(const Sample *sample, double seconds) {
    sustained_rate(sample->devices, sample->multiply, seconds / 2);
    return sustained_rate(sample->devices, sample->multiply, seconds / 2);
}

// A sample's staging is up to two thirds as large again, and the team has its own buffers.
int64_t host_sample_budget(Devices devices, int64_t host_bytes) {
    return smaller((int64_t)devices.cpu->threads * HOST_BYTES_PER_THREAD, host_bytes / 4);
}

Rates lu_calibrate(Devices devices, Format precision, Rates guess, int64_t host_bytes,
                   int64_t gpu_budget, double seconds) {
    const int64_t host_budget = host_sample_budget(devices, host_bytes);
    Rates rates = guess;
    Sample sample;
    if (sample_open(&sample, devices, precision, HOST, SMALLEST_SIDE, host_budget)) {
        rates.multiply[HOST] = warm_rate(&sample, seconds);
        sample_close(&sample);
    }
    if (devices.gpu && sample_open(&sample, devices, precision, GPU, SMALLEST_SIDE, gpu_budget)) {
        rates.multiply[GPU] = warm_rate(&sample, seconds);
        rates.link = sustained_rate(devices, sample_upload(&sample), seconds / 10);
        sample_close(&sample);
    }
    return rates;
}

// From Hopper on, a multiply on tensor cores may keep every multiprocessor until it ends, and
// cuBLAS takes a request for fewer only as a hint.
int lu_choose_reserve(Devices devices, Format precision, int64_t gpu_budget) {
    Sample sample;
    if (!devices.gpu || !is_narrow(precision) ||
        !sample_open(&sample, devices, precision, GPU, SMALLEST_SIDE, gpu_budget))
        return 0;
    const bool helps = !kernels_overlap(&sample, 0) && kernels_overlap(&sample, USUAL_RESERVE);
    sample_close(&sample);
    return helps ? USUAL_RESERVE : 0;
}
