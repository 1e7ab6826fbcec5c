// One GPU's energy and condition, from NVML, the management library of NVIDIA's driver.
#pragma once

#include "condition.h"

typedef struct NvmlDevice *NvmlHandle;
typedef int NvmlQuery(NvmlHandle gpu, unsigned *value);

// The signatures are those of NVIDIA's header, which a build must not need.
typedef struct {
    bool is_open;
    NvmlHandle gpu;
    int (*start)(void);
    int (*shut_down)(void);
    const char *(*error_text)(int status);
    int (*find)(const char *pci_address, NvmlHandle *gpu);
    // An old or a future driver may lack any of these.
    int (*energy)(NvmlHandle gpu, unsigned long long *millijoules);
    int (*clock)(NvmlHandle gpu, int domain, unsigned *megahertz);
    int (*temperature)(NvmlHandle gpu, int sensor, unsigned *celsius);
    int (*reasons)(NvmlHandle gpu, unsigned long long *bits);
    int (*ecc_errors)(NvmlHandle gpu, int kind, int counter, unsigned long long *count);
    NvmlQuery *power_limit, *default_power_limit; // in milliwatts
    NvmlQuery *generation, *width, *max_generation, *max_width;
} Nvml;

bool nvml_open(Nvml *nvml, const char *library, const char *pci_address, Error *why);
// It need not be open, here or below.
void nvml_close(Nvml *nvml);
// The energy since the driver was loaded. GPUs older than Volta have no counter.
bool nvml_read_joules(const Nvml *nvml, double *joules, Error *why);
// Adds one sample of the clock, the temperature and the throttle reasons, and if `in_full` of the
// memory's clock and the link. An idle GPU gives none, since it lowers its clocks and its link.
void nvml_sample(const Nvml *nvml, bool in_full, GpuCondition *condition);

// Since the driver was loaded.
typedef struct {
    bool is_known;
    unsigned long long corrected, uncorrected;
} EccCounts;

EccCounts nvml_count_errors(const Nvml *nvml);
// Fills in what needs no load: the limits of power and link, and the errors since `before`.
void nvml_finish(const Nvml *nvml, EccCounts before, GpuCondition *condition);
