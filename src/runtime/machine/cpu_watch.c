#include "cpu_watch.h"
#include "sysfs.h"

#include <math.h>

// To read a core's clock, an older kernel interrupts that core and may sleep for 10 ms.
enum { CORES_PER_SAMPLE = 8 };
// A sensor that shows more has failed, or stands for "no reading".
enum { HIGHEST_CELSIUS = 150 };

// Only Intel's CPUs have these.
static const char *const THROTTLE_COUNTERS[] = {"thermal_throttle/core_throttle_count",
                                                "thermal_throttle/package_throttle_count"};

// -1 if the line holds none.
static int64_t number_in(SysfsLine line) {
    char *end;
    const int64_t number = strtoll(line.text, &end, 10);
    return end == line.text ? -1 : number;
}

static SysfsLine core_line(const CpuWatch *watch, const WatchedCore *core, const char *file) {
    return read_line("%s/devices/system/cpu/cpu%d/%s", watch->sys_folder, core->cpu, file);
}

// The files have kHz.
static double core_mhz(const CpuWatch *watch, const WatchedCore *core, const char *file) {
    return (double)larger(number_in(core_line(watch, core, file)), 0) / 1e3;
}

void cpu_watch_open(CpuWatch *watch, const char *sys_folder) {
    *watch = (CpuWatch){.sys_folder = sys_folder};
}

void cpu_watch_close(CpuWatch *watch) {
    globfree(&watch->sensors);
    free(watch->cores);
}

// A class of devices, with the file that names each and the one that has its temperature.
typedef struct {
    const char *folders, *name, *temperature;
} SensorClass;

static void add_sensors(CpuWatch *watch, SensorClass class, const char *part_of_name) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/class/%s", watch->sys_folder, class.folders);
    glob_t folders = {0};
    const size_t count = glob(path, 0, NULL, &folders) == 0 ? folders.gl_pathc : 0;
    for (size_t i = 0; i < count; i++) {
        snprintf(path, sizeof path, "%s/%s", folders.gl_pathv[i], class.temperature);
        if (strcasestr(read_line("%s/%s", folders.gl_pathv[i], class.name).text, part_of_name))
            glob(path, watch->sensors.gl_pathc > 0 ? GLOB_APPEND : 0, NULL, &watch->sensors);
    }
    globfree(&folders);
}

void cpu_watch_find_sensors(CpuWatch *watch, bool acpi_zones_are_cpus) {
    // In both drivers the first sensor is the whole package's.
    static const SensorClass hwmon = {"hwmon/hwmon*", "name", "temp1_input"},
                             zones = {"thermal/thermal_zone*", "type", "temp"};
    add_sensors(watch, hwmon, "coretemp");
    add_sensors(watch, hwmon, "k10temp");
    static const char *const zone_types[] = {"x86_pkg_temp", "cpu", "soc"};
    for (int i = 0; i < COUNT_OF(zone_types) && watch->sensors.gl_pathc == 0; i++)
        add_sensors(watch, zones, zone_types[i]);
    if (acpi_zones_are_cpus && watch->sensors.gl_pathc == 0)
        add_sensors(watch, zones, "acpitz");
}

void cpu_watch_begin(CpuWatch *watch, WatchedCores cores) {
    free(watch->cores);
    watch->cores = new_array(cores.count, sizeof *watch->cores);
    watch->core_count = cores.count;
    watch->reads_clocks = cores.are_busy;
    for (int i = 0; i < cores.count; i++) {
        WatchedCore *core = &watch->cores[i];
        core->cpu = cores.cpus[i];
        for (int level = 0; level < COUNT_OF(THROTTLE_COUNTERS); level++)
            core->throttles[level] = number_in(core_line(watch, core, THROTTLE_COUNTERS[level]));
    }
}

void cpu_watch_sample(CpuWatch *watch, CpuCondition *condition) {
    for (size_t i = 0; i < watch->sensors.gl_pathc; i++) {
        const double celsius = (double)number_in(read_line("%s", watch->sensors.gl_pathv[i])) / 1e3;
        if (celsius <= HIGHEST_CELSIUS)
            condition->most_celsius = fmax(condition->most_celsius, celsius);
    }
    if (!watch->reads_clocks || watch->core_count == 0)
        return;
    // Evenly spaced cores, so that every sample covers all the sockets.
    const int stride = (int)divide_up(watch->core_count, CORES_PER_SAMPLE);
    watch->turn = (watch->turn + 1) % stride;
    for (int i = watch->turn; i < watch->core_count; i += stride) {
        const double mhz = core_mhz(watch, &watch->cores[i], "cpufreq/scaling_cur_freq");
        cpu_condition_join(condition, &(CpuCondition){.samples = mhz > 0, .mean_mhz = mhz});
    }
}

// What scaling_max_freq is without a cap. A driver with a table of clocks, such as
// acpi-cpufreq, may keep it within the table, while cpuinfo_max_freq may include the boost above.
static double highest_limit(const CpuWatch *watch, const WatchedCore *core) {
    SysfsLine table = core_line(watch, core, "cpufreq/scaling_available_frequencies");
    int64_t top = 0;
    for (char *rest = table.text; rest;)
        top = larger(top, strtoll(strsep(&rest, " "), NULL, 10));
    return top > 0 ? (double)top / 1e3 : core_mhz(watch, core, "cpufreq/cpuinfo_max_freq");
}

static CpuCondition read_core(const CpuWatch *watch, const WatchedCore *core) {
    CpuCondition one = {.limit_mhz = core_mhz(watch, core, "cpufreq/scaling_max_freq")};
    one.max_mhz = one.limit_mhz > 0 ? fmax(highest_limit(watch, core), one.limit_mhz) : 0;
    snprintf(one.governor, sizeof one.governor, "%.*s", (int)sizeof one.governor - 1,
             core_line(watch, core, "cpufreq/scaling_governor").text);
    snprintf(one.driver, sizeof one.driver, "%.*s", (int)sizeof one.driver - 1,
             core_line(watch, core, "cpufreq/scaling_driver").text);
    for (int level = 0; level < COUNT_OF(THROTTLE_COUNTERS); level++) {
        const int64_t before = core->throttles[level];
        const int64_t now = number_in(core_line(watch, core, THROTTLE_COUNTERS[level]));
        if (before < 0 || now < 0)
            continue;
        one.knows_throttling = true;
        one.throttle_events = larger(one.throttle_events, count_increase(before, now));
    }
    return one;
}

void cpu_watch_finish(const CpuWatch *watch, CpuCondition *condition) {
    for (int i = 0; i < watch->core_count; i++) {
        const CpuCondition one = read_core(watch, &watch->cores[i]);
        cpu_condition_join(condition, &one);
    }
}
