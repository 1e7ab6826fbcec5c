// Available memory, read from made-up /proc and /sys trees.
#include "runtime/machine/memory.h"
#include "test_machine_fixtures.h"

enum { MACHINE_BYTES = 1000 * 1024 };

#define VERSION_2_MOUNT "30 25 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw\n"

static void describe_process(const char *root, const char *cgroups, const char *mounts) {
    write_file(root, "proc/meminfo", "MemTotal: 9000 kB\nMemFree: 10 kB\nMemAvailable:  1000 kB\n");
    write_file(root, "proc/self/cgroup", cgroups);
    write_file(root, "proc/self/mountinfo", mounts);
}

static void without_a_lower_limit_the_kernel_decides(void **root) {
    describe_process(*root, "0::/job\n", VERSION_2_MOUNT);
    write_file(*root, "cg/job/memory.max", "max\n");
    write_file(*root, "cg/job/memory.high", "9000000\n");
    write_file(*root, "cg/job/memory.current", "5000\n");
    assert_int_equal(host_memory_available(*root, MEMORY_SEPARATE), MACHINE_BYTES);
}

static void the_tightest_ancestor_decides(void **root) {
    describe_process(*root, "0::/job/step/task\n", VERSION_2_MOUNT);
    write_file(*root, "cg/job/step/task/memory.max", "8000\n");
    write_file(*root, "cg/job/step/task/memory.current", "1000\n");
    assert_int_equal(host_memory_available(*root, MEMORY_SEPARATE), 7000);
    write_file(*root, "cg/job/memory.max", "9000\n");
    write_file(*root, "cg/job/memory.current", "5000\n");
    assert_int_equal(host_memory_available(*root, MEMORY_SEPARATE), 4000);
    write_file(*root, "cg/job/memory.high", "4500\n");
    assert_int_equal(host_memory_available(*root, MEMORY_SEPARATE), 0);
}

static void page_cache_is_room_but_shared_memory_is_not(void **root) {
    describe_process(*root, "0::/\n", VERSION_2_MOUNT);
    write_file(*root, "cg/memory.max", "9000\n");
    write_file(*root, "cg/memory.current", "8000\n");
    write_file(*root, "cg/memory.stat",
               "anon 1000\nfile 7000\nshmem 4000\ninactive_file 2500\nactive_file 500\n");
    assert_int_equal(host_memory_available(*root, MEMORY_SEPARATE), 4000);
}

static void version_1_works_beside_version_2(void **root) {
    describe_process(*root, "5:cpu:/other\n4:blkio,memory:/job\n0::/\n",
                     VERSION_2_MOUNT "31 25 0:27 / /v1 rw - cgroup cgroup rw,blkio,memory\n");
    write_file(*root, "v1/memory.limit_in_bytes", "9223372036854771712\n");
    write_file(*root, "v1/other/memory.limit_in_bytes", "1\n");
    write_file(*root, "v1/job/memory.limit_in_bytes", "9000\n");
    write_file(*root, "v1/job/memory.usage_in_bytes", "5000\n");
    write_file(*root, "v1/job/memory.stat", "inactive_file 7\ntotal_inactive_file 2000\n");
    assert_int_equal(host_memory_available(*root, MEMORY_SEPARATE), 6000);
    write_file(*root, "v1/job/memory.stat", "hierarchical_memory_limit 6000\n");
    assert_int_equal(host_memory_available(*root, MEMORY_SEPARATE), 1000);
}

static void a_container_sees_its_cgroup_at_the_mount(void **root) {
    write_file(*root, "cg/memory.max", "9000\n");
    write_file(*root, "cg/inner/memory.max", "8000\n");
    describe_process(*root, "0::/docker/abc\n", VERSION_2_MOUNT);
    assert_int_equal(host_memory_available(*root, MEMORY_SEPARATE), 9000);
    describe_process(*root, "0::/../cg/inner\n", VERSION_2_MOUNT);
    assert_int_equal(host_memory_available(*root, MEMORY_SEPARATE), 9000);
    describe_process(*root, "0::/docker/abc/inner\n",
                     "30 25 0:26 /docker/abc /cg ro - cgroup2 cgroup2 rw\n");
    assert_int_equal(host_memory_available(*root, MEMORY_SEPARATE), 8000);
}

