// Plays bids against a history of prices, from many starts, to find the cheapest.
#include "estimate.h"

#include <math.h>

// Starts that lie closer than a 24th of the deadline would meet much the same prices.
enum { STARTS_PER_DEADLINE = 24, MOST_STARTS = 1000 };

// In seconds. It covers the rounding error of a time since 1970.
static const double TIME_SLACK = 1e-6;

// A stretch of time in which the price is no higher than the bid.
typedef struct {
    double from, until;
    double paid_from, paid_until; // the zone's `spent` at those times
} Span;

// A zone as one bid sees it.
typedef struct {
    const Zone *zone;
    double bid;
    double *spent; // what one instance has cost since the zone's first change, at each change
    Span *spans;
    int span_count;
} Availability;

static Period period_of(const History *history, double deadline) {
    Period period = {.from = -INFINITY, .until = -INFINITY, .deadline = deadline};
    for (const Zone *zone = history->zones; zone < history->zones + history->zone_count; zone++) {
        period.from = fmax(period.from, zone->changes[0].time);
        period.until = fmax(period.until, zone->changes[zone->count - 1].time);
    }
    const double room = fmax(0, period.until - period.from - deadline);
    period.starts = (int)fmin(MOST_STARTS, 1 + floor(room * STARTS_PER_DEADLINE / deadline));
    period.spacing = period.starts > 1 ? room / (period.starts - 1) : 0;
    return period;
}

static Availability availability_in(const Zone *zone, Arena *arena) {
    double *spent = arena_array(arena, zone->count, sizeof *spent);
    for (int i = 1; i < zone->count; i++) {
        const PriceChange *before = &zone->changes[i - 1];
        spent[i] = spent[i - 1] +
                   before->price * (zone->changes[i].time - before->time) / SECONDS_PER_HOUR;
    }
    return (Availability){zone, 0, spent, arena_array(arena, zone->count, sizeof(Span)), 0};
}

static void availability_set_bid(Availability *availability, double bid) {
    const Zone *zone = availability->zone;
    Span *open = NULL;
    availability->bid = bid;
    availability->span_count = 0;
    for (int i = 0; i < zone->count; i++) {
        const double time = zone->changes[i].time, paid = availability->spent[i];
        if (!open && zone->changes[i].price <= bid) {
            open = &availability->spans[availability->span_count++];
            *open = (Span){time, INFINITY, paid, INFINITY};
        } else if (open && zone->changes[i].price > bid) {
            *open = (Span){open->from, time, open->paid_from, paid};
            open = NULL;
        }
    }
}

// The period's time in which price <= bid, divided by the interruptions. Infinite without any.
static double seconds_between_interruptions(const Availability *availability,
                                            const Period *period) {
    double held = 0;
    int interruptions = 0;
    for (int i = 0; i < availability->span_count; i++) {
        const Span *span = &availability->spans[i];
        if (span->until <= period->from)
            continue;
        held += fmin(span->until, period->until) - fmax(span->from, period->from);
        interruptions += isfinite(span->until) != 0;
    }
    return interruptions ? held / interruptions : INFINITY;
}

// What one instance has cost `offset` seconds after `time`.
static double spent_at(const Availability *availability, double time, double offset) {
    const PriceChange *changes = availability->zone->changes;
    int low = 0, high = availability->zone->count;
    while (high - low > 1) {
        const int middle = (low + high) / 2;
        *(changes[middle].time - time <= offset ? &low : &high) = middle;
    }
    return availability->spent[low] +
           changes[low].price * (time - changes[low].time + offset) / SECONDS_PER_HOUR;
}

// `span` is the first that ends after `start`.
static Outcome run_once(const Workload *workload, const Availability *availability,
                        const Span *span, double start, double deadline, Schedule schedule) {
    const double period = schedule.interval + workload->save.seconds;
    Outcome run = {.schedule = schedule};
    double saves = 0;
    for (; span < availability->spans + availability->span_count; span++) {
        const double up =
            fmax(span->from, start) + (run.interruptions > 0 ? workload->restart.seconds : 0);
        if (up >= span->until)
            continue;
        const double resume = saves > 0 ? workload->resume.seconds : 0;
        const double needed = resume + workload->run_seconds - saves * schedule.interval +
                              (schedule.saves - saves) * workload->save.seconds;
        run.seconds = up - start + needed;
        if (run.seconds > deadline + TIME_SLACK)
            break;
        const double paid = up == span->from ? span->paid_from : spent_at(availability, up, 0);
        if (needed <= span->until - up + TIME_SLACK) {
            run.dollars += spent_at(availability, up, needed) - paid;
            return run;
        }
        run.dollars += span->paid_until - paid;
        run.interruptions++;
        // The j-th save from here is on disk after resume + j period + lag.
        const double useful = span->until - up - resume - write_lag(workload) + TIME_SLACK;
        if (schedule.saves > 0 && useful > 0)
            saves = fmin(schedule.saves, saves + floor(useful / period));
    }
    return (Outcome){schedule, INFINITY, INFINITY, INFINITY};
}

