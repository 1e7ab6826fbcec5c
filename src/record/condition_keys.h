// A surveyed node's `condition` in the record: each struct, and under it the table of its keys. A
// figure that is not known is NaN or NO_INTEGER here, and null in the record.
#pragma once

#include "keys.h"

typedef struct {
    bool exists;
    const char *governor, *driver;
    double mean_mhz, limit_mhz, max_mhz, most_celsius;
    int64_t throttle_events;
} RecordedCpuCondition;

static const RecordKey CPU_CONDITION_KEYS[] = {
    KEY(RecordedCpuCondition, governor, .or_null = true),
    KEY(RecordedCpuCondition, driver, .or_null = true),
    FIGURE_KEY(RecordedCpuCondition, mean_mhz),
    FIGURE_KEY(RecordedCpuCondition, limit_mhz),
    FIGURE_KEY(RecordedCpuCondition, max_mhz),
    FIGURE_KEY(RecordedCpuCondition, most_celsius),
    FIGURE_KEY(RecordedCpuCondition, throttle_events),
    {0},
};

typedef struct {
    const char *pci_address;
    double mean_mhz, least_mhz, memory_mhz, most_celsius;
    Texts throttle_reasons;
    double limit_watts, default_limit_watts;
    int64_t pcie_generation, pcie_width, max_pcie_generation, max_pcie_width;
    int64_t corrected_errors, uncorrected_errors, earlier_uncorrected_errors;
} RecordedGpuCondition;

static const RecordKey GPU_CONDITION_KEYS[] = {
    KEY(RecordedGpuCondition, pci_address, .required = true),
    FIGURE_KEY(RecordedGpuCondition, mean_mhz),
    FIGURE_KEY(RecordedGpuCondition, least_mhz),
    FIGURE_KEY(RecordedGpuCondition, memory_mhz),
    FIGURE_KEY(RecordedGpuCondition, most_celsius),
    LIST_KEY(RecordedGpuCondition, throttle_reasons, .or_null = true),
    FIGURE_KEY(RecordedGpuCondition, limit_watts),
    FIGURE_KEY(RecordedGpuCondition, default_limit_watts),
    FIGURE_KEY(RecordedGpuCondition, pcie_generation),
    FIGURE_KEY(RecordedGpuCondition, pcie_width),
    FIGURE_KEY(RecordedGpuCondition, max_pcie_generation),
    FIGURE_KEY(RecordedGpuCondition, max_pcie_width),
    FIGURE_KEY(RecordedGpuCondition, corrected_errors),
    FIGURE_KEY(RecordedGpuCondition, uncorrected_errors),
    FIGURE_KEY(RecordedGpuCondition, earlier_uncorrected_errors),
    {0},
};

// It exists if anything is known.
typedef struct {
    bool exists;
    RecordedCpuCondition cpu;
    LIST_OF(RecordedGpuCondition) gpus;
} RecordedCondition;

static const RecordKey CONDITION_KEYS[] = {
    OBJECT_KEY(RecordedCondition, cpu, CPU_CONDITION_KEYS, .or_null = true),
    OBJECTS_KEY(RecordedCondition, gpus, GPU_CONDITION_KEYS),
    {0},
};
