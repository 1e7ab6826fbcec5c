#include "bids.h"

#include <math.h>

// A bid takes time in proportion to its zone's prices, so a long history gets fewer bids.
enum { BIDS_TIMES_PRICES = 5000000 };

static const double SAME_SHARE = 1e-9;

bool meets_deadline(const Offer *offer) {
    return isfinite(offer->result.mean.dollars);
}

static Offer no_offer(const Zone *zone) {
    return (Offer){zone, 0, {{{0, 0}, INFINITY, INFINITY, INFINITY}, INFINITY}};
}

// The cheaper, then the faster, then the one found first.
static void keep_better(Offer *kept, const Offer *other) {
    const Outcome *old = &kept->result.mean, *new = &other->result.mean;
    if (new->dollars < old->dollars *(1 - SAME_SHARE) ||
        (new->dollars <= old->dollars *(1 + SAME_SHARE) &&
         new->seconds < old->seconds *(1 - SAME_SHARE)))
        *kept = *other;
}

static int ascending(const void *a, const void *b) {
    return compare_numbers(*(const double *)a, *(const double *)b);
}

// A bid between two of these fares like the lower. Returns their count.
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

typedef struct {
    const Workload *workload;
    const Schedule *given;
    int most_bids;
    Bids *bids;
} Search;

static Offer make_offer(const Search *search, const Availability *availability, double bid,
                        Schedule schedule) {
    return (Offer){availability->zone, bid,
                   replay(search->workload, availability, &search->bids->period, schedule)};
}

// Saves are tried around Young's interval, sqrt(2 x save x time between interruptions). A finer
// search would only fit them to the moments at which this history happened to rise.
static void try_bid(const Search *search, const Availability *availability, double bid,
                    Offer *best) {
    static const double factors[] = {1, 2, 0.5};
    const Workload *workload = search->workload;
    Offer offer = make_offer(search, availability, bid, (Schedule){0});
    keep_better(best, &offer);
    const double between = seconds_between_interruptions(availability, &search->bids->period);
    for (int i = 0; i < COUNT_OF(factors) && can_save(workload) && isfinite(between); i++) {
        const double interval = ceil(factors[i] * sqrt(2 * workload->save.seconds * between));
        const Schedule schedule = schedule_every(workload, interval);
        if (schedule.saves == 0)
            continue;
        offer = make_offer(search, availability, bid, schedule);
        keep_better(best, &offer);
    }
    if (search->given) {
        offer = make_offer(search, availability, bid, *search->given);
        keep_better(best, &offer);
        keep_better(&search->bids->as_given, &offer);
    }
}

static Offer search_zone(const Search *search, const Zone *zone) {
    double *prices = new_array(zone->count, sizeof *prices);
    const int count = list_prices(zone, prices), tried = (int)smaller(count, search->most_bids);
    search->bids->thinned |= tried < count;
    Availability availability = availability_open(zone);
    Offer best = no_offer(zone);
    // The highest price is always among them: that bid is never interrupted.
    for (int64_t i = 1; i <= tried; i++) {
        const double bid = prices[i * count / tried - 1];
        availability_set_bid(&availability, bid);
        try_bid(search, &availability, bid, &best);
    }
    availability_close(&availability);
    free(prices);
    return best;
}

void find_bids(const Workload *workload, const History *history, double deadline,
               const Schedule *given, Bids *bids) {
    *bids = (Bids){
        .period = period_of(history, deadline), .best = no_offer(NULL), .as_given = no_offer(NULL)};
    const Search search = {workload, given, BIDS_TIMES_PRICES / history->count, bids};
    for (int i = 0; i < history->zone_count; i++) {
        bids->of_zone[i] = search_zone(&search, &history->zones[i]);
        keep_better(&bids->best, &bids->of_zone[i]);
    }
}
