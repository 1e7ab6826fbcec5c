// Who meets whom in the trials of routes, and what is made of invented trials.
#include "bench/rank/context.h"
#include "bench/rank/pairs.h"

#include <setjmp.h>
#include <stddef.h>

#include <cmocka.h>

enum { MOST = 40 };

typedef struct {
    int rounds, times[MOST][MOST];
} Meetings;

// Partners must name each other in the same round.
static Meetings hold(Pairings (*pair)(const int *, int, int), const int *nodes, int ranks) {
    Pairings all[MOST];
    Meetings met = {0};
    for (int rank = 0; rank < ranks; rank++)
        all[rank] = pair(nodes, ranks, rank);
    for (int rank = 0; rank < ranks; rank++) {
        met.rounds = all[rank].rounds;
        assert_int_equal(met.rounds, all[0].rounds);
        for (int round = 0; round < met.rounds; round++) {
            const int partner = all[rank].partners[round];
            if (partner == NO_PARTNER)
                continue;
            assert_int_equal(all[partner].partners[round], rank);
            met.times[rank][partner]++;
        }
    }
    for (int rank = 0; rank < ranks; rank++)
        free(all[rank].partners);
    return met;
}

static void within_a_node_every_two_gpus_meet_once(void **state) {
    (void)state;
    for (unsigned seed = 0; seed < 200; seed++) {
        const int ranks = 1 + (int)seed % 17;
        int nodes[MOST], gpus = 0;
        unsigned random = seed;
        for (int rank = 0; rank < ranks; rank++) {
            nodes[rank] = rand_r(&random) % 4 == 0 ? WITHOUT_A_GPU : 0;
            gpus += nodes[rank] == 0;
        }
        const Meetings met = hold(pair_within_node, nodes, ranks);
        assert_int_equal(met.rounds, gpus < 2 ? 0 : gpus - 1 + gpus % 2);
        for (int a = 0; a < ranks; a++)
            for (int b = 0; b < ranks; b++)
                assert_int_equal(met.times[a][b], a != b && nodes[a] == 0 && nodes[b] == 0);
    }
}

static void between_nodes_every_gpu_meets_one_of_another_node(void **state) {
    (void)state;
    for (unsigned seed = 0; seed < 1000; seed++) {
        const int ranks = 1 + (int)seed % MOST;
        unsigned random = seed;
        const int node_count = (int)smaller(1 + rand_r(&random) % 6, ranks);
        int nodes[MOST], counts[MOST] = {0}, gpus = 0, most = 0;
        for (int rank = 0; rank < ranks; rank++) {
            const int node =
                (int)larger(rand_r(&random) % node_count, rand_r(&random) % node_count);
            nodes[rank] = rand_r(&random) % 5 == 0 ? WITHOUT_A_GPU : node;
            gpus += nodes[rank] == node;
            counts[node] += nodes[rank] == node;
            most = (int)larger(most, counts[node]);
        }
        const Meetings met = hold(pair_between_nodes, nodes, ranks);
        assert_in_range(met.rounds, 0, 2 * most <= gpus ? 2 : most);
        for (int a = 0; a < ranks; a++) {
            int partners = 0;
            for (int b = 0; b < ranks; b++) {
                assert_true(met.times[a][b] == 0 || nodes[a] != nodes[b]);
                partners += met.times[a][b];
            }
            assert_int_equal(partners > 0, nodes[a] != WITHOUT_A_GPU && most < gpus);
        }
    }
}

static RouteTrial passed(Span span, Route route, double gbs, double microseconds) {
    return (RouteTrial){.span = span,
                        .route = route,
                        .outcome = TRIAL_PASSED,
                        .rate = gbs * 1e9,
                        .latency = microseconds / 1e6};
}

static RouteFigures figures_of(RouteTrial *trials, int count) {
    return route_figures(&(JobRoutes){.trial_count = count, .trials = trials});
}

static void the_model_gets_the_slowest_link_between_two_cards(void **state) {
    (void)state;
    RouteTrial trials[] = {passed(WITHIN_NODE, ROUTE_HOST, 8, 30),
                           passed(WITHIN_NODE, ROUTE_PEER, 900, 99),
                           passed(WITHIN_NODE, ROUTE_PEER, 300, 20),
                           passed(WITHIN_NODE, ROUTE_PEER, 250, 10),
                           passed(BETWEEN_NODES, ROUTE_GPU_MPI, 40, 9),
                           {.route = ROUTE_PEER, .outcome = TRIAL_REFUSED},
                           {.route = ROUTE_GPU_MPI, .outcome = TRIAL_WRONG_DATA}};
    trials[1].on_one_gpu = true;
    assert_true(isnan(figures_of(trials, 1).gpu_aware_mpi));
    assert_true(isnan(figures_of(trials, 2).peer_gbs));
    assert_true(figures_of(trials, 4).gpu_aware_mpi == 0);
    const RouteFigures sound = figures_of(trials, 5), broken = figures_of(trials, 7);
    assert_true(sound.peer_gbs == 250 && sound.gpu_aware_mpi == 1);
    assert_true(fabs(sound.peer_latency_us - 20) < 1e-9);
    assert_true(broken.peer_gbs == 0 && broken.gpu_aware_mpi == 0);
}

static void the_grid_is_chosen_by_the_routes_that_the_gpus_take(void **state) {
    (void)state;
    RouteTrial trials[] = {
        passed(WITHIN_NODE, ROUTE_HOST, 4, 30),   passed(WITHIN_NODE, ROUTE_PEER, 100, 20),
        passed(WITHIN_NODE, ROUTE_PEER, 500, 20), passed(WITHIN_NODE, ROUTE_PEER, 300, 20),
        passed(BETWEEN_NODES, ROUTE_HOST, 5, 30), passed(BETWEEN_NODES, ROUTE_GPU_MPI, 12, 9)};
    static JobOptions options;
    static RankContext ctx = {.options = &options, .has_speeds = true};
    rank_use_precision(&ctx, FP64);
    ctx.links = (RecordedLinks){true, 7, 1, 24, 3, 2};
    assert_true(rank_links(&ctx).within_node.rate == 7e9);

    JobRoutes *routes = &ctx.job_profile.routes;
    *routes = (JobRoutes){.trial_count = COUNT_OF(trials), .trials = trials};
    summarise_trials(routes);
    routes->uses[WITHIN_NODE][ROUTE_PEER].pairs = 3;
    routes->uses[BETWEEN_NODES][ROUTE_GPU_MPI].pairs = 9;
    Interconnect links = rank_links(&ctx);
    assert_float_equal(links.within_node.rate / 1e9, 300, 1e-3);
    assert_float_equal(links.between_nodes.rate / 1e9, 12, 1e-3);
    assert_int_equal(links.ranks_per_port, 1);

    routes->uses[WITHIN_NODE][ROUTE_HOST].pairs = 1;
    assert_float_equal(rank_links(&ctx).within_node.rate / 1e9, 4 / (3 / 300.0 + 1 / 4.0), 1e-3);

    options.reproducible = true;
    links = rank_links(&ctx);
    routes->uses[WITHIN_NODE][ROUTE_PEER].rate /= 2;
    assert_true(rank_links(&ctx).within_node.rate == links.within_node.rate);
    assert_float_equal(links.between_nodes.rate / 1e9, 24, 1e-3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(within_a_node_every_two_gpus_meet_once),
        cmocka_unit_test(between_nodes_every_gpu_meets_one_of_another_node),
        cmocka_unit_test(the_model_gets_the_slowest_link_between_two_cards),
        cmocka_unit_test(the_grid_is_chosen_by_the_routes_that_the_gpus_take),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
