// The maps that common launches give.
#include "test_machine_fixtures.h"

#include <sched.h>

enum { MOST_RANKS = 8 };

typedef struct {
    int ranks;
    uint32_t cpus[MOST_RANKS]; // 0 for a rank that is not bound
    uint32_t gpus[MOST_RANKS];
    uint32_t common_gpus; // that every rank sees
    int idle;             // the last ranks, which sit out
} RankLaunch;

// A map reads "g1/2 4 5* | ...": GPU 1, which 2 ranks drive; CPUs 4 and 5; a core is shared.
static void assert_map(const char *root, NodeShape shape, RankLaunch launch, const char *expected) {
    Machine *machine = open_shape(root, shape);
    RankResources resources[MOST_RANKS];
    for (int rank = 0; rank < launch.ranks; rank++) {
        make_resources(&resources[rank], launch.cpus[rank], launch.gpus[rank] | launch.common_gpus);
        if (!launch.cpus[rank])
            machine_copy_mask(machine, &resources[rank]);
        resources[rank].sits_out = rank >= launch.ranks - launch.idle;
    }
    char text[512];
    FILE *map = fmemopen(text, sizeof text, "w");
    for (int rank = 0; rank < launch.ranks; rank++) {
        Allotment part;
        machine_allot(machine, resources, launch.ranks, rank, &part);
        fputs(rank ? " | " : "", map);
        if (part.gpu >= 0)
            fprintf(map, "g%d/%d ", gpu_number(&resources[rank], &part), part.gpu_sharers);
        for (int i = 0; i < usable_cores(&part); i++)
            fprintf(map, i ? " %d" : "%d", part.cores.cpus[i]);
        fputs(part.shares_cores ? "*" : "", map);
    }
    fclose(map);
    machine_close(machine);
    assert_string_equal(text, expected);
}

static const NodeShape PLAIN = {.sockets = 2, .cores = 4, .threads = 1};
static const NodeShape THREADED = {.sockets = 1, .cores = 2, .threads = 2};
static const NodeShape FOUR_GPUS = {.sockets = 2, .cores = 4, .threads = 1, .gpus = {2, 2}};

static void unbound_ranks_get_even_compact_pieces(void **root) {
    assert_map(*root, PLAIN, (RankLaunch){.ranks = 2}, "0 1 2 3 | 4 5 6 7");
    assert_map(*root, (NodeShape){.sockets = 2, .cores = 5, .threads = 1}, (RankLaunch){.ranks = 4},
               "0 1 | 2 3 4 | 5 6 | 7 8 9");
}

static void masks_bound_the_pieces(void **root) {
    assert_map(*root, PLAIN, (RankLaunch){.ranks = 2, .cpus = {0xe0, 0x02}}, "5 6 7 | 1");
    assert_map(*root, PLAIN, (RankLaunch){.ranks = 4, .cpus = {0x0f, 0xf0, 0x0f, 0xf0}},
               "0 1 | 4 5 | 2 3 | 6 7");
    assert_map(*root, PLAIN, (RankLaunch){.ranks = 2, .cpus = {0x3f, 0x07}}, "3 4 5 | 0 1 2");
    assert_map(*root, (NodeShape){.sockets = 2, .cores = 3, .threads = 1, .forbidden = 0x12},
               (RankLaunch){.ranks = 2}, "0 2 | 3 5");
}

static void siblings_idle_until_cores_run_out(void **root) {
    assert_map(*root, THREADED, (RankLaunch){.ranks = 1}, "0 2");
    assert_map(*root, THREADED, (RankLaunch){.ranks = 2, .cpus = {0x5, 0xa}}, "0 | 3");
    assert_map(*root, THREADED, (RankLaunch){.ranks = 2, .cpus = {0x1, 0x2}}, "0* | 1*");
    assert_map(*root, THREADED, (RankLaunch){.ranks = 2, .cpus = {0x3, 0x1}}, "1* | 0*");
    assert_map(*root, THREADED, (RankLaunch){.ranks = 4}, "0* | 1* | 2* | 3*");
}

static void idle_ranks_keep_only_what_the_others_cannot_use(void **root) {
    assert_map(*root, THREADED, (RankLaunch){.ranks = 4, .idle = 2}, "0 | 2 |  | ");
    assert_map(*root, THREADED, (RankLaunch){.ranks = 2, .idle = 1, .cpus = {0x1, 0x2}}, "0 | ");
    assert_map(*root, PLAIN, (RankLaunch){.ranks = 4, .idle = 3, .cpus = {0x0f, 0xf0, 0x0f, 0xf0}},
               "0 1 2 3 | 4 5 6 7 |  | ");
}