// In kB. A third of the cache is active.
static void describe_numa_node(const char *root, int node, const char *cpus, int unused,
                               int cache) {
    char name[64], text[256];
    snprintf(name, sizeof name, "sys/devices/system/node/node%d/cpulist", node);
    write_file(root, name, cpus);
    snprintf(name, sizeof name, "sys/devices/system/node/node%d/meminfo", node);
    snprintf(text, sizeof text,
             "Node %d MemFree:  %d kB\nNode %d Active(anon): 7 kB\n"
             "Node %d Active(file): %d kB\nNode %d Inactive(file): %d kB\n",
             node, unused, node, node, cache / 3, node, cache - cache / 3);
    write_file(root, name, text);
}

static void nodes_without_cpus_are_the_gpus_only_beside_coherent_memory(void **root) {
    describe_process(*root, "0::/\n", VERSION_2_MOUNT);
    assert_int_equal(host_memory_available(*root, MEMORY_COHERENT), MACHINE_BYTES);
    describe_numa_node(*root, 0, "0-71\n", 500, 200);
    describe_numa_node(*root, 2, "\n", 0, 0); // kept for MIG
    write_file(*root, "sys/devices/system/node/online", "0-2,12\n");
    assert_int_equal(host_memory_available(*root, MEMORY_COHERENT), MACHINE_BYTES);
    describe_numa_node(*root, 1, "\n", 60, 90);
    describe_numa_node(*root, 12, "\n", 150, 0);
    assert_int_equal(host_memory_available(*root, MEMORY_COHERENT), 700 * 1024);
    assert_int_equal(host_memory_available(*root, MEMORY_SEPARATE), MACHINE_BYTES);
    assert_int_equal(host_memory_available(*root, MEMORY_INTEGRATED), MACHINE_BYTES);
    write_file(*root, "cg/memory.max", "9000\n");
    assert_int_equal(host_memory_available(*root, MEMORY_COHERENT), 9000);
    describe_numa_node(*root, 12, "\n", 2000, 0);
    assert_int_equal(host_memory_available(*root, MEMORY_COHERENT), 0);
}

static void a_gpu_gets_its_own_nodes_cache_if_the_driver_evicts(void **root) {
    GpuIdentity gpu = {.memory_bytes = MACHINE_BYTES, .numa_node = 1};
    describe_numa_node(*root, 0, "0-71\n", 500, 900);
    describe_numa_node(*root, 1, "\n", 60, 300);
    describe_numa_node(*root, 2, "\n", 60, 30);
    assert_int_equal(gpu_reclaimable_cache(*root, &gpu), 0);
    write_file(*root, "sys/module/nvidia/version", "550.54.15\n");
    assert_int_equal(gpu_reclaimable_cache(*root, &gpu), 0);
    write_file(*root, "sys/module/nvidia/version", "570.86.15\n");
    assert_int_equal(gpu_reclaimable_cache(*root, &gpu), (300 - 40) * 1024);
    gpu.numa_node = 2;
    assert_int_equal(gpu_reclaimable_cache(*root, &gpu), 0);
    gpu.numa_node = NO_NUMA_NODE;
    assert_int_equal(gpu_reclaimable_cache(*root, &gpu), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(without_a_lower_limit_the_kernel_decides),
        scratch_test(the_tightest_ancestor_decides),
        scratch_test(page_cache_is_room_but_shared_memory_is_not),
        scratch_test(version_1_works_beside_version_2),
        scratch_test(a_container_sees_its_cgroup_at_the_mount),
        scratch_test(nodes_without_cpus_are_the_gpus_only_beside_coherent_memory),
        scratch_test(a_gpu_gets_its_own_nodes_cache_if_the_driver_evicts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
