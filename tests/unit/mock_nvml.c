#include "mock_nvml.h"

#include <strings.h>

enum { SUCCESS, UNINITIALIZED, INVALID_ARGUMENT };
enum { CLOCK_SM = 1, CLOCK_MEM = 2, TEMPERATURE_GPU = 0, VOLATILE_ECC = 0 };

MockGpu mock_gpu;

int nvmlInit_v2(void);
int nvmlShutdown(void);
const char *nvmlErrorString(int status);
int nvmlDeviceGetHandleByPciBusId_v2(const char *address, MockGpu **gpu);
int nvmlDeviceGetTotalEnergyConsumption(MockGpu *gpu, unsigned long long *millijoules);
int nvmlDeviceGetClockInfo(MockGpu *gpu, int domain, unsigned *megahertz);
int nvmlDeviceGetTemperature(MockGpu *gpu, int sensor, unsigned *celsius);
int nvmlDeviceGetTotalEccErrors(MockGpu *gpu, int kind, int counter, unsigned long long *count);
// Under its older name only, which the meter must fall back on.
int nvmlDeviceGetCurrentClocksThrottleReasons(MockGpu *gpu, unsigned long long *bits);

int nvmlInit_v2(void) {
    mock_gpu.users += mock_gpu.start_status == SUCCESS;
    return mock_gpu.start_status;
}

int nvmlShutdown(void) {
    return mock_gpu.users-- > 0 ? SUCCESS : UNINITIALIZED;
}

const char *nvmlErrorString(int status) {
    switch (status) {
    case MOCK_NOT_SUPPORTED:
        return "Not Supported";
    case MOCK_NOT_FOUND:
        return "Not Found";
    case MOCK_NO_DRIVER:
        return "Driver Not Loaded";
    case MOCK_GPU_IS_LOST:
        return "GPU is lost";
    default:
        return "Unknown Error";
    }
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, MockGpu **gpu) {
    if (mock_gpu.users == 0)
        return UNINITIALIZED;
    *gpu = &mock_gpu;
    return strcasecmp(address, MOCK_PCI_ADDRESS) == 0 ? SUCCESS : MOCK_NOT_FOUND;
}

int nvmlDeviceGetTotalEnergyConsumption(MockGpu *gpu, unsigned long long *millijoules) {
    gpu->energy_reads++;
    *millijoules = gpu->millijoules;
    return gpu->energy_status;
}

int nvmlDeviceGetClockInfo(MockGpu *gpu, int domain, unsigned *megahertz) {
    *megahertz = domain == CLOCK_SM ? gpu->megahertz : gpu->memory_megahertz;
    return domain == CLOCK_SM || domain == CLOCK_MEM ? SUCCESS : INVALID_ARGUMENT;
}

int nvmlDeviceGetTemperature(MockGpu *gpu, int sensor, unsigned *celsius) {
    *celsius = gpu->celsius;
    return sensor == TEMPERATURE_GPU ? SUCCESS : INVALID_ARGUMENT;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(MockGpu *gpu, unsigned long long *bits) {
    *bits = gpu->throttle_reasons;
    gpu->condition_reads++;
    return SUCCESS;
}

int nvmlDeviceGetTotalEccErrors(MockGpu *gpu, int kind, int counter, unsigned long long *count) {
    if (kind < 0 || kind > 1 || counter != VOLATILE_ECC)
        return INVALID_ARGUMENT;
    gpu->extras_reads++;
    *count = gpu->errors[kind];
    return gpu->extras_status;
}

#define QUERY(name, field)                                                                         \
    int name(MockGpu *gpu, unsigned *value);                                                       \
    int name(MockGpu *gpu, unsigned *value) {                                                      \
        gpu->extras_reads++;                                                                       \
        *value = gpu->field;                                                                       \
        return gpu->extras_status;                                                                 \
    }

QUERY(nvmlDeviceGetEnforcedPowerLimit, limit_milliwatts)
QUERY(nvmlDeviceGetPowerManagementDefaultLimit, default_milliwatts)
QUERY(nvmlDeviceGetCurrPcieLinkGeneration, generation)
QUERY(nvmlDeviceGetCurrPcieLinkWidth, width)
QUERY(nvmlDeviceGetMaxPcieLinkGeneration, max_generation)
QUERY(nvmlDeviceGetMaxPcieLinkWidth, max_width)