static void ranks_take_their_nearest_gpus(void **root) {
    assert_map(*root, FOUR_GPUS, (RankLaunch){.ranks = 4, .common_gpus = 0xf},
               "g0/1 0 1 | g1/1 2 3 | g2/1 4 5 | g3/1 6 7");
    assert_map(*root, FOUR_GPUS, (RankLaunch){.ranks = 2, .cpus = {0xf0, 0x0f}, .common_gpus = 0xf},
               "g2/1 4 5 6 7 | g0/1 0 1 2 3");
}

static void each_rank_may_see_only_its_own_gpu(void **root) {
    assert_map(*root, FOUR_GPUS, (RankLaunch){.ranks = 2, .gpus = {0x8, 0x1}},
               "g3/1 4 5 6 7 | g0/1 0 1 2 3");
    assert_map(*root, FOUR_GPUS, (RankLaunch){.ranks = 2, .gpus = {0x1, 0x1}},
               "g0/2 0 1 4 5 | g0/2 2 3 6 7");
    assert_map(*root, FOUR_GPUS, (RankLaunch){.ranks = 2, .gpus = {0, 0x1}},
               "4 5 6 7 | g0/1 0 1 2 3");
}

static void few_ranks_spread_over_sockets_and_bridges(void **root) {
    assert_map(*root, (NodeShape){.sockets = 2, .cores = 2, .threads = 1, .gpus = {4, 4}},
               (RankLaunch){.ranks = 4, .common_gpus = 0xff}, "g0/1 0 | g2/1 1 | g4/1 2 | g6/1 3");
    assert_map(*root, (NodeShape){.sockets = 2, .cores = 1, .threads = 1, .gpus = {3, 1}},
               (RankLaunch){.ranks = 2, .common_gpus = 0xf}, "g0/1 0 | g3/1 1");
}

static void near_cores_are_shared_out_and_listed_first(void **root) {
    assert_map(*root, (NodeShape){.sockets = 2, .cores = 4, .threads = 1, .gpus = {0, 2}},
               (RankLaunch){.ranks = 2, .common_gpus = 0x3}, "g0/1 4 5 0 1 | g1/1 6 7 2 3");
}

static void fast_cores_are_shared_out_and_listed_first(void **root) {
    assert_map(*root,
               (NodeShape){.sockets = 1, .cores = 6, .threads = 1, .gpus = {2}, .fast = 0x30},
               (RankLaunch){.ranks = 2, .common_gpus = 0x3}, "g0/1 4 0 1 | g1/1 5 2 3");
}

static void a_lone_rank_takes_the_faster_gpu_and_the_rest_are_named(void **root) {
    Machine *machine = open_shape(*root, FOUR_GPUS);
    RankResources resources;
    make_resources(&resources, 0xff, 0x7);
    resources.gpus[1].nominal_rates[FP64] *= 30;
    Allotment part;
    machine_allot(machine, &resources, 1, 0, &part);
    assert_int_equal(part.gpu, 1);
    String names;
    assert_int_equal(machine_idle_gpus(machine, &resources, 1, &names), 2);
    assert_string_equal(names.text, "Slide rule at 0000:00:00.0, Slide rule at 0000:02:00.0");

    make_resources(&resources, 0xff, UINT32_MAX);
    assert_int_equal(machine_idle_gpus(machine, &resources, 1, &names), 31);
    assert_non_null(strstr(names.text, "..."));
    machine_close(machine);
}

static void the_topology_describes_the_node(void **root) {
    Machine *machine =
        open_shape(*root, (NodeShape){.sockets = 2, .cores = 2, .threads = 2, .forbidden = 0x07});
    RankResources resources;
    machine_copy_mask(machine, &resources);
    assert_int_equal(resources.mask[0], 0xf8);
    assert_int_equal(machine_core_count(machine), 3);
    assert_string_equal(machine_cpu_model(machine), "Abacus");
    machine_close(machine);

    machine = open_with("HWLOC_SYNTHETIC", "package:2 pu:3");
    assert_int_equal(machine_core_count(machine), 6);
    machine_close(machine);
}

static void a_faulty_topology_is_refused(void **root) {
    Error why;
    ScratchPath missing = path_in(*root, "missing.xml");
    setenv("HWLOC_XMLFILE", missing.text, true);
    assert_null(machine_open(&why));
    assert_mentions(&why, missing.text);
    setenv("HWLOC_SYNTHETIC", "nonsense", true);
    assert_null(machine_open(&why));
    assert_mentions(&why, "HWLOC_SYNTHETIC");
}

