// The CPU's condition from made-up sysfs trees, and the sockets and memory of made-up machines.
#include "test_machine_fixtures.h"

#include "runtime/machine/cpu_watch.h"

static void set(const char *root, int cpu, const char *file, const char *text) {
    write_file(root, string_printf("devices/system/cpu/cpu%d/%s", cpu, file).text, text);
}

static void add_core(const char *root, int cpu, const char *governor, const char *limit_khz) {
    set(root, cpu, "cpufreq/scaling_governor", governor);
    set(root, cpu, "cpufreq/scaling_driver", "intel_pstate\n");
    set(root, cpu, "cpufreq/scaling_max_freq", limit_khz);
    set(root, cpu, "cpufreq/cpuinfo_max_freq", "3800000\n");
}

static CpuWatch watch_cores(const char *root, const int16_t *cpus, int count, bool are_busy) {
    CpuWatch watch;
    cpu_watch_open(&watch, root);
    cpu_watch_begin(&watch, (WatchedCores){cpus, count, are_busy});
    return watch;
}

static CpuCondition sample_and_close(CpuWatch *watch) {
    CpuCondition condition = {0};
    cpu_watch_sample(watch, &condition);
    cpu_watch_finish(watch, &condition);
    cpu_watch_close(watch);
    return condition;
}

static CpuCondition read_cores(const char *root, int count) {
    CpuWatch watch = watch_cores(root, (const int16_t[]){4, 5, 6}, count, true);
    return sample_and_close(&watch);
}

static void an_empty_or_garbled_tree_says_nothing(void **root) {
    set(*root, 4, "cpufreq/scaling_cur_freq", "<unknown>\n");
    set(*root, 4, "cpufreq/scaling_max_freq", "-5\n");
    set(*root, 4, "thermal_throttle/core_throttle_count", "");
    const CpuCondition got = read_cores(*root, 3);
    assert_string_equal(got.governor, "");
    assert_true(got.samples == 0 && got.mean_mhz == 0 && got.limit_mhz == 0 && got.max_mhz == 0);
    assert_false(got.knows_throttling);
}

static void one_odd_core_among_the_ranks_own_is_found(void **root) {
    add_core(*root, 3, "userspace\n", "800000\n");
    add_core(*root, 4, "performance\n", "3800000\n");
    add_core(*root, 5, "powersave\n", "2000000\n");
    add_core(*root, 6, "performance\n", "3000000\n");
    CpuCondition got = read_cores(*root, 1);
    assert_string_equal(got.governor, "performance");
    assert_int_equal(got.limit_mhz, 3800);
    got = read_cores(*root, 3);
    assert_string_equal(got.governor, "powersave");
    assert_string_equal(got.driver, "intel_pstate");
    assert_int_equal(got.limit_mhz, 2000);
    assert_int_equal(got.max_mhz, 3800);
}

static void boost_beyond_a_drivers_table_is_no_cap(void **root) {
    add_core(*root, 4, "performance\n", "2450000\n");
    set(*root, 4, "cpufreq/scaling_available_frequencies", "2450000 2000000 1500000 \n");
    assert_int_equal(read_cores(*root, 1).max_mhz, 2450);
    add_core(*root, 4, "performance\n", "1500000\n");
    set(*root, 4, "cpufreq/scaling_available_frequencies", "1500000 2000000 2450000 \n");
    assert_int_equal(read_cores(*root, 1).max_mhz, 2450);
}

static void a_sample_reads_few_cores_of_both_sockets_and_all_in_turn(void **root) {
    enum { CORES = 192 };
    int16_t cpus[CORES];
    for (int cpu = 0; cpu < CORES; cpu++) {
        cpus[cpu] = (int16_t)cpu;
        set(*root, cpu, "cpufreq/scaling_cur_freq", string_printf("%d000\n", 2000 + 2 * cpu).text);
    }
    CpuWatch watch = watch_cores(*root, cpus, CORES, true);
    CpuCondition got = {0};
    cpu_watch_sample(&watch, &got);
    assert_int_equal(got.samples, 8);
    assert_float_equal(got.mean_mhz, 2191, 24);
    while (got.samples < CORES)
        cpu_watch_sample(&watch, &got);
    assert_float_equal(got.mean_mhz, 2191, 0.01);
    cpu_watch_begin(&watch, (WatchedCores){cpus, CORES, .are_busy = false});
    assert_int_equal(sample_and_close(&watch).samples, 0);
}

