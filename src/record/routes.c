#include "routes.h"

#include "base/units.h"

static const char *const SPAN_NAMES[SPAN_COUNT] = {"node", "network"};

const char *route_label(Route route) {
    static const char *const labels[ROUTE_COUNT] = {"the host", "peer copies", "GPU-aware MPI"};
    return labels[route];
}

const char *span_label(Span span) {
    return span == WITHIN_NODE ? "within a node" : "between nodes";
}

static void summarise_use(const JobRoutes *routes, Span span, Route route, RouteUse *use) {
    double *rates = new_array(routes->trial_count, sizeof *rates);
    double *latencies = new_array(routes->trial_count, sizeof *latencies);
    for (int i = 0; i < routes->trial_count; i++) {
        const RouteTrial *trial = &routes->trials[i];
        if (trial->span != span || trial->route != route)
            continue;
        if (trial->outcome == TRIAL_PASSED) {
            rates[use->passed] = trial->rate;
            latencies[use->passed++] = trial->latency;
        } else {
            use->failed++;
        }
    }
    qsort(rates, use->passed, sizeof *rates, ascending);
    qsort(latencies, use->passed, sizeof *latencies, ascending);
    use->least_rate = rates[0];
    use->rate = rates[(use->passed - 1) / 2];
    use->latency = latencies[use->passed / 2];
    free(rates);
    free(latencies);
}

void summarise_trials(JobRoutes *routes) {
    for (Span span = 0; span < SPAN_COUNT; span++)
        for (Route route = 0; route < ROUTE_COUNT; route++)
            summarise_use(routes, span, route, &routes->uses[span][route]);
}

int64_t pairs_by_route(const JobRoutes *routes, Route route) {
    return routes->uses[WITHIN_NODE][route].pairs + routes->uses[BETWEEN_NODES][route].pairs;
}

bool has_routes(const JobRoutes *routes) {
    return pairs_by_route(routes, ROUTE_HOST) + pairs_by_route(routes, ROUTE_PEER) +
               pairs_by_route(routes, ROUTE_GPU_MPI) >
           0;
}

const char *why_not_direct(const JobRoutes *routes) {
    for (Span span = 0; span < SPAN_COUNT; span++)
        for (Route route = ROUTE_PEER; route < ROUTE_COUNT; route++)
            if (routes->uses[span][ROUTE_HOST].pairs > 0 && routes->uses[span][route].failed > 0)
                return routes->failures[route].text;
    return NULL;
}

String describe_failure(const JobRoutes *routes, Route route) {
    int64_t failed = 0, tried = 0, through_host = 0;
    for (Span span = 0; span < SPAN_COUNT; span++) {
        const RouteUse *uses = routes->uses[span];
        failed += uses[route].failed;
        tried += uses[route].failed + uses[route].passed;
        through_host += uses[route].failed > 0 ? uses[ROUTE_HOST].pairs : 0;
    }
    String text = string_printf("messages through %s failed in %lld of %s", route_label(route),
                                (long long)failed, format_count(tried, "trial").text);
    if (through_host > 0)
        string_append(&text, ", ", "and %s of GPUs will use the host",
                      format_count(through_host, "pair").text);
    return text;
}

// The model has one figure for all pairs, so it gets the slowest one's. A copy within one card says
// nothing of the link between two.
RouteFigures route_figures(const JobRoutes *routes) {
    RouteFigures figures = {NAN, NAN, NAN};
    bool tried_direct = false;
    for (int i = 0; i < routes->trial_count; i++) {
        const RouteTrial *trial = &routes->trials[i];
        const bool passed = trial->outcome == TRIAL_PASSED;
        tried_direct |= trial->route != ROUTE_HOST;
        if (trial->route == ROUTE_GPU_MPI)
            figures.gpu_aware_mpi = fmin(figures.gpu_aware_mpi, passed);
        if (trial->route != ROUTE_PEER || trial->on_one_gpu)
            continue;
        figures.peer_gbs = fmin(figures.peer_gbs, passed ? trial->rate / 1e9 : 0);
        figures.peer_latency_us =
            fmax(figures.peer_latency_us, passed ? trial->latency * 1e6 : NAN);
    }
    // Within a node, an MPI that is not GPU-aware has no trials.
    if (tried_direct && isnan(figures.gpu_aware_mpi))
        figures.gpu_aware_mpi = 0;
    return figures;
}

