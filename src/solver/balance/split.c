// How a step's trailing update is divided between CPU and GPU.
#include "balance.h"

enum { STEPS_BETWEEN_PROBES = 8 };
// A rate that changes by more than this may have stalled, so it is believed only the second time.
static const double SUDDEN_CHANGE = 0.15;
static const double SMOOTHING = 0.4;
// A far slower device is planned to finish this much early: if it is late, it stalls the other.
static const double CAUTION = 0.1;

// A smaller share does not pay for sending that device the whole panel.
static const double LEAST_SHARE = 0.003;

static bool is_sudden(double rate, double measured) {
    return fabs(measured - rate) > SUDDEN_CHANGE * fmax(rate, measured);
}

// The rate to go on with, after a measurement.
static double corrected(double rate, double measured, double *doubted) {
    const double earlier = *doubted;
    *doubted = 0;
    if (!is_sudden(rate, measured))
        return rate + SMOOTHING * (measured - rate);
    if (earlier == 0 || (earlier < rate) != (measured < rate)) {
        *doubted = measured;
        return rate;
    }
    // Either measurement may still be an outlier, so take the one nearer to the old rate.
    return measured < rate ? fmax(measured, earlier) : fmin(measured, earlier);
}

static Place slower_place(const Rates *rates) {
    return rates->multiply[GPU] < rates->multiply[HOST] ? GPU : HOST;
}

// 0 for equal rates, and near 1 if one device is far faster.
static double disparity(const Rates *rates) {
    return fabs(rates->multiply[GPU] - rates->multiply[HOST]) /
           (rates->multiply[GPU] + rates->multiply[HOST]);
}

static bool is_far_slower(const Rates *rates, Place place) {
    return place == slower_place(rates) && disparity(rates) > 0.6;
}

void balancer_observe(Balancer *balancer, const Observation *observation) {
    Rates *rates = &balancer->rates;
    for (Place place = 0; place < PLACE_COUNT; place++) {
        if (observation->seconds[place] <= 0)
            continue;
        const double before = rates->multiply[place];
        const double measured = observation->flops[place] / observation->seconds[place];
        double after = corrected(before, measured, &balancer->doubted.multiply[place]);
        if (is_far_slower(rates, place) && !is_sudden(before, measured))
            after = fmin(after, measured);
        // The measured step and the running one were planned at too high a rate, so both run late.
        if (is_sudden(before, after) && after < before)
            balancer->late[place] = (observation->flops[place] + balancer->planned_flops[place]) *
                                    (1 / after - 1 / before);
        rates->multiply[place] = after;
    }
    if (observation->link_seconds > 0)
        rates->link = corrected(rates->link, observation->link_bytes / observation->link_seconds,
                                &balancer->doubted.link);
}

// One low measurement of a far slower device is enough to plan with. That costs little if it was
// an outlier, and ignoring it costs much if it was not.
static Rates rates_to_plan_with(const Balancer *balancer) {
    Rates rates = balancer->rates;
    for (Place place = 0; place < PLACE_COUNT; place++)
        if (is_far_slower(&balancer->rates, place) && balancer->doubted.multiply[place] > 0)
            rates.multiply[place] = fmin(rates.multiply[place], balancer->doubted.multiply[place]);
    return rates;
}

static double flops_per_column(const StepWork *work) {
    return 2.0 * work->rows * work->depth;
}

// When the later device would finish, if the GPU updated this many columns.
static double finish_time(const Balancer *balancer, const StepWork *work, int64_t gpu_columns) {
    const Rates planned = rates_to_plan_with(balancer), *rates = &planned;
    const double column_flops = flops_per_column(work);
    const int64_t cpu_columns = work->columns - gpu_columns;
    double seconds[PLACE_COUNT] = {
        [HOST] = cpu_columns * column_flops / rates->multiply[HOST],
        [GPU] = gpu_columns * column_flops / rates->multiply[GPU],
    };
    // A borrower goes no faster than its tiles arrive.
    const Place borrower = gpu_columns > work->gpu_columns ? GPU : HOST;
    const double borrowed = fabs((double)(gpu_columns - work->gpu_columns));
    seconds[borrower] =
        fmax(seconds[borrower],
             borrowed * work->rows * matrix_element_bytes(work->precision) / rates->link);
    // Nor can it start before the other device has solved for their U.
    seconds[borrower] += borrowed * work->depth * work->depth / rates->multiply[!borrower];
    if (cpu_columns > 0)
        seconds[HOST] += work->cpu_other_seconds + balancer->late[HOST];
    if (gpu_columns > 0)
        seconds[GPU] += balancer->late[GPU];
    seconds[slower_place(rates)] *= 1 + CAUTION * disparity(rates);
    return fmax(seconds[HOST], seconds[GPU]);
}

// With both devices at work, the time falls while the CPU is the later one and rises after that.
static int64_t fastest_split(const Balancer *balancer, const StepWork *work) {
    int64_t low = smaller(1, work->columns), high = work->columns;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (finish_time(balancer, work, middle + 1) < finish_time(balancer, work, middle))
            low = middle + 1;
        else
            high = middle;
    }
    return finish_time(balancer, work, 0) < finish_time(balancer, work, low) ? 0 : low;
}

int64_t balancer_split(Balancer *balancer, const StepWork *work) {
    const Rates *rates = &balancer->rates;
    const bool gpu_is_slower = slower_place(rates) == GPU;
    const int64_t best = fastest_split(balancer, work);
    int64_t slower_columns = gpu_is_slower ? best : work->columns - best;

    // A few columns run far below the device's rate, and cost a round trip all the same.
    const int64_t least_width = smaller(32, divide_up(work->depth, 8));
    if (slower_columns < least_width ||
        (double)slower_columns < LEAST_SHARE * (double)work->columns)
        slower_columns = 0;
    // A device with no share would never be measured again, so now and then it gets a small one.
    balancer->steps_unmeasured = slower_columns > 0 ? 0 : balancer->steps_unmeasured + 1;
    const bool in_doubt = balancer->doubted.multiply[slower_place(rates)] > 0;
    if (balancer->steps_unmeasured >= (in_doubt ? 1 : STEPS_BETWEEN_PROBES) &&
        work->columns >= 256 * least_width &&
        work->cpu_other_seconds < finish_time(balancer, work, best) / 2) {
        balancer->steps_unmeasured = 0;
        slower_columns = 2 * least_width;
    }
    const int64_t gpu_columns = gpu_is_slower ? slower_columns : work->columns - slower_columns;
    balancer->planned_flops[GPU] = (double)gpu_columns * flops_per_column(work);
    balancer->planned_flops[HOST] = (double)(work->columns - gpu_columns) * flops_per_column(work);
    balancer->late[HOST] = balancer->late[GPU] = 0;
    return gpu_columns;
}

// Each element crosses once each way, for 2 NB flops.
double borrowing_rate(double link, int64_t nb, Format precision) {
    return 2 * (double)nb * link / (double)matrix_element_bytes(precision);
}

// The CPU must borrow whatever the GPU stores of its share, and the link may be too slow for that.
double host_part(const Rates *rates, int64_t nb, Format precision) {
    const double cpu = rates->multiply[HOST], gpu = rates->multiply[GPU];
    if (gpu < cpu)
        return 1;
    return cpu <= borrowing_rate(rates->link, nb, precision) ? 0 : 1 - 0.75 * gpu / (cpu + gpu);
}
