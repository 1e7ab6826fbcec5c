// Energy counters and the devices' condition, over one timed part. Nothing here is collective.
#pragma once

#include "condition.h"

typedef enum { ENERGY_CPU_PACKAGES, ENERGY_MEMORY, ENERGY_GPU, ENERGY_SOURCE_COUNT } EnergySource;

// It holds no pointers, so it can be sent as bytes. It is all zeros if there was nothing to read.
typedef struct {
    struct {
        enum { METER_NOT_MINE, METER_READ, METER_UNREADABLE } state;
        double joules;
        char why_unreadable[96];
    } of[ENERGY_SOURCE_COUNT];
    CpuCondition cpu;
    GpuCondition gpu;
} EnergyReading;

typedef struct Meter Meter;

// One rank of a node reads its CPUs and memory, and one rank of those that share a GPU reads that:
// the others pass false and NULL. It never fails; what is unreadable shows in each reading.
// Unless the condition is wanted `in_full`, it is only the GPU's clock, temperature and throttle
// reasons. The caller ends it with meter_close.
Meter *meter_open(bool reads_node, const char *gpu_pci_address, bool in_full);
void meter_close(Meter *meter);
// Before meter_start, and before the ranks wait for each other, since it can take milliseconds.
// Throttling and errors are counted from here.
void meter_prepare(Meter *meter, WatchedCores cores);
// Between these two calls, a thread of the meter's own samples about once a second.
void meter_start(Meter *meter);
EnergyReading meter_stop(Meter *meter);

// Where a meter looks, and how often.
typedef struct {
    const char *powercap_folder, *nvml_library;
    double sample_seconds;
    double shortest_seconds[ENERGY_SOURCE_COUNT]; // a shorter timed part gets no figure
    bool in_full;
    const char *sys_folder;
    bool acpi_zones_are_cpus; // as on Arm's servers; on a PC they are often the board's
} MeterSetup;

// meter_open for tests, which give it made-up counters.
Meter *meter_open_with(const MeterSetup *setup, bool reads_node, const char *gpu_pci_address);