RecordedRoutes describe_routes(const JobRoutes *routes, bool has_speeds, Arena *arena) {
    RecordedRoutes described = {0};
    for (Span span = 0; span < SPAN_COUNT; span++)
        for (Route route = 0; route < ROUTE_COUNT; route++) {
            const RouteUse *use = &routes->uses[span][route];
            if (use->pairs + use->passed + use->failed == 0)
                continue;
            const RecordedRoute entry = {.span = SPAN_NAMES[span],
                                         .route = route_name(route),
                                         .pairs = use->pairs,
                                         .passed = use->passed,
                                         .failed = use->failed,
                                         .reason =
                                             use->failed > 0 ? routes->failures[route].text : "",
                                         .gbs = has_speeds ? use->rate / 1e9 : 0,
                                         .least_gbs = has_speeds ? use->least_rate / 1e9 : 0,
                                         .latency_us = has_speeds ? use->latency * 1e6 : 0};
            APPEND(arena, described, entry);
        }
    return described;
}

RecordedTrial describe_trial(const RouteTrial *trial, bool has_speeds, Arena *arena) {
    static const char *const outcomes[] = {
        [TRIAL_PASSED] = "passed", [TRIAL_REFUSED] = "refused", [TRIAL_WRONG_DATA] = "wrong data"};
    RecordedTrial described = {.route = route_name(trial->route),
                               .outcome = outcomes[trial->outcome],
                               .gbs = has_speeds ? trial->rate / 1e9 : 0,
                               .latency_us = has_speeds ? trial->latency * 1e6 : 0};
    APPEND(arena, described.ranks, trial->ranks[0]);
    APPEND(arena, described.ranks, trial->ranks[1]);
    return described;
}

String format_bytes_sent(const RecordedTest *test) {
    double bytes[ROUTE_COUNT] = {0};
    int gpus = 0;
    FOR_EACH(rank, test->ranks) {
        gpus += rank->position.exists && !same_string(rank->device, "cpu");
        bytes[ROUTE_HOST] += (double)rank->bytes_sent.host;
        bytes[ROUTE_PEER] += (double)rank->bytes_sent.peer;
        bytes[ROUTE_GPU_MPI] += (double)rank->bytes_sent.gpu_mpi;
    }
    String text = {""};
    for (Route route = 0; route < ROUTE_COUNT && gpus > 1; route++)
        if (bytes[route] > 0)
            string_append(&text, ", ", "%s through %s", format_bytes(bytes[route]).text,
                          route_label(route));
    return text;
}

// A record of a later release may have a route that this one does not know.
String format_route(const RecordedRoute *route) {
    const Span span =
        same_string(route->span, SPAN_NAMES[WITHIN_NODE]) ? WITHIN_NODE : BETWEEN_NODES;
    const char *label = route->route;
    for (Route known = 0; known < ROUTE_COUNT; known++)
        label = same_string(route->route, route_name(known)) ? route_label(known) : label;
    String text = string_printf("%s %s through %s", format_count(route->pairs, "pair").text,
                                span_label(span), label);
    if (route->gbs > 0)
        string_append(&text, ", ", "at %s GB/s", format_number(route->gbs).text);
    if (route->least_gbs > 0 && route->least_gbs < route->gbs / 2)
        string_append(&text, ", ", "but the slowest at %s", format_number(route->least_gbs).text);
    return text;
}