static void only_the_real_machine_binds_and_it_keeps_to_the_mask(void **root) {
    (void)root;
    cpu_set_t before, after;
    assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
    int16_t cpu = sched_getcpu();
    Machine *machine = open_with("HWLOC_SYNTHETIC", "core:512 pu:2");
    machine_bind_thread(machine, &cpu, 1);
    machine_close(machine);
    sched_getaffinity(0, sizeof after, &after);
    assert_true(CPU_EQUAL(&before, &after));

    machine = open_with("HWLOC_SYNTHETIC", "");
    machine_bind_thread(machine, &cpu, 1);
    machine_close(machine);
    machine = open_with("HWLOC_SYNTHETIC", "");
    sched_setaffinity(0, sizeof before, &before);
    RankResources resources = {0};
    Allotment part;
    machine_copy_mask(machine, &resources);
    machine_allot(machine, &resources, 1, 0, &part);
    machine_close(machine);
    assert_int_equal(part.cores.count, 1);
    assert_int_equal(part.cores.cpus[0], cpu);
}

static void assert_cpus(const CpuList *list, CpuList expected) {
    assert_int_equal(list->count, expected.count);
    assert_memory_equal(list->cpus, expected.cpus, expected.count * sizeof expected.cpus[0]);
}

static void roles_reserve_from_the_front_and_leave_one_to_compute(void **state) {
    (void)state;
    Allotment part = {.cores = {3, {6, 7, 2}}};
    CoreRoles roles;
    assign_roles(&part, 1, 0, &roles);
    assert_cpus(&roles.host, (CpuList){1, {6}});
    assert_cpus(&roles.compute, (CpuList){2, {7, 2}});
    assign_roles(&part, 9, 0, &roles);
    assert_cpus(&roles.host, (CpuList){2, {6, 7}});
    assert_cpus(&roles.compute, (CpuList){1, {2}});
    assign_roles(&part, 0, 4, &roles);
    assert_cpus(&roles.host, (CpuList){0});
    assert_cpus(&roles.compute, (CpuList){4, {6, 7, 2, 6}});
}

static void assert_span(CoreSpan span, int first, int count) {
    assert_int_equal(span.first, first);
    assert_int_equal(span.count, count);
}

static void spare_cores_widen_the_pins_but_not_to_worse_cores(void **state) {
    (void)state;
    Allotment part = {.cores = {8, {0, 1, 2, 3, 4, 5, 6, 7}},
                      .penalties = {0, 0, 0, 0, 1, 1, 1, 1}};
    CoreRoles roles;
    assign_roles(&part, 1, 1, &roles);
    assert_span(roles.host_span, 0, 2);
    assert_span(roles.compute_spans[0], 2, 2);
    assign_roles(&part, 0, 6, &roles);
    assert_span(roles.compute_spans[3], 3, 1);
    assert_span(roles.compute_spans[4], 4, 2);
    assert_span(roles.compute_spans[5], 6, 2);
    part.quota.cores = 2;
    assign_roles(&part, 0, 0, &roles);
    assert_cpus(&roles.compute, (CpuList){2, {0, 2}});
    assert_span(roles.compute_span, 0, 4);
}

static void lists_are_written_as_ranges(void **state) {
    (void)state;
    CpuList list = {8, {8, 0, 1, 2, 3, 3, 100, MAX_CPUS - 1}};
    char text[32];
    cpu_list_format(&list, text, sizeof "0-3,8,100,4095");
    assert_string_equal(text, "0-3,8,100,4095");
    cpu_list_format(&list, text, 12);
    assert_string_equal(text, "0-3,8,...");
    cpu_list_format(&(CpuList){0}, text, sizeof text);
    assert_string_equal(text, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(unbound_ranks_get_even_compact_pieces),
        scratch_test(masks_bound_the_pieces),
        scratch_test(siblings_idle_until_cores_run_out),
        scratch_test(idle_ranks_keep_only_what_the_others_cannot_use),
        scratch_test(ranks_take_their_nearest_gpus),
        scratch_test(each_rank_may_see_only_its_own_gpu),
        scratch_test(few_ranks_spread_over_sockets_and_bridges),
        scratch_test(near_cores_are_shared_out_and_listed_first),
        scratch_test(fast_cores_are_shared_out_and_listed_first),
        scratch_test(a_lone_rank_takes_the_faster_gpu_and_the_rest_are_named),
        scratch_test(the_topology_describes_the_node),
        scratch_test(a_faulty_topology_is_refused),
        scratch_test(only_the_real_machine_binds_and_it_keeps_to_the_mask),
        cmocka_unit_test(roles_reserve_from_the_front_and_leave_one_to_compute),
        cmocka_unit_test(spare_cores_widen_the_pins_but_not_to_worse_cores),
        cmocka_unit_test(lists_are_written_as_ranges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
