// How fast a rank's devices are: guessed at first, then calibrated, then learned from each test.
#include "context.h"

#include <math.h>

static const double SHORTEST_CALIBRATED_TEST = 0.1, CALIBRATION_SECONDS = 0.4, LONGEST_DOUBT = 8;
// Shorter tests say more about their size than about the devices.
static const double SHORTEST_LESSON = 0.25;

static double nominal_seconds(const RankContext *ctx, int64_t n) {
    return linpack_flops(n) / (ctx->known->capacity.cpu_rate + ctx->known->capacity.gpu_rate);
}

bool rank_is_long(const RankContext *ctx, int64_t n) {
    return nominal_seconds(ctx, n) >= SHORTEST_CALIBRATED_TEST;
}

// All at once, so that shared memory channels, GPUs and power caps count. A rank without a core
// would only disturb the others.
static Rates measure(const RankContext *ctx, GpuDevice *gpu, double seconds) {
    group_barrier(ctx->job->all);
    if (ctx->allotment.is_coreless)
        return ctx->known->rates;
    Rates rates =
        calibrate_rates((Devices){.cpu = ctx->cpu, .gpu = gpu}, ctx->precision, rank_rates(ctx),
                        ctx->profile.host_bytes, ctx->profile.gpu_budget, seconds);
    rates.multiply[HOST] /= ctx->cpu->threads;
    return rates;
}

static bool cores_differ(const RankContext *ctx) {
    const double rate = ctx->known->rates.multiply[HOST];
    const bool measured = !ctx->allotment.is_coreless;
    const double least = group_reduce_one(ctx->job->all, REDUCE_MIN, measured ? rate : INFINITY);
    return least < (1 - CALIBRATION_NOISE) *
                       group_reduce_one(ctx->job->all, REDUCE_MAX, measured ? rate : 0);
}

// A core may be slow for a few seconds, but its weight is for the whole test. So cores that differ
// are measured again and again, for up to half the test's length, and each keeps its best rate.
static void outwait_noise(RankContext *ctx, int64_t n) {
    const double round = CALIBRATION_SECONDS / 2;
    const int rounds = (int)(fmin(nominal_seconds(ctx, n) / 2, LONGEST_DOUBT) / round);
    for (int i = 0; i < rounds && cores_differ(ctx); i++)
        ctx->known->rates.multiply[HOST] =
            fmax(ctx->known->rates.multiply[HOST], measure(ctx, NULL, round).multiply[HOST]);
}

// The others keep what their tests have taught them, but load the machine as they would in one.
static void measure_dropped_ranks(RankContext *ctx) {
    if (group_reduce_one(ctx->job->all, REDUCE_MAX, ctx->known->was_dropped) == 0)
        return;
    const Rates rates = measure(ctx, ctx->gpu, CALIBRATION_SECONDS);
    if (ctx->known->was_dropped)
        ctx->known->rates = rates;
    ctx->known->was_dropped = false;
}

void rank_calibrate(RankContext *ctx, int64_t n) {
    const bool balances = ctx->options->balance.kind == BALANCE_AUTO && ctx->job->all.size > 1;
    if (ctx->options->reproducible || !(balances || ctx->known->capacity.gpu_rate > 0) ||
        !rank_is_long(ctx, n))
        return;
    if (ctx->known->calibrated) {
        if (balances)
            measure_dropped_ranks(ctx);
        return;
    }
    ctx->known->rates = ctx->known->deep_rates = measure(ctx, ctx->gpu, CALIBRATION_SECONDS);
    if (balances && ctx->known->capacity.cpu_rate > ctx->known->capacity.gpu_rate)
        outwait_noise(ctx, n);
    if (!ctx->allotment.is_coreless)
        ctx->known->reserved = calibrate_reserve((Devices){.cpu = ctx->cpu, .gpu = ctx->gpu},
                                                 ctx->precision, ctx->profile.gpu_budget);
    ctx->known->calibrated = true;
}

void rank_forget_calibration(RankContext *ctx) {
    for (KnownRates *known = ctx->known_by_precision;
         known < ctx->known_by_precision + PRECISION_COUNT; known++)
        *known = (KnownRates){.capacity = known->capacity, .rates = known->rates};
}

int rank_reserve(const RankContext *ctx) {
    if (!ctx->gpu || !is_narrow(ctx->precision))
        return 0;
    return ctx->forced_reserve == AUTOMATIC ? ctx->known->reserved : ctx->forced_reserve;
}

Rates rank_deep_rates(RankContext *ctx) {
    if (ctx->known->deep_rates.multiply[HOST] == 0)
        ctx->known->deep_rates = measure(ctx, ctx->gpu, CALIBRATION_SECONDS);
    Rates rates = ctx->known->deep_rates;
    rates.multiply[HOST] *= ctx->roles.compute.count;
    return rates;
}

Rates rank_rates(const RankContext *ctx) {
    Rates rates = ctx->known->rates;
    rates.multiply[HOST] *= ctx->roles.compute.count;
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
void rank_learn(RankContext *ctx, const RateHistory *histories, double seconds) {
    if (seconds < SHORTEST_LESSON || ctx->options->reproducible)
        return;
    const double before =
        (ctx->known->learned_seconds + (ctx->known->calibrated ? CALIBRATION_SECONDS : 0)) / 2;
    for (Place place = 0; place < PLACE_COUNT; place++) {
        const Effort effort = steady_effort(&histories[place]);
        if (effort.seconds <= 0)
            continue;
        const double rate = effort.flops / effort.seconds / (place == HOST ? ctx->cpu->threads : 1);
        double *known = &ctx->known->rates.multiply[place];
        *known += (rate - *known) * effort.seconds / (before + effort.seconds);
    }
    ctx->known->learned_seconds = ctx->known->learned_seconds / 2 + seconds;
}
