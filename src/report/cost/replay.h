// One bid, played against one zone's prices from many starts.
#pragma once

#include "workload.h"

// The part of a history that every zone has prices for, and the starts within it.
typedef struct {
    double from, until, deadline;
    int starts;
    double spacing;
} Period;

// A stretch of time in which the price is no higher than the bid.
typedef struct {
    double from, until;
    double paid_from, paid_until; // the meter's readings there
} Span;

// A zone as one bid sees it.
typedef struct {
    const Zone *zone;
    double *meter; // what one instance has cost since the zone's first change, at each change
    Span *spans;
    int span_count;
} Availability;

typedef struct {
    Outcome mean; // infinite if any start misses the deadline
    double longest_seconds;
} Replayed;

Period period_of(const History *history, double deadline);

Availability availability_open(const Zone *zone);
void availability_set_bid(Availability *availability, double bid);
void availability_close(Availability *availability);
// The time that the bid holds within the period, over how often it is outbid. Infinite if never.
double seconds_between_interruptions(const Availability *availability, const Period *period);

Replayed replay(const Workload *workload, const Availability *availability, const Period *period,
                Schedule schedule);
