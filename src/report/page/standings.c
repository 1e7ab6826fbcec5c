#include "standings.h"

// What its multiplies achieved. The rate that a test was planned with may be only nominal, so it
// stands in only where it has kept the rank out.
static double rate_of(const json_t *part) {
    const json_t *planned = json_object_get(part, "planned_rates");
    const double achieved = saved_number(part, "cpu_gflops") + saved_number(part, "gpu_gflops");
    return achieved > 0 || !saved_text_is(part, "sits_out", "too slow")
               ? achieved
               : saved_number(planned, "thread_gflops") * saved_number(part, "threads") +
                     saved_number(planned, "gpu_gflops");
}

Standings standings_of(const Test *test) {
    const json_t *parts = json_object_get(test->json, "ranks");
    const int count = (int)json_array_size(parts);
    Peer *ranks = new_array(count, sizeof *ranks);
    for (int rank = 0; rank < count; rank++) {
        const json_t *part = json_array_get(parts, rank),
                     *profile = json_array_get(machine_ranks(test->record), rank),
                     *gpu = json_object_get(profile, "gpu");
        ranks[rank] = (Peer){rank,
                             saved_text(gpu, "model"),
                             saved_text(profile, "cpu"),
                             (int)json_integer_value(json_object_get(gpu, "ranks_sharing")),
                             (int)json_integer_value(json_object_get(part, "threads")),
                             .rate = test->basis == MEASURED ? rate_of(part) : 0};
    }
    compare_with_peers(ranks, count);
    return (Standings){test, count, ranks, saved_last_seconds(test->json) >= SHORTEST_TELLING_TEST};
}
