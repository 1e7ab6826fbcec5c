// One GPU's sensors, through the management library that comes with NVIDIA's driver.
#pragma once

#include "hetlin/basics.h"

typedef struct Nvml Nvml;

typedef struct {
    unsigned megahertz, celsius; // of the multiprocessors, and of the die
    unsigned long long throttle_reasons;
} GpuCondition;

// NULL, with the reason, if the library or the GPU is not found.
Nvml *nvml_open(const char *library, const char *pci_address, Error *why);
// NULL is allowed.
void nvml_close(Nvml *nvml);

// Since the driver was loaded. GPUs older than Volta do not count.
bool nvml_read_joules(const Nvml *nvml, double *joules, Error *why);
// False also for an idle GPU, whose low clock says nothing of its health.
bool nvml_read_condition(const Nvml *nvml, GpuCondition *condition);
