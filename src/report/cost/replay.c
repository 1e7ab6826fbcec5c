#include "replay.h"

#include <math.h>

// Starts that lie closer than a 24th of the deadline would meet much the same prices.
enum { STARTS_PER_DEADLINE = 24, MOST_STARTS = 1000 };

// Times since 1970 are rounded to a fraction of this.
static const double TIME_SLACK = 1e-6;

Period period_of(const History *history, double deadline) {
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

Availability availability_open(const Zone *zone) {
    double *meter = new_array(zone->count, sizeof *meter);
    for (int i = 1; i < zone->count; i++) {
        const PriceChange *before = &zone->changes[i - 1];
        meter[i] = meter[i - 1] + before->price * (zone->changes[i].time - before->time) / HOUR;
    }
    return (Availability){zone, meter, new_array(zone->count, sizeof(Span)), 0};
}

void availability_close(Availability *availability) {
    free(availability->meter);
    free(availability->spans);
}

void availability_set_bid(Availability *availability, double bid) {
    const Zone *zone = availability->zone;
    Span *open = NULL;
    availability->span_count = 0;
    for (int i = 0; i < zone->count; i++) {
        const double time = zone->changes[i].time, paid = availability->meter[i];
        if (!open && zone->changes[i].price <= bid) {
            open = &availability->spans[availability->span_count++];
            *open = (Span){time, INFINITY, paid, INFINITY};
        } else if (open && zone->changes[i].price > bid) {
            *open = (Span){open->from, time, open->paid_from, paid};
            open = NULL;
        }
    }
}

double seconds_between_interruptions(const Availability *availability, const Period *period) {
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

// The meter's reading `offset` seconds after `time`.
static double meter_at(const Availability *availability, double time, double offset) {
    const PriceChange *changes = availability->zone->changes;
    int low = 0, high = availability->zone->count;
    while (high - low > 1) {
        const int middle = (low + high) / 2;
        *(changes[middle].time - time <= offset ? &low : &high) = middle;
    }
    return availability->meter[low] +
           changes[low].price * (time - changes[low].time + offset) / HOUR;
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
        const double paid = up == span->from ? span->paid_from : meter_at(availability, up, 0);
        if (needed <= span->until - up + TIME_SLACK) {
            run.dollars += meter_at(availability, up, needed) - paid;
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

Replayed replay(const Workload *workload, const Availability *availability, const Period *period,
                Schedule schedule) {
    Replayed all = {.mean.schedule = schedule};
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
