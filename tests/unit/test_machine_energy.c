// The meter, on a made-up powercap tree and a mock of NVML.
#include "test_machine_fixtures.h"

#include "mock_nvml.h"
#include "runtime/machine/energy.h"
#include "runtime/machine/nvml.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/fsuid.h>
#include <unistd.h>

static char mock_library[4096]; // beside this program
enum { RANGE_JOULES = 1000, NOBODY = 65534 };

static MockGpu *fresh_gpu(void) {
    void *library = dlopen(mock_library, RTLD_NOW);
    assert_non_null(library);
    MockGpu *gpu = dlsym(library, "mock_gpu");
    *gpu = (MockGpu){.millijoules = 5000000000,
                     .megahertz = 1980,
                     .memory_megahertz = 2619,
                     .celsius = 40,
                     .limit_milliwatts = 399600,
                     .default_milliwatts = 700000,
                     .generation = 4,
                     .width = 8,
                     .max_generation = 5,
                     .max_width = 16,
                     .errors = {30, 2}};
    return gpu;
}

static MeterSetup quick_setup(const char *root) {
    return (MeterSetup){root, mock_library, .sample_seconds = 1e-3};
}

static Meter *open_meter(const char *root, bool reads_node, const char *pci_address) {
    const MeterSetup setup = quick_setup(root);
    return meter_open_with(&setup, reads_node, pci_address);
}

static ScratchPath zone_file(const char *root, const char *zone, const char *file) {
    char name[128];
    snprintf(name, sizeof name, "%s/%s", zone, file);
    return path_in(root, name);
}