static void throttling_counts_from_the_start_and_a_package_once(void **root) {
    for (int cpu = 0; cpu < 2; cpu++) {
        set(*root, cpu, "thermal_throttle/core_throttle_count", "100\n");
        set(*root, cpu, "thermal_throttle/package_throttle_count", "500\n");
    }
    CpuWatch watch = watch_cores(*root, (const int16_t[]){0, 1}, 2, true);
    CpuCondition got = {0};
    cpu_watch_finish(&watch, &got);
    assert_true(got.knows_throttling && got.throttle_events == 0);
    for (int cpu = 0; cpu < 2; cpu++)
        set(*root, cpu, "thermal_throttle/package_throttle_count", "507\n");
    cpu_watch_finish(&watch, &got);
    assert_int_equal(got.throttle_events, 7);
    set(*root, 1, "thermal_throttle/core_throttle_count", "109\n");
    assert_int_equal(sample_and_close(&watch).throttle_events, 9);
}

static void add_sensor(const char *root, const char *folder, const char *name, int celsius) {
    const bool is_zone = starts_with(folder, "thermal");
    write_file(root, string_printf("class/%s/%s", folder, is_zone ? "type" : "name").text, name);
    write_file(root, string_printf("class/%s/%s", folder, is_zone ? "temp" : "temp1_input").text,
               string_printf("%d000\n", celsius).text);
}

static double read_celsius(const char *root, bool acpi_zones_are_cpus) {
    CpuWatch watch;
    cpu_watch_open(&watch, root);
    cpu_watch_find_sensors(&watch, acpi_zones_are_cpus);
    return sample_and_close(&watch).most_celsius;
}

static void the_hottest_of_the_best_sensors_counts(void **root) {
    add_sensor(*root, "hwmon/hwmon0", "nvme\n", 99);
    add_sensor(*root, "thermal/thermal_zone0", "gpu-thermal\n", 98);
    add_sensor(*root, "thermal/thermal_zone1", "acpitz\n", 97);
    assert_int_equal(read_celsius(*root, false), 0);
    assert_int_equal(read_celsius(*root, true), 97);
    add_sensor(*root, "thermal/thermal_zone2", "CPU-therm\n", 90);
    assert_int_equal(read_celsius(*root, true), 90);
    add_sensor(*root, "hwmon/hwmon1", "coretemp\n", 61);
    add_sensor(*root, "hwmon/hwmon2", "coretemp\n", 72);
    add_sensor(*root, "hwmon/hwmon3", "coretemp\n", 255);
    assert_int_equal(read_celsius(*root, true), 72);
}

static void sockets_and_memory_come_from_the_topology(void **root) {
    (void)root;
    Machine *machine =
        open_with("HWLOC_SYNTHETIC", "package:2 numa:2(memory=3000000000) core:2 pu:1");
    assert_int_equal(machine_memory_bytes(machine), 12000000000);
    assert_int_equal(machine_socket_of(machine, (const int16_t[]){0, 3}, 2), 0);
    assert_int_equal(machine_socket_of(machine, (const int16_t[]){4}, 1), 1);
    assert_int_equal(machine_socket_of(machine, (const int16_t[]){3, 4}, 2), NO_SOCKET);
    machine_close(machine);
    machine = open_with("HWLOC_SYNTHETIC", "package:17 core:1 pu:1");
    assert_int_equal(machine_socket_of(machine, (const int16_t[]){16}, 1), NO_SOCKET);
    machine_close(machine);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(an_empty_or_garbled_tree_says_nothing),
        scratch_test(one_odd_core_among_the_ranks_own_is_found),
        scratch_test(boost_beyond_a_drivers_table_is_no_cap),
        scratch_test(a_sample_reads_few_cores_of_both_sockets_and_all_in_turn),
        scratch_test(throttling_counts_from_the_start_and_a_package_once),
        scratch_test(the_hottest_of_the_best_sensors_counts),
        scratch_test(sockets_and_memory_come_from_the_topology),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
