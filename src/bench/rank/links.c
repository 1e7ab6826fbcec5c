// What messages cost within a node and between nodes. The nodes measure in pairs, all at once, so
// this takes as long on any number of them.
#include "context.h"

// Like shared memory, and like a port of 200 Gb/s for each GPU or for each node without one.
static const MessageLink USUAL_WITHIN_NODE = {8e9, 1e-6}, USUAL_BETWEEN_NODES = {25e9, 5e-6};
static const double USUAL_PEER_RATE = 200e9;

enum { LARGE_MESSAGE = 1 << 20, MOST_STREAMS = 8 };

// The least time, over some rounds, that the node's slowest rank takes to send these bytes to its
// partner and hear back. The lower rank of a pair sends. 0 on a node where no rank does.
static double round_trip_seconds(const Job *job, int partner, int64_t bytes) {
    const int rounds = bytes < LARGE_MESSAGE ? 8 : 3;
    char *data = new_array(bytes, 1);
    memset(data, 1, bytes); // so that the sender has real pages
    double least = INFINITY;
    for (int round = 0; round < rounds; round++) {
        double seconds = 0;
        if (partner > job->all.rank) {
            group_receive(job->all, data, 1, partner); // it is ready
            const double began = clock_seconds();
            group_send(job->all, data, bytes, partner);
            group_receive(job->all, data, 1, partner);
            seconds = seconds_since(began);
        } else if (partner != NO_PARTNER) {
            group_send(job->all, data, 1, partner);
            group_receive(job->all, data, bytes, partner);
            group_send(job->all, data, 1, partner);
        }
        least = fmin(least, group_reduce_one(job->node, REDUCE_MAX, seconds));
    }
    free(data);
    return least;
}

// The median of the nodes' values that are positive, or NaN if none is.
static double median_of_nodes(const Job *job, double value) {
    double *values = new_array(job->all.size, sizeof *values);
    group_gather_to_all(job->all, &(double){job->node.rank == 0 ? value : 0}, values, sizeof value);
    int count = 0;
    for (int rank = 0; rank < job->all.size; rank++)
        if (values[rank] > 0)
            values[count++] = values[rank];
    qsort(values, count, sizeof *values, ascending);
    const double median = count > 0 ? values[(count - 1) / 2] : NAN;
    free(values);
    return median;
}

// The time of a large message's bytes, which noise must not make vanish.
static double flow_seconds(const Job *job, int partner, double latency) {
    const double seconds = round_trip_seconds(job, partner, LARGE_MESSAGE);
    return fmax(seconds - 2 * latency, seconds / 4);
}

// NaN if no rank has a partner.
static MessageLink measure_link(const Job *job, int partner) {
    const double latency = median_of_nodes(job, round_trip_seconds(job, partner, 1)) / 2;
    const double flow = median_of_nodes(job, flow_seconds(job, partner, latency));
    return (MessageLink){LARGE_MESSAGE / flow, latency};
}

// The rank with this place on that node. `nodes` has the first rank of each rank's node.
static int rank_on_node(const int *nodes, int ranks, int node, int place) {
    for (int rank = 0; rank < ranks; rank++)
        if (nodes[rank] == node && place-- == 0)
            return rank;
    return NO_PARTNER;
}

// The node that is half of the job away, and so likely to be on another switch.
static int partner_node(const int *nodes, int ranks, int mine) {
    int *firsts = new_array(ranks, sizeof *firsts), count = 0, place = 0;
    for (int rank = 0; rank < ranks; rank++) {
        place = rank == mine ? count : place;
        if (nodes[rank] == rank)
            firsts[count++] = rank;
    }
    const int half = count / 2;
    const int partner = place < 2 * half ? firsts[(place + half) % (2 * half)] : NO_PARTNER;
    free(firsts);
    return partner;
}