// In place and at one width, since the sampler may be reading.
static void set_counter(const char *root, const char *zone, int joules) {
    const int file =
        open(zone_file(root, zone, "energy_uj").text, O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
    assert_true(dprintf(file, "%6d000000\n", joules) > 0);
    close(file);
}

static void add_zone(const char *root, const char *zone, const char *name, int joules) {
    set_counter(root, zone, joules);
    const ScratchPath folder = path_in(root, zone);
    write_file(folder.text, "name", name);
    write_file(folder.text, "max_energy_range_uj", "1000000000\n");
}

// The second of these samples began after the call.
static void await_sample(const MockGpu *gpu) {
    for (const int seen = gpu->condition_reads; gpu->condition_reads < seen + 2;)
        usleep(200);
}

static void assert_joules(const EnergyReading *reading, EnergySource source, double joules) {
    assert_string_equal(reading->of[source].why_unreadable, "");
    assert_int_equal(reading->of[source].state, METER_READ);
    assert_float_equal(reading->of[source].joules, joules, 1e-3);
}

static void assert_unreadable(const EnergyReading *reading, EnergySource source, const char *why) {
    assert_string_equal(reading->of[source].why_unreadable, why);
    assert_int_equal(reading->of[source].state, METER_UNREADABLE);
    assert_true(reading->of[source].joules == 0);
}

static EnergyReading stop_and_close(Meter *meter) {
    const EnergyReading reading = meter_stop(meter);
    meter_close(meter);
    return reading;
}

static EnergyReading read_once(Meter *meter) {
    meter_start(meter);
    return stop_and_close(meter);
}

static void each_joule_counts_once(void **root) {
    static const char *const zones[][2] = {
        {"intel-rapl:0", "package-0\n"},      {"intel-rapl:1", "package-1-die-0\n"},
        {"intel-rapl:0:1", "dram\n"},         {"intel-rapl:1:0", "dram\n"},
        {"intel-rapl:0:0", "core\n"},         {"intel-rapl:2", "psys\n"},
        {"intel-rapl-mmio:0", "package-0\n"}, {"intel-rapl-mmio:0:0", "dram\n"}};
    for (int i = 0; i < COUNT_OF(zones); i++)
        add_zone(*root, zones[i][0], zones[i][1], 0);
    Meter *meter = open_meter(*root, true, NULL);
    for (int test = 1; test <= 2; test++) {
        for (int i = 0; i < COUNT_OF(zones); i++)
            set_counter(*root, zones[i][0], 300 * test);
        meter_start(meter);
        for (int i = 0; i < COUNT_OF(zones); i++)
            set_counter(*root, zones[i][0], 300 * test + (1 << i));
        const EnergyReading reading = meter_stop(meter);
        assert_joules(&reading, ENERGY_CPU_PACKAGES, 1 + 2);
        assert_joules(&reading, ENERGY_MEMORY, 4 + 8);
        assert_int_equal(reading.of[ENERGY_GPU].state, METER_NOT_MINE);
    }
    meter_close(meter);
}

static void a_counter_may_wrap_many_times(void **root) {
    const MockGpu *gpu = fresh_gpu();
    add_zone(*root, "intel-rapl:0", "package-0\n", 0);
    Meter *meter = open_meter(*root, true, MOCK_PCI_ADDRESS);
    meter_start(meter);
    for (int joules = 700; joules <= 7000; joules += 700) {
        set_counter(*root, "intel-rapl:0", joules % RANGE_JOULES);
        await_sample(gpu);
    }
    const EnergyReading reading = stop_and_close(meter);
    assert_joules(&reading, ENERGY_CPU_PACKAGES, 7000);
    assert_unreadable(&reading, ENERGY_MEMORY, "RAPL has no such counter");
}

static void a_still_counter_gives_no_figure(void **root) {
    fresh_gpu();
    add_zone(*root, "intel-rapl:0", "package-0\n", 5);
    add_zone(*root, "intel-rapl:1", "package-1\n", 5);
    Meter *meter = open_meter(*root, true, MOCK_PCI_ADDRESS);
    meter_start(meter);
    set_counter(*root, "intel-rapl:0", 9);
    const EnergyReading reading = stop_and_close(meter);
    assert_unreadable(&reading, ENERGY_CPU_PACKAGES, "the counter did not advance");
    assert_unreadable(&reading, ENERGY_GPU, "the counter did not advance");
}

static void a_forbidden_counter_is_explained(void **root) {
    umask(0);
    add_zone(*root, "intel-rapl:0", "package-0\n", 5);
    chmod(*root, ACCESSPERMS);
    chmod(path_in(*root, "intel-rapl:0").text, ACCESSPERMS);
    chmod(zone_file(*root, "intel-rapl:0", "energy_uj").text, 0);
    setfsuid(NOBODY); // root could read the file all the same
    Meter *meter = open_meter(*root, true, NULL);
    setfsuid(geteuid());
    const EnergyReading reading = read_once(meter);
    assert_unreadable(&reading, ENERGY_CPU_PACKAGES, "only root may read RAPL's energy_uj");
}

static void a_garbled_counter_spoils_only_its_test(void **root) {
    add_zone(*root, "intel-rapl:0", "package-0\n", 5);
    Meter *meter = open_meter(*root, true, NULL);
    meter_start(meter);
    write_file(*root, "intel-rapl:0/energy_uj", "?\n");
    EnergyReading reading = meter_stop(meter);
    assert_unreadable(&reading, ENERGY_CPU_PACKAGES, "RAPL's energy_uj holds no number");
    set_counter(*root, "intel-rapl:0", 2);
    meter_start(meter);
    set_counter(*root, "intel-rapl:0", 9);
    reading = stop_and_close(meter);
    assert_joules(&reading, ENERGY_CPU_PACKAGES, 7);
}

static int count_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    for (const struct dirent *entry; tasks && (entry = readdir(tasks));)
        count += entry->d_name[0] != '.';
    if (tasks)
        closedir(tasks);
    return count;
}

static void nothing_to_read_needs_no_thread(void **root) {
    const MeterSetup setup = {*root, "libabsent.so", .sample_seconds = 1};
    const int threads = count_threads();
    Meter *meter = meter_open_with(&setup, true, MOCK_PCI_ADDRESS);
    assert_in_range(count_threads(), 1, threads);
    EnergyReading reading = read_once(meter);
    assert_unreadable(&reading, ENERGY_CPU_PACKAGES, "the system has no RAPL counters");
    assert_unreadable(&reading, ENERGY_GPU, "libabsent.so cannot be loaded");

    reading = read_once(meter_open(false, NULL, false));
    for (EnergySource source = 0; source < ENERGY_SOURCE_COUNT; source++)
        assert_int_equal(reading.of[source].state, METER_NOT_MINE);
}

