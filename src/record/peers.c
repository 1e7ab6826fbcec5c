#include "peers.h"

Peer peer_of(const JobProfile *job, int rank, int threads, double rate) {
    const RankProfile *profile = &job->profiles[rank];
    return (Peer){rank,    profile->gpu.model, profile->cpu_model, profile->gpu_sharers,
                  threads, .rate = rate};
}

static int compare_hardware(const Peer *a, const Peer *b) {
    int order = strcmp(a->gpu_model, b->gpu_model);
    order = order ? order : compare_numbers(a->gpu_sharers, b->gpu_sharers);
    order = order ? order : strcmp(a->cpu_model, b->cpu_model);
    return order ? order : compare_numbers(a->threads, b->threads);
}

static int by_hardware_and_rate(const void *a, const void *b) {
    const Peer *first = a, *second = b;
    int order = compare_hardware(first, second);
    order = order ? order : compare_numbers(first->rate, second->rate);
    return order ? order : first->rank - second->rank;
}

int count_alike(const Peer *peers, int count) {
    int alike = 1;
    while (alike < count && compare_hardware(peers, &peers[alike]) == 0)
        alike++;
    return alike;
}

// Of an even count it is the upper one, so that the slower of two stands out.
const Peer *median_peer(const Peer *alike, int count) {
    int unrated = 0;
    while (unrated < count && alike[unrated].rate <= 0)
        unrated++;
    return unrated < count ? &alike[(unrated + count) / 2] : NULL;
}

double median_rate(const Peer *alike, int count) {
    const Peer *median = median_peer(alike, count);
    return median ? median->rate : 0;
}

void compare_with_peers(Peer *peers, int count) {
    qsort(peers, count, sizeof *peers, by_hardware_and_rate);
    for (int first = 0, alike; first < count; first += alike) {
        alike = count_alike(peers + first, count - first);
        const double median = median_rate(peers + first, alike);
        for (Peer *peer = peers + first; peer < peers + first + alike; peer++)
            peer->of_median = peer->rate > 0 ? peer->rate / median : 0;
    }
}

int slow_peers_first(const void *a, const void *b) {
    const Peer *first = a, *second = b;
    const int order = compare_numbers(is_slow(first) ? first->of_median : 1,
                                      is_slow(second) ? second->of_median : 1);
    return order ? order : first->rank - second->rank;
}
