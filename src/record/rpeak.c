// Rpeak: cores × clock × flops per cycle, and each GPU's own such product.
#include "results.h"

enum { MAX_DERIVATION_LINES = 8 };

// One line of the derivation: the cores or GPUs that are alike.
typedef struct {
    String each; // what one core or GPU is, and does
    double count, rate;
} Term;

typedef struct {
    int count;
    Term items[MAX_DERIVATION_LINES];
} Terms;

// When the lines run out, the last one takes all further terms.
static void add_term(Terms *all, Term added) {
    Term *term = all->items;
    while (term < all->items + all->count && strcmp(term->each.text, added.each.text) != 0)
        term++;
    if (term == all->items + MAX_DERIVATION_LINES) {
        term--;
        term->each = string_printf("cores and GPUs of other kinds");
    } else if (term == all->items + all->count) {
        *term = (Term){.each = added.each};
        all->count++;
    }
    term->count += added.count;
    term->rate += added.rate;
}

static Term cores_of(const RankProfile *profile) {
    const CorePeak *core = &profile->core_peak;
    const double uniform = profile->core_time * core->hertz * core->flops_per_cycle;
    Term term = {.count = profile->core_time, .rate = profile->cpu_peak};
    if (profile->cpu_peak > 1.01 * uniform || profile->cpu_peak < 0.99 * uniform)
        term.each =
            string_printf("cores of %s, each at its own clock and width", profile->cpu_model);
    else
        term.each = string_printf("cores x %.2f GHz x %d flops a cycle (%s)", core->hertz / 1e9,
                                  core->flops_per_cycle, core->basis);
    if (profile->cpu_quota > 0)
        string_append(&term.each, ", ", "under a CPU quota of %g", profile->cpu_quota);
    return term;
}

static Term gpu_of(const RankProfile *profile) {
    const double part = 1.0 / profile->gpu_sharers;
    const double rate = profile->gpu.nominal_rates[FP64];
    return (Term){
        string_printf("x %s at %.0f GF/s (multiprocessors x top clock x FP64 flops a cycle)",
                      profile->gpu.model, rate / 1e9),
        part, part * rate};
}

static bool can_derive(const RankProfile *profile, Error *why) {
    if (!has_real_peak(profile, why))
        return false;
    if (profile->shares_cores)
        return fail(why, "ranks share cores on %s", profile->host);
    return profile->cpu_peak > 0 || profile->cores == 0 ||
           fail(why, "the clock or the vector width of %s is unknown", profile->cpu_model);
}

RecordedRpeak describe_rpeak(double given, const JobProfile *job, Arena *arena, Error *why) {
    if (given > 0)
        return (RecordedRpeak){true, given / 1e9, "given", {.exists = true}};
    Terms terms = {0};
    for (int rank = 0; rank < job->ranks; rank++) {
        const RankProfile *profile = &job->profiles[rank];
        if (!can_derive(profile, why))
            return (RecordedRpeak){0};
        if (profile->cores > 0)
            add_term(&terms, cores_of(profile));
        if (profile->has_gpu)
            add_term(&terms, gpu_of(profile));
    }
    double rate = 0;
    Texts lines = {.exists = true};
    FOR_EACH(term, terms) {
        const String line = string_printf("%.1f GF/s: %.10g %s", term->rate / 1e9,
                                          round(100 * term->count) / 100, term->each.text);
        APPEND(arena, lines, arena_text(arena, line.text));
        rate += term->rate;
    }
    return (RecordedRpeak){rate > 0, rate / 1e9, "derived", lines};
}
