// CPU quotas, read from made-up /proc and /sys trees, and divided among a node's ranks.
#include "test_machine_fixtures.h"

enum { MOST_RANKS = 4 };

#define MOUNTS                                                                                     \
    "30 25 0:26 / /cg rw - cgroup2 cgroup2 rw\n"                                                   \
    "31 25 0:27 / /v1 rw - cgroup cgroup rw,cpu,cpuacct\n"                                         \
    "32 25 0:28 / /sets rw - cgroup cgroup rw,cpuset\n"

// Each rank's cgroups are as /proc/self/cgroup has them. A share reads "cores/time of quota".
static void assert_shares(const char *root, int ranks, const char *const *cgroups,
                          const char *expected) {
    Machine *machine = open_with("HWLOC_SYNTHETIC", "package:2 core:32 pu:2");
    RankResources resources[MOST_RANKS] = {0};
    write_file(root, "proc/self/mountinfo", MOUNTS);
    for (int rank = 0; rank < ranks; rank++) {
        write_file(root, "proc/self/cgroup", cgroups[rank]);
        machine_copy_mask(machine, &resources[rank]);
        find_cpu_quotas(root, &resources[rank]);
    }
    char text[256];
    FILE *shares = fmemopen(text, sizeof text, "w");
    for (int rank = 0; rank < ranks; rank++) {
        Allotment part;
        machine_allot(machine, resources, ranks, rank, &part);
        fprintf(shares, "%s%d/%g of %g", rank ? " | " : "", usable_cores(&part), core_time(&part),
                part.quota.cgroup_cpus);
    }
    fclose(shares);
    machine_close(machine);
    assert_string_equal(text, expected);
}

static void version_2_has_the_quota_and_the_period_in_one_file(void **root) {
    const char *const cgroups[] = {"0::/job\n"};
    write_file(*root, "cg/job/cpu.max", "max 100000\n");
    assert_shares(*root, 1, cgroups, "64/64 of 0");
    write_file(*root, "cg/job/cpu.max", "125000 50000\n");
    assert_shares(*root, 1, cgroups, "3/2.5 of 2.5");
    write_file(*root, "cg/job/cpu.max", "6500000 100000\n");
    assert_shares(*root, 1, cgroups, "64/64 of 0");
}

static void version_1_has_them_in_two(void **root) {
    const char *const cgroups[] = {"5:cpuset:/other\n4:cpu,cpuacct:/job\n0::/\n"};
    write_file(*root, "v1/job/cpu.cfs_period_us", "100000\n");
    write_file(*root, "v1/job/cpu.cfs_quota_us", "-1\n");
    assert_shares(*root, 1, cgroups, "64/64 of 0");
    write_file(*root, "v1/job/cpu.cfs_quota_us", "50000\n");
    assert_shares(*root, 1, cgroups, "1/0.5 of 0.5");
}

static void the_ranks_of_a_cgroup_divide_its_quota(void **root) {
    const char *const cgroups[] = {"0::/job\n", "0::/job\n", "0::/job\n", "0::/job\n"};
    write_file(*root, "cg/job/cpu.max", "600000 100000\n");
    assert_shares(*root, 4, cgroups, "2/2 of 6 | 2/2 of 6 | 1/1 of 6 | 1/1 of 6");
    write_file(*root, "cg/job/cpu.max", "100000 100000\n");
    assert_shares(*root, 2, cgroups, "1/0.5 of 1 | 1/0.5 of 1");
}

static void every_enclosing_quota_holds(void **root) {
    const char *const cgroups[] = {"0::/pod/a/task\n", "0::/pod/b\n"};
    write_file(*root, "cg/pod/a/cpu.max", "400000 100000\n");
    write_file(*root, "cg/pod/b/cpu.max", "400000 100000\n");
    assert_shares(*root, 2, cgroups, "4/4 of 4 | 4/4 of 4");
    write_file(*root, "cg/pod/cpu.max", "600000 100000\n");
    assert_shares(*root, 2, cgroups, "3/3 of 6 | 3/3 of 6");
    write_file(*root, "cg/pod/a/cpu.max", "150000 100000\n");
    assert_shares(*root, 2, cgroups, "2/1.5 of 1.5 | 4/4 of 4");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(version_2_has_the_quota_and_the_period_in_one_file),
        scratch_test(version_1_has_them_in_two),
        scratch_test(the_ranks_of_a_cgroup_divide_its_quota),
        scratch_test(every_enclosing_quota_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
