// Rpeak: cores × clock × flops per cycle, and each GPU's own such product.
#include "explain.h"

#include <math.h>
#include <string.h>

typedef struct {
    String each; // what one core or GPU is, and does
    double count, rate;
} Kind;

typedef struct {
    int count;
    Kind kinds[MAX_DERIVATION_LINES];
} Kinds;

// The last kind stands for all that the others leave over.
static void count_in(Kinds *all, Kind added) {
    Kind *kind = all->kinds;
    while (kind < all->kinds + all->count && strcmp(kind->each.text, added.each.text) != 0)
        kind++;
    if (kind == all->kinds + MAX_DERIVATION_LINES) {
        kind--;
        kind->each = string_printf("cores and GPUs of other kinds");
    } else if (kind == all->kinds + all->count) {
        *kind = (Kind){.each = added.each};
        all->count++;
    }
    kind->count += added.count;
    kind->rate += added.rate;
}

static Kind cores_of(const RankProfile *profile) {
    const CorePeak *core = &profile->core_peak;
    const double uniform = profile->core_time * core->hertz * core->flops_per_cycle;
    Kind kind = {.count = profile->core_time, .rate = profile->cpu_peak};
    if (profile->cpu_peak > 1.01 * uniform || profile->cpu_peak < 0.99 * uniform)
        kind.each =
            string_printf("cores of %s, each at its own clock and width", profile->cpu_model);
    else
        kind.each = string_printf("cores x %.2f GHz x %d flops a cycle (%s)", core->hertz / 1e9,
                                  core->flops_per_cycle, core->basis);
    const String unlimited = kind.each;
    if (profile->cpu_quota > 0)
        kind.each =
            string_printf("%s, under a CPU quota of %g", unlimited.text, profile->cpu_quota);
    return kind;
}

static Kind gpu_of(const RankProfile *profile) {
    const double part = 1.0 / profile->gpu_sharers;
    Kind kind = {.count = part, .rate = part * profile->gpu.nominal_rates[FP64]};
    kind.each =
        string_printf("x %s at %.0f GF/s (multiprocessors x top clock x FP64 flops a cycle)",
                      profile->gpu.model, profile->gpu.nominal_rates[FP64] / 1e9);
    return kind;
}

static bool can_derive(const RankProfile *profile, Error *why) {
    if (profile->simulated)
        return fail(why, "the GPU is simulated");
    if (profile->shares_cores)
        return fail(why, "ranks share cores on %s", profile->host);
    return profile->cpu_peak > 0 || profile->cores == 0 ||
           fail(why, "the clock or the vector width of %s is unknown", profile->cpu_model);
}

Rpeak find_rpeak(double given, const JobProfile *job) {
    Rpeak rpeak = {.rate = given, .given = given > 0};
    if (rpeak.given)
        return rpeak;
    Kinds kinds = {0};
    for (const RankProfile *profile = job->profiles; profile < job->profiles + job->ranks;
         profile++) {
        Error why;
        if (!can_derive(profile, &why)) {
            rpeak.lines[0] = string_printf("%s", why.text);
            rpeak.line_count = 1;
            return rpeak;
        }
        if (profile->cores > 0)
            count_in(&kinds, cores_of(profile));
        if (profile->has_gpu)
            count_in(&kinds, gpu_of(profile));
    }
    for (const Kind *kind = kinds.kinds; kind < kinds.kinds + kinds.count; kind++) {
        rpeak.rate += kind->rate;
        rpeak.lines[rpeak.line_count++] =
            string_printf("%.1f GF/s: %.10g %s", kind->rate / 1e9, round(100 * kind->count) / 100,
                          kind->each.text);
    }
    return rpeak;
}