static Offer replay(const Workload *workload, const Availability *availability,
                    const Period *period, Schedule schedule) {
    Offer all = {availability->zone, availability->bid, .mean.schedule = schedule};
    const Span *span = availability->spans, *end = span + availability->span_count;
    for (int i = 0; i < period->starts && isfinite(all.longest_seconds); i++) {
        const double start = period->from + i * period->spacing;
        while (span < end && span->until <= start)
            span++;
        const Outcome run =
            run_once(workload, availability, span, start, period->deadline, schedule);
        all.mean.seconds += run.seconds / period->starts;
        all.mean.dollars += run.dollars * workload->instances / period->starts;
        all.mean.interruptions += run.interruptions / period->starts;
        all.longest_seconds = fmax(all.longest_seconds, run.seconds);
    }
    return all;
}

// A bid takes time in proportion to its zone's prices, so a long history gets fewer bids.
enum { BIDS_TIMES_PRICES = 5000000 };

static const double SAME_SHARE = 1e-9;

bool meets_deadline(const Offer *offer) {
    return isfinite(offer->mean.dollars);
}

static Offer no_offer(const Zone *zone) {
    return (Offer){zone, 0, {{0, 0}, INFINITY, INFINITY, INFINITY}, INFINITY};
}

// The cheaper, then the faster, then the one found first.
static void keep_better(Offer *kept, Offer offer) {
    const Outcome old = kept->mean, new = offer.mean;
    const double less = 1 - SAME_SHARE, more = 1 + SAME_SHARE;
    if (new.dollars < less * old.dollars ||
        (new.dollars <= more *old.dollars &&new.seconds < less *old.seconds))
        *kept = offer;
}

// The zone's different prices, in rising order; a bid between two fares like the lower. Returns
// their count.
static int list_prices(const Zone *zone, double *prices) {
    for (int i = 0; i < zone->count; i++)
        prices[i] = zone->changes[i].price;
    qsort(prices, zone->count, sizeof *prices, ascending);
    int count = 1;
    for (int i = 1; i < zone->count; i++)
        if (prices[i] != prices[count - 1])
            prices[count++] = prices[i];
    return count;
}

// Saves are tried around Young's interval, sqrt(2 x save x time between interruptions). A finer
// search would only fit them to the moments at which this history happened to rise.
static void try_schedules(const Workload *workload, const Availability *availability,
                          const Period *period, Offer *best) {
    static const double factors[] = {1, 2, 0.5};
    keep_better(best, replay(workload, availability, period, (Schedule){0}));
    const double between = seconds_between_interruptions(availability, period);
    for (int i = 0; i < COUNT_OF(factors) && can_save(workload) && isfinite(between); i++) {
        const double interval = ceil(factors[i] * sqrt(2 * workload->save.seconds * between));
        const Schedule schedule = schedule_every(workload, interval);
        if (schedule.saves > 0)
            keep_better(best, replay(workload, availability, period, schedule));
    }
}

static Offer search_zone(const Workload *workload, const Zone *zone, const Schedule *given,
                         int most_bids, Bids *bids) {
    Arena arena = {0};
    double *prices = arena_array(&arena, zone->count, sizeof *prices);
    const int count = list_prices(zone, prices), tried = (int)smaller(count, most_bids);
    bids->thinned |= tried < count;
    Availability availability = availability_in(zone, &arena);
    Offer best = no_offer(zone);
    // The highest price is always among them: that bid is never interrupted.
    for (int64_t i = 1; i <= tried; i++) {
        availability_set_bid(&availability, prices[i * count / tried - 1]);
        try_schedules(workload, &availability, &bids->period, &best);
        if (given) {
            const Offer offer = replay(workload, &availability, &bids->period, *given);
            keep_better(&best, offer);
            keep_better(&bids->as_given, offer);
        }
    }
    arena_free(&arena);
    return best;
}

Bids find_bids(const Workload *workload, const History *history, double deadline,
               const Schedule *given) {
    const int most_bids = BIDS_TIMES_PRICES / history->count;
    Bids bids = {period_of(history, deadline), .best = no_offer(NULL), .as_given = no_offer(NULL)};
    for (int i = 0; i < history->zone_count; i++) {
        bids.of_zone[i] = search_zone(workload, &history->zones[i], given, most_bids, &bids);
        keep_better(&bids.best, bids.of_zone[i]);
    }
    return bids;
}