static void a_gpu_is_followed_through_a_test(void **root) {
    MockGpu *gpu = fresh_gpu();
    Meter *meter = open_meter(*root, false, MOCK_PCI_ADDRESS);
    gpu->millijoules += 999;
    meter_start(meter);
    await_sample(gpu);
    gpu->megahertz = 1200;
    gpu->celsius = 83;
    gpu->throttle_reasons = 0x20;
    await_sample(gpu);
    gpu->megahertz = 1500;
    gpu->celsius = 70;
    gpu->throttle_reasons = 0x4;
    await_sample(gpu);
    gpu->throttle_reasons = 0x1; // idle
    await_sample(gpu);
    gpu->megahertz = 210;
    await_sample(gpu);
    gpu->millijoules += 1234500;
    EnergyReading reading = meter_stop(meter);
    assert_joules(&reading, ENERGY_GPU, 1234.5);
    assert_true(reading.gpu.samples > 0);
    assert_in_range(reading.gpu.mean_mhz, 1201, 1979);
    assert_int_equal(reading.gpu.least_mhz, 1200);
    assert_int_equal(reading.gpu.most_celsius, 83);
    assert_int_equal(reading.gpu.throttle_reasons, 0x24);

    gpu->megahertz = 1700;
    gpu->celsius = 50;
    gpu->throttle_reasons = 0;
    meter_start(meter);
    await_sample(gpu);
    reading = stop_and_close(meter);
    assert_int_equal(reading.gpu.mean_mhz, 1700);
    assert_int_equal(reading.gpu.least_mhz, 1700);
    assert_int_equal(reading.gpu.most_celsius, 50);
    assert_int_equal(reading.gpu.throttle_reasons, 0);
    assert_int_equal(gpu->extras_reads, 0); // which only a survey needs
    assert_int_equal(gpu->users, 0);
}

static void nvml_errors_are_explained(void **root) {
    MockGpu *gpu = fresh_gpu();
    EnergyReading reading = read_once(open_meter(*root, false, "0000:AF:00.0"));
    assert_unreadable(&reading, ENERGY_GPU, "NVML cannot open the GPU: Not Found");

    Meter *meter = open_meter(*root, false, MOCK_PCI_ADDRESS);
    meter_start(meter);
    gpu->energy_status = MOCK_GPU_IS_LOST;
    reading = stop_and_close(meter);
    assert_unreadable(&reading, ENERGY_GPU, "NVML gives no energy: GPU is lost");

    gpu->energy_status = MOCK_NOT_SUPPORTED;
    meter = open_meter(*root, false, MOCK_PCI_ADDRESS);
    meter_start(meter);
    await_sample(gpu);
    reading = stop_and_close(meter);
    assert_unreadable(&reading, ENERGY_GPU, "NVML gives no energy: Not Supported");
    assert_true(reading.gpu.samples > 0);

    gpu->start_status = MOCK_NO_DRIVER;
    reading = read_once(open_meter(*root, false, MOCK_PCI_ADDRESS));
    assert_unreadable(&reading, ENERGY_GPU, "NVML cannot start: Driver Not Loaded");
    assert_int_equal(gpu->users, 0);
}

static void short_tests_get_no_figure_and_spare_the_driver(void **root) {
    MockGpu *gpu = fresh_gpu();
    add_zone(*root, "intel-rapl:0", "package-0\n", 0);
    const MeterSetup setup = {*root, mock_library, 1e5, .shortest_seconds = {1e5, 1e5, 2e5}};
    Meter *meter = meter_open_with(&setup, true, MOCK_PCI_ADDRESS);
    for (int test = 1; test <= 864; test++) {
        meter_start(meter);
        gpu->millijoules += 10;
        set_counter(*root, "intel-rapl:0", test);
        const EnergyReading reading = meter_stop(meter);
        assert_unreadable(&reading, ENERGY_CPU_PACKAGES, "the counter needs a test of 100000 s");
        assert_unreadable(&reading, ENERGY_GPU, "the counter needs a test of 200000 s");
        assert_false(reading.gpu.samples > 0);
    }
    meter_close(meter);
    assert_in_range(gpu->energy_reads, 1, 2);
}

static Meter *start_in_full(const char *root, bool reads_node) {
    static const int16_t cpu = 3;
    MeterSetup setup = quick_setup(root);
    setup.in_full = true;
    setup.sys_folder = root;
    Meter *meter = meter_open_with(&setup, reads_node, MOCK_PCI_ADDRESS);
    meter_prepare(meter, (WatchedCores){&cpu, 1, .are_busy = true});
    meter_start(meter);
    return meter;
}