// Several streams from a node take as much longer than one as there are streams to a port.
static double measure_ranks_per_port(const Job *job, int partner, MessageLink link) {
    const int streams = (int)group_reduce_one(job->node, REDUCE_SUM, partner > job->all.rank);
    const double slowdown = flow_seconds(job, partner, link.latency) * link.rate / LARGE_MESSAGE;
    const double ports = fmin(fmax(round(streams / slowdown), 1), streams);
    return ceil(median_of_nodes(job, streams > 0 ? job->node.size / ports : 0));
}

RecordedLinks measure_links(const RankContext *ctx) {
    const Job *job = ctx->job;
    const int ranks = job->all.size, place = job->node.rank, node = ctx->node_index;
    int *nodes = new_array(ranks, sizeof *nodes);
    group_gather_to_all(job->all, &node, nodes, sizeof node);
    const int neighbour = rank_on_node(nodes, ranks, node, place ^ 1);
    const int partner = rank_on_node(nodes, ranks, partner_node(nodes, ranks, node), place);
    free(nodes);
    const MessageLink near = measure_link(job, neighbour);
    const MessageLink far = measure_link(job, place == 0 ? partner : NO_PARTNER);
    return (RecordedLinks){.exists = true,
                           .node_gbs = near.rate / 1e9,
                           .node_latency_us = near.latency * 1e6,
                           .network_gbs = far.rate / 1e9,
                           .network_latency_us = far.latency * 1e6,
                           .ranks_per_port = measure_ranks_per_port(
                               job, place < MOST_STREAMS ? partner : NO_PARTNER, far)};
}

RecordedLinks rank_measure_links(RankContext *ctx) {
    const bool has_choice = ctx->options->balance.kind != BALANCE_OFF && ctx->job->all.size > 1;
    if (has_choice && !ctx->links.exists && !ctx->options->reproducible &&
        !ctx->run_settings.is_plan)
        ctx->links = measure_links(ctx);
    return ctx->links;
}

// A coarse clock can time a large message but not a small one, which leaves the latency NaN.
static MessageLink link_or_usual(double gbs, double latency_us, MessageLink usual) {
    return (MessageLink){gbs > 0 ? gbs * 1e9 : usual.rate,
                         latency_us > 0 ? latency_us / 1e6 : usual.latency};
}

// The rate of the routes that the GPUs take, or `by_host` if they have none. A byte takes the mean
// of the pairs' times. Where times must not count, a direct route within a node is taken to be
// NVLink.
static double rate_between_gpus(const RankContext *ctx, Span span, double by_host) {
    const bool is_measured = goes_by_route_times(ctx);
    double pairs = 0, seconds = 0;
    for (Route route = 0; route < ROUTE_COUNT; route++) {
        const RouteUse *use = &ctx->job_profile.routes.uses[span][route];
        const double usual = span == WITHIN_NODE && route != ROUTE_HOST ? USUAL_PEER_RATE : by_host;
        pairs += (double)use->pairs;
        seconds += (double)use->pairs / (is_measured && use->passed > 0 ? use->rate : usual);
    }
    return pairs > 0 ? pairs / seconds : by_host;
}

// The latencies stay MPI's, since most small messages are the hosts' searches for pivots.
Interconnect rank_links(const RankContext *ctx) {
    const RecordedLinks *found = &ctx->links;
    Interconnect links = {
        link_or_usual(found->node_gbs, found->node_latency_us, USUAL_WITHIN_NODE),
        link_or_usual(found->network_gbs, found->network_latency_us, USUAL_BETWEEN_NODES),
        found->ranks_per_port > 0 ? (int)found->ranks_per_port
        : job_has_gpu(ctx)        ? 1
                                  : 0};
    links.within_node.rate = rate_between_gpus(ctx, WITHIN_NODE, links.within_node.rate);
    links.between_nodes.rate = rate_between_gpus(ctx, BETWEEN_NODES, links.between_nodes.rate);
    // A node's GPUs had their trials at once, so each one's rate is its part of a port's.
    if (goes_by_route_times(ctx) &&
        ctx->job_profile.routes.uses[BETWEEN_NODES][ROUTE_HOST].passed > 0)
        links.ranks_per_port = 1;
    return links;
}
