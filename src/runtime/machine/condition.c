#include "condition.h"

#include <math.h>

double link_speed(PcieLink link) {
    return link.generation > 0 ? ldexp(link.width, link.generation) : 0;
}

static uint32_t saturated(uint64_t count) {
    return count < UINT32_MAX ? (uint32_t)count : UINT32_MAX;
}

uint32_t count_increase(uint64_t before, uint64_t now) {
    return saturated(now >= before ? now - before : now);
}

static int64_t least_known(int64_t a, int64_t b) {
    return a > 0 && b > 0 ? smaller(a, b) : larger(a, b);
}

static double mean_of_both(double mean, double count, double other_mean, double other_count) {
    return other_count > 0 ? mean + (other_mean - mean) * other_count / (count + other_count)
                           : mean;
}

static bool is_capped_more(const CpuCondition *a, const CpuCondition *b) {
    if (a->limit_mhz == 0 || b->limit_mhz == 0)
        return a->limit_mhz > 0;
    const double share = a->limit_mhz / a->max_mhz, other_share = b->limit_mhz / b->max_mhz;
    return share != other_share ? share < other_share : a->limit_mhz < b->limit_mhz;
}

void cpu_condition_join(CpuCondition *so_far, const CpuCondition *others) {
    if (*others->governor && (!*so_far->governor || strcmp(so_far->governor, "performance") == 0)) {
        memcpy(so_far->governor, others->governor, sizeof so_far->governor);
        memcpy(so_far->driver, others->driver, sizeof so_far->driver);
    }
    if (is_capped_more(others, so_far)) {
        so_far->limit_mhz = others->limit_mhz;
        so_far->max_mhz = others->max_mhz;
    }
    so_far->mean_mhz =
        mean_of_both(so_far->mean_mhz, so_far->samples, others->mean_mhz, others->samples);
    so_far->samples += others->samples;
    so_far->most_celsius = fmax(so_far->most_celsius, others->most_celsius);
    so_far->knows_throttling |= others->knows_throttling;
    so_far->throttle_events = larger(so_far->throttle_events, others->throttle_events);
}

void cpu_condition_add(CpuCondition *so_far, const CpuCondition *later) {
    const uint32_t events = saturated((uint64_t)so_far->throttle_events + later->throttle_events);
    cpu_condition_join(so_far, later);
    so_far->throttle_events = events;
}

void gpu_condition_add(GpuCondition *so_far, const GpuCondition *later) {
    so_far->mean_mhz =
        mean_of_both(so_far->mean_mhz, so_far->samples, later->mean_mhz, later->samples);
    so_far->samples += later->samples;
    so_far->least_mhz = least_known(so_far->least_mhz, later->least_mhz);
    so_far->memory_mhz = larger(so_far->memory_mhz, later->memory_mhz);
    so_far->most_celsius = larger(so_far->most_celsius, later->most_celsius);
    so_far->knows_reasons |= later->knows_reasons;
    so_far->throttle_reasons |= later->throttle_reasons;
    so_far->limit_watts = least_known(so_far->limit_watts, later->limit_watts);
    so_far->default_watts = larger(so_far->default_watts, later->default_watts);
    if (link_speed(later->link) > 0)
        so_far->link = later->link;
    if (link_speed(later->max_link) > link_speed(so_far->max_link))
        so_far->max_link = later->max_link;
    // Errors that arose between the two times count as new too.
    const int64_t seen = (int64_t)so_far->uncorrected_before + so_far->uncorrected;
    const int64_t between = so_far->knows_errors ? larger(later->uncorrected_before - seen, 0) : 0;
    if (!so_far->knows_errors)
        so_far->uncorrected_before = later->uncorrected_before;
    so_far->knows_errors |= later->knows_errors;
    so_far->corrected = saturated((uint64_t)so_far->corrected + later->corrected);
    so_far->uncorrected = saturated(between + so_far->uncorrected + later->uncorrected);
}
