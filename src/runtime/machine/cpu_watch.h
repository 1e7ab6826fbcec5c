// Reads the CPU's condition from Linux's cpufreq, hwmon and thermal zones.
#pragma once

#include "condition.h"

#include <glob.h>

typedef struct {
    int cpu;
    int64_t throttles[2]; // the core's count and its package's, at the start; negative if unknown
} WatchedCore;

typedef struct {
    const char *sys_folder;
    glob_t sensors; // files that hold millidegrees Celsius
    WatchedCore *cores;
    int core_count;
    bool reads_clocks;
    int turn; // which of the cores the next sample reads
} CpuWatch;

// It watches nothing until it is given sensors or cores.
void cpu_watch_open(CpuWatch *watch, const char *sys_folder);
void cpu_watch_close(CpuWatch *watch);
// Those of all the node's packages.
void cpu_watch_find_sensors(CpuWatch *watch, bool acpi_zones_are_cpus);
// Starts counting these cores' throttling.
void cpu_watch_begin(CpuWatch *watch, WatchedCores cores);
// Adds the temperature, and the clocks of a few of the cores.
void cpu_watch_sample(CpuWatch *watch, CpuCondition *condition);
// Adds what needs no load: the governor, the cap and the throttling since cpu_watch_begin.
void cpu_watch_finish(const CpuWatch *watch, CpuCondition *condition);
