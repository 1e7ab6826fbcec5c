// How fast a rank's devices are: guessed at first, then calibrated, then learned from each test.
#include "context.h"

#include <math.h>

static const double SHORTEST_CALIBRATED_TEST = 0.1, CALIBRATION_SECONDS = 0.4, LONGEST_DOUBT = 8;
// Shorter tests say more about their size than about the devices.
static const double SHORTEST_LESSON = 0.25;

static double nominal_seconds(const Rig *rig, int64_t n) {
    return linpack_flops(n) / (rig->pace->capacity.cpu_rate + rig->pace->capacity.gpu_rate);
}

bool rig_is_long(const Rig *rig, int64_t n) {
    return nominal_seconds(rig, n) >= SHORTEST_CALIBRATED_TEST;
}

// All at once, so that shared memory channels, GPUs and power caps count. A rank without a core
// would only disturb the others.
static Rates measure(const Rig *rig, GpuDevice *gpu, double seconds) {
    group_barrier(rig->job->all);
    if (rig->allotment.is_coreless)
        return rig->pace->rates;
    Rates rates =
        lu_calibrate((Devices){.cpu = rig->cpu, .gpu = gpu}, rig->precision, rig_rates(rig),
                     rig->profile.host_bytes, rig->profile.gpu_budget, seconds);
    rates.multiply[HOST] /= rig->cpu->threads;
    return rates;
}

static bool cores_differ(const Rig *rig) {
    const double rate = rig->pace->rates.multiply[HOST];
    const bool measured = !rig->allotment.is_coreless;
    const double least = group_reduce_one(rig->job->all, REDUCE_MIN, measured ? rate : INFINITY);
    return least < (1 - CALIBRATION_NOISE) *
                       group_reduce_one(rig->job->all, REDUCE_MAX, measured ? rate : 0);
}

// A core may be slow for a few seconds, but its weight is for the whole test. So cores that differ
// are measured again and again, for up to half the test's length, and each keeps its best rate.
static void outwait_noise(Rig *rig, int64_t n) {
    const double round = CALIBRATION_SECONDS / 2;
    const int rounds = (int)(fmin(nominal_seconds(rig, n) / 2, LONGEST_DOUBT) / round);
    for (int i = 0; i < rounds && cores_differ(rig); i++)
        rig->pace->rates.multiply[HOST] =
            fmax(rig->pace->rates.multiply[HOST], measure(rig, NULL, round).multiply[HOST]);
}

// The others keep what their tests have taught them, but load the machine as they would in one.
static void measure_dropped_ranks(Rig *rig) {
    if (group_reduce_one(rig->job->all, REDUCE_MAX, rig->pace->was_dropped) == 0)
        return;
    const Rates rates = measure(rig, rig->gpu, CALIBRATION_SECONDS);
    if (rig->pace->was_dropped)
        rig->pace->rates = rates;
    rig->pace->was_dropped = false;
}

void rig_calibrate(Rig *rig, int64_t n) {
    const bool balances = rig->request->balance == BALANCE_AUTO && rig->job->all.size > 1;
    if (rig->request->reproducible || !(balances || rig->pace->capacity.gpu_rate > 0) ||
        !rig_is_long(rig, n))
        return;
    if (rig->pace->calibrated) {
        if (balances)
            measure_dropped_ranks(rig);
        return;
    }
    rig->pace->rates = rig->pace->deep_rates = measure(rig, rig->gpu, CALIBRATION_SECONDS);
    if (balances && rig->pace->capacity.cpu_rate > rig->pace->capacity.gpu_rate)
        outwait_noise(rig, n);
    if (!rig->allotment.is_coreless)
        rig->pace->reserved = lu_choose_reserve((Devices){.cpu = rig->cpu, .gpu = rig->gpu},
                                                rig->precision, rig->profile.gpu_budget);
    rig->pace->calibrated = true;
}

void rig_forget_calibration(Rig *rig) {
    for (Pace *pace = rig->paces; pace < rig->paces + PRECISION_COUNT; pace++)
        *pace = (Pace){.capacity = pace->capacity, .rates = pace->rates};
}

int rig_reserve(const Rig *rig) {
    if (!rig->gpu || !is_narrow(rig->precision))
        return 0;
    return rig->forced_reserve == AUTOMATIC ? rig->pace->reserved : rig->forced_reserve;
}

Rates rig_deep_rates(Rig *rig) {
    if (rig->pace->deep_rates.multiply[HOST] == 0)
        rig->pace->deep_rates = measure(rig, rig->gpu, CALIBRATION_SECONDS);
    Rates rates = rig->pace->deep_rates;
    rates.multiply[HOST] *= rig->roles.compute.count;
    return rates;
}

Rates rig_rates(const Rig *rig) {
    Rates rates = rig->pace->rates;
    rates.multiply[HOST] *= rig->roles.compute.count;
    return rates;
}

Effort steady_effort(const RateHistory *history) {
    enum { FEWEST_RUNS = 4 };
    Effort all = {0}, worst = {0};
    int runs = 0;
    for (const Effort *run = history->efforts; run < history->efforts + history->count; run++) {
        all.flops += run->flops;
        all.seconds += run->seconds;
        runs += run->flops > 0;
    }
    if (runs < FEWEST_RUNS)
        return all;
    const double per_flop = all.seconds / all.flops;
    for (const Effort *run = history->efforts; run < history->efforts + history->count; run++)
        if (run->seconds - run->flops * per_flop > worst.seconds - worst.flops * per_flop)
            worst = *run;
    return (Effort){.seconds = all.seconds - worst.seconds, .flops = all.flops - worst.flops};
}

// A mean over time, in which each earlier test counts half as much as it did before.
void rig_learn(Rig *rig, const RateHistory *histories, double seconds) {
    if (seconds < SHORTEST_LESSON || rig->request->reproducible)
        return;
    const double before =
        (rig->pace->learned_seconds + (rig->pace->calibrated ? CALIBRATION_SECONDS : 0)) / 2;
    for (Place place = 0; place < PLACE_COUNT; place++) {
        const Effort effort = steady_effort(&histories[place]);
        if (effort.seconds <= 0)
            continue;
        const double rate = effort.flops / effort.seconds / (place == HOST ? rig->cpu->threads : 1);
        double *known = &rig->pace->rates.multiply[place];
        *known += (rate - *known) * effort.seconds / (before + effort.seconds);
    }
    rig->pace->learned_seconds = rig->pace->learned_seconds / 2 + seconds;
}
