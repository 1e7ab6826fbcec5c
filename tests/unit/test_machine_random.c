// What must hold for any launch, checked against exhaustive search on small random ones.
#include "test_machine_fixtures.h"

enum { MOST_RANKS = 6, MOST_ITEMS = 8, SHAPES = 40, LAUNCHES = 50 };

// Who may take which cores, or which GPUs, and who took them: one bit for each.
typedef struct {
    int ranks;
    uint32_t allowed[MOST_RANKS], taken[MOST_RANKS];
} ItemMap;

static int load_on(const ItemMap *outcome, int item) {
    int load = 0;
    for (int rank = 0; rank < outcome->ranks; rank++)
        load += outcome->taken[rank] >> item & 1;
    return load;
}

// An item's n-th rank costs n - 1. This is the least cost of giving an item to each rank that
// may have one, from `rank` on.
static int least_sharing(const ItemMap *outcome, int rank, int *loads) {
    if (rank == outcome->ranks)
        return 0;
    if (!outcome->allowed[rank])
        return least_sharing(outcome, rank + 1, loads);
    int least = INT_MAX;
    for (int item = 0; item < MOST_ITEMS && least > 0; item++)
        if (outcome->allowed[rank] >> item & 1) {
            int cost = loads[item]++;
            least = smaller(least, cost + least_sharing(outcome, rank + 1, loads));
            loads[item]--;
        }
    return least;
}

static void assert_least_sharing(const ItemMap *outcome) {
    int sharing = 0, loads[MOST_ITEMS] = {0};
    for (int item = 0; item < MOST_ITEMS; item++)
        sharing += load_on(outcome, item) * (load_on(outcome, item) - 1) / 2;
    assert_int_equal(sharing, least_sharing(outcome, 0, loads));
    for (int rank = 0; rank < outcome->ranks; rank++) {
        assert_int_equal(outcome->taken[rank] & ~outcome->allowed[rank], 0);
        assert_int_equal(outcome->taken[rank] != 0, outcome->allowed[rank] != 0);
    }
}

// No core is idle, and no chain of hand-overs leads from a rank to one with two cores fewer.
static void assert_most_even(const ItemMap *cores) {
    for (int poor = 0; poor < cores->ranks; poor++) {
        uint32_t reach = cores->allowed[poor], taken = 0;
        for (int round = 0; round < cores->ranks; round++)
            for (int rich = 0; rich < cores->ranks; rich++)
                if (cores->taken[rich] & reach) {
                    assert_true(__builtin_popcount(cores->taken[rich]) <=
                                __builtin_popcount(cores->taken[poor]) + 1);
                    reach |= cores->allowed[rich];
                    taken |= cores->taken[rich];
                }
        assert_int_equal(reach & ~taken, 0);
    }
}

static uint32_t cores_of(const NodeShape *shape, uint32_t cpus) {
    uint32_t cores = 0;
    for (int cpu = 0; cpu < 32; cpu++)
        cores |= (cpus >> cpu & 1) << cpu / shape->threads;
    return cores;
}

// Whether the first `ranks` ranks can have as many cores as now, all different, so that `wanted`
// of them have one from `near`.
static bool can_feed(const ItemMap *cores, const uint32_t *near, int ranks, uint32_t used,
                     int wanted) {
    if (ranks == 0)
        return wanted <= 0;
    int last = ranks - 1;
    uint32_t unused = cores->allowed[last] & ~used;
    for (uint32_t part = unused; part; part = (part - 1) & unused)
        if (__builtin_popcount(part) == __builtin_popcount(cores->taken[last]) &&
            can_feed(cores, near, last, used | part, wanted - ((near[last] & part) != 0)))
            return true;
    return false;
}

