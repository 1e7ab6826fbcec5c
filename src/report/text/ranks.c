// Who is slow. Like hardware shares a line, so that any number of ranks fits on a screen.
#include "record/peers.h"
#include "report.h"

enum { MAX_GROUPS = 12, MAX_NAMED = 8 };

// For one rank, or as means over several.
static void print_group(FILE *stream, const JobProfile *job, const TestResult *result,
                        const Peer *alike, int count) {
    const RankProfile *profile = &job->profiles[alike->rank];
    double wanted = 0, achieved = 0, waiting = 0;
    for (const Peer *peer = alike; peer < alike + count; peer++) {
        const RankResult *part = &result->ranks[peer->rank];
        wanted += part->share_wanted / count;
        achieved += part->matrix_share / count;
        waiting += waiting_seconds(part, seconds_here(result)) / count;
    }
    char who[200], rate[80] = "";
    if (count == 1)
        snprintf(who, sizeof who, "rank %d on %s", alike->rank, profile->host);
    else
        snprintf(who, sizeof who, "%d ranks on %s, each", count, profile->cpu_model);
    const int length = snprintf(rate, sizeof rate, "%.1f GF/s, ", median_rate(alike, count) / 1e9);
    if (count > 1)
        snprintf(rate + length, sizeof rate - length, "from %.1f to %.1f, ", alike->rate / 1e9,
                 alike[count - 1].rate / 1e9);
    say(stream, "  %s with %s%s%d thread%s: %sshare wanted %.3g%%, got %.3g%%, waited %.2f s", who,
        profile->gpu.model, profile->has_gpu ? " and " : "", alike->threads, plural(alike->threads),
        profile->simulated ? "" : rate, 100 * wanted, 100 * achieved, waiting);
}

// It reorders the peers.
static void print_slow_ranks(FILE *stream, const JobProfile *job, const TestResult *result,
                             Peer *peers, int count) {
    qsort(peers, count, sizeof *peers, slow_peers_first);
    int slow = 0;
    for (const Peer *peer = peers; peer < peers + count && is_slow(peer); peer++) {
        const RankProfile *profile = &job->profiles[peer->rank];
        if (slow++ < MAX_NAMED)
            say(stream,
                "  Slow: rank %d on %s%s%s, at %.0f%% of its peers' rate; its share is %.3g%%",
                peer->rank, profile->host, profile->has_gpu ? " with the GPU at " : "",
                profile->gpu.pci_address, 100 * peer->of_median,
                100 * result->ranks[peer->rank].matrix_share);
    }
    if (slow > MAX_NAMED)
        say(stream, "  Slow: %d more ranks, which the record lists", slow - MAX_NAMED);
}

void print_idle_ranks(FILE *stream, const JobProfile *job, const TestResult *result) {
    static const char *const reasons[] = {
        [SITS_BEYOND_GRID] = "the grid has no place for it",
        [SITS_TOO_SLOW] = "it would lower the score",
    };
    int idle = 0;
    for (int rank = 0; rank < result->rank_count; rank++)
        if (result->ranks[rank].sits_out && idle++ < MAX_NAMED)
            say(stream, "  Rank %d on %s sits out: %s", rank, job->profiles[rank].host,
                reasons[result->ranks[rank].sits_out]);
    if (idle > MAX_NAMED)
        say(stream, "  %d more ranks sit out", idle - MAX_NAMED);
}

void print_ranks(FILE *stream, const JobProfile *job, const TestResult *result) {
    Peer *peers = new_array(result->rank_count, sizeof *peers);
    int count = 0, printed = 0;
    double rate_sum = 0;
    for (int rank = 0; rank < result->rank_count; rank++) {
        const double rate = measured_rate(&result->ranks[rank]);
        if (rate > 0)
            peers[count++] = peer_of(job, rank, result->ranks[rank].threads, rate);
        rate_sum += rate;
    }
    compare_with_peers(peers, count);

    say(stream, "Ranks, in a %s layout:", result->weighted ? "weighted" : "block-cyclic");
    for (int lines = 0; lines < MAX_GROUPS && printed < count; lines++) {
        const int alike =
            result->rank_count <= MAX_NAMED ? 1 : count_alike(peers + printed, count - printed);
        print_group(stream, job, result, peers + printed, alike);
        printed += alike;
    }
    if (printed < count)
        say(stream, "  and %d more ranks, which the record lists", count - printed);
    if (is_telling(result))
        print_slow_ranks(stream, job, result, peers, count);
    print_idle_ranks(stream, job, result);
    if (!job_is_simulated(job) && rate_sum > 0)
        say(stream, "The score is %.1f%% of the sum of the ranks' measured rates.",
            100 * result->gflops * 1e9 / rate_sum);
    free(peers);
}