static void a_survey_reads_a_gpu_in_full(void **root) {
    MockGpu *gpu = fresh_gpu();
    gpu->generation = 1; // not yet awake
    Meter *meter = start_in_full(*root, false);
    await_sample(gpu);
    gpu->generation = 4;
    await_sample(gpu);
    gpu->generation = 1;
    gpu->errors[0] += 12;
    gpu->errors[1] += 1;
    await_sample(gpu);
    GpuCondition got = meter_stop(meter).gpu;
    assert_int_equal(got.memory_mhz, 2619);
    assert_int_equal(got.limit_watts, 400);
    assert_int_equal(got.default_watts, 700);
    assert_memory_equal(&got.link, &((PcieLink){4, 8}), sizeof got.link);
    assert_memory_equal(&got.max_link, &((PcieLink){5, 16}), sizeof got.link);
    assert_true(got.knows_errors);
    assert_int_equal(got.corrected, 12);
    assert_int_equal(got.uncorrected, 1);
    assert_int_equal(got.uncorrected_before, 2);

    gpu->throttle_reasons = THROTTLE_IDLE;
    meter_prepare(meter, (WatchedCores){0});
    meter_start(meter);
    gpu->errors[0] = 4; // the counter was reset
    await_sample(gpu);
    got = stop_and_close(meter).gpu;
    assert_true(link_speed(got.link) == 0);
    assert_int_equal(got.samples, 0);
    assert_int_equal(got.limit_watts, 400);
    assert_int_equal(got.corrected, 4);
    assert_int_equal(got.uncorrected, 0);
}

static void assert_only_the_clock_is_known(GpuCondition got) {
    assert_int_equal(got.mean_mhz, 1980);
    assert_false(got.knows_errors);
    assert_int_equal(got.limit_watts + got.default_watts + got.uncorrected_before, 0);
    assert_true(link_speed(got.link) + link_speed(got.max_link) == 0);
}

static void what_a_gpu_or_its_driver_lacks_stays_unknown(void **root) {
    MockGpu *gpu = fresh_gpu();
    gpu->extras_status = MOCK_NOT_SUPPORTED;
    Meter *meter = start_in_full(*root, false);
    await_sample(gpu);
    assert_only_the_clock_is_known(stop_and_close(meter).gpu);

    Nvml full;
    Error why;
    fresh_gpu();
    assert_true(nvml_open(&full, mock_library, MOCK_PCI_ADDRESS, &why));
    const Nvml old = {.is_open = true, .gpu = full.gpu, .clock = full.clock};
    GpuCondition got = {0};
    nvml_sample(&old, true, &got);
    nvml_finish(&old, nvml_count_errors(&old), &got);
    nvml_close(&full);
    assert_only_the_clock_is_known(got);
    assert_false(got.knows_reasons);
}

static void only_a_survey_reads_the_cpu_and_one_rank_its_sensors(void **root) {
    const MockGpu *gpu = fresh_gpu();
    write_file(*root, "devices/system/cpu/cpu3/cpufreq/scaling_cur_freq", "2400000\n");
    write_file(*root, "devices/system/cpu/cpu3/cpufreq/scaling_governor", "ondemand\n");
    write_file(*root, "class/hwmon/hwmon0/name", "k10temp\n");
    write_file(*root, "class/hwmon/hwmon0/temp1_input", "66000\n");
    for (int reads_node = 0; reads_node < 2; reads_node++) {
        Meter *meter = start_in_full(*root, reads_node);
        await_sample(gpu);
        const CpuCondition got = stop_and_close(meter).cpu;
        assert_int_equal(got.mean_mhz, 2400);
        assert_string_equal(got.governor, "ondemand");
        assert_int_equal(got.most_celsius, reads_node ? 66 : 0);
    }
    MeterSetup setup = quick_setup(*root);
    setup.sys_folder = *root;
    Meter *meter = meter_open_with(&setup, true, MOCK_PCI_ADDRESS);
    meter_prepare(meter, (WatchedCores){&(int16_t){3}, 1, .are_busy = true});
    meter_start(meter);
    await_sample(gpu);
    const CpuCondition got = stop_and_close(meter).cpu;
    assert_true(got.samples == 0 && got.most_celsius == 0 && !*got.governor);
}

int main(int argc, char **argv) {
    (void)argc;
    snprintf(mock_library, sizeof mock_library, "%s/mock-nvml/libnvidia-ml.so.1", dirname(argv[0]));
    const struct CMUnitTest tests[] = {
        scratch_test(each_joule_counts_once),
        scratch_test(a_counter_may_wrap_many_times),
        scratch_test(a_still_counter_gives_no_figure),
        scratch_test(a_forbidden_counter_is_explained),
        scratch_test(a_garbled_counter_spoils_only_its_test),
        scratch_test(nothing_to_read_needs_no_thread),
        scratch_test(a_gpu_is_followed_through_a_test),
        scratch_test(nvml_errors_are_explained),
        scratch_test(short_tests_get_no_figure_and_spare_the_driver),
        scratch_test(a_survey_reads_a_gpu_in_full),
        scratch_test(what_a_gpu_or_its_driver_lacks_stays_unknown),
        scratch_test(only_a_survey_reads_the_cpu_and_one_rank_its_sensors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