static void check_launch(const Machine *machine, const NodeShape *shape, unsigned *seed) {
    int ranks = 1 + rand_r(seed) % MOST_RANKS, fed_from_near = 0;
    uint32_t all_cpus = span(0, 2 * shape->cores * shape->threads);
    uint32_t all_gpus = span(0, shape->gpus[0] + shape->gpus[1]), near[MOST_RANKS] = {0};
    ItemMap cores = {.ranks = ranks}, gpus = {.ranks = ranks};
    RankResources resources[MOST_RANKS];
    for (int rank = 0; rank < ranks; rank++) {
        uint32_t cpus = all_cpus;
        for (int thinning = rand_r(seed) % 4; thinning > 0; thinning--) {
            uint32_t fewer = cpus & rand_r(seed);
            cpus = fewer ? fewer : cpus;
        }
        cores.allowed[rank] = cores_of(shape, cpus);
        gpus.allowed[rank] = rand_r(seed) % 2 ? all_gpus : all_gpus & rand_r(seed);
        make_resources(&resources[rank], cpus, gpus.allowed[rank]);
    }

    Allotment parts[MOST_RANKS];
    for (int rank = 0; rank < ranks; rank++) {
        Allotment *part = &parts[rank];
        machine_allot(machine, resources, ranks, rank, part);
        uint32_t cpus = 0;
        for (int i = 0; i < part->cores.count; i++)
            cpus |= span(part->cores.cpus[i], 1);
        cores.taken[rank] = cores_of(shape, cpus);
        assert_int_equal(cpus & ~resources[rank].mask[0], 0);
        assert_int_equal(__builtin_popcount(cores.taken[rank]), part->cores.count);
        int gpu = gpu_number(&resources[rank], part);
        if (gpu >= 0) {
            gpus.taken[rank] = span(gpu, 1);
            near[rank] = span(gpu < shape->gpus[0] ? 0 : shape->cores, shape->cores);
            fed_from_near += near[rank] >> part->cores.cpus[0] / shape->threads & 1;
        }
    }
    assert_least_sharing(&gpus);
    assert_least_sharing(&cores);
    assert_most_even(&cores);
    assert_false(can_feed(&cores, near, ranks, 0, fed_from_near + 1));
    for (int rank = 0; rank < ranks; rank++) {
        const Allotment *part = &parts[rank];
        assert_int_equal(part->shares_cores,
                         load_on(&cores, part->cores.cpus[0] / shape->threads) > 1);
        if (part->gpu >= 0)
            assert_int_equal(part->gpu_sharers, load_on(&gpus, gpu_number(&resources[rank], part)));
    }
}

static void random_launches_give_the_best_maps(void **root) {
    unsigned seed = 1;
    for (int i = 0; i < SHAPES; i++) {
        NodeShape shape = {.sockets = 2, .cores = 1 + i % 4, .threads = 1 + i / 4 % 2};
        shape.gpus[0] = rand_r(&seed) % 4;
        shape.gpus[1] = rand_r(&seed) % 4;
        Machine *machine = open_shape(*root, shape);
        for (int launch = 0; launch < LAUNCHES; launch++)
            check_launch(machine, &shape, &seed);
        machine_close(machine);
    }
}

// Every rank of a node does this at once, so it should be a small part of the start.
static void a_large_node_is_divided_quickly(void **root) {
    (void)root;
    enum { RANKS = 256, CORES = 512, GPUS = 8 };
    Machine *machine = open_with("HWLOC_SYNTHETIC", "package:2 numa:4 l3:8 core:8 pu:1");
    RankResources *resources = new_array(RANKS, sizeof *resources);
    for (int rank = 0; rank < RANKS; rank++) {
        make_resources(&resources[rank], 0, span(0, GPUS));
        machine_copy_mask(machine, &resources[rank]);
    }
    for (int ranks = 1; ranks <= RANKS; ranks *= 16) {
        Allotment part;
        clock_t start = clock();
        machine_allot(machine, resources, ranks, ranks - 1, &part);
        assert_true(clock() - start < 5 * CLOCKS_PER_SEC);
        assert_int_equal(part.cores.count, CORES / ranks);
        assert_int_equal(part.cores.cpus[0], CORES - CORES / ranks);
        assert_int_equal(part.gpu_sharers, divide_up(ranks, GPUS));
    }
    free(resources);
    machine_close(machine);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(random_launches_give_the_best_maps),
        scratch_test(a_large_node_is_divided_quickly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
