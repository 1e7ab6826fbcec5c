#include "nvml.h"

#include <dlfcn.h>

// The values and signatures of NVIDIA's nvml.h, which a build must not need.
enum { NVML_SUCCESS = 0, NVML_CLOCK_SM = 1, NVML_TEMPERATURE_GPU = 0, NVML_REASON_IDLE = 0x1 };
typedef struct NvmlDevice *Handle;

struct Nvml {
    Handle gpu;
    int (*start)(void);
    int (*shut_down)(void);
    const char *(*error_text)(int status);
    int (*find)(const char *pci_address, Handle *gpu);
    // An old or a future driver may lack any of these.
    int (*energy)(Handle gpu, unsigned long long *millijoules);
    int (*clock)(Handle gpu, int domain, unsigned *megahertz);
    int (*temperature)(Handle gpu, int sensor, unsigned *celsius);
    int (*reasons)(Handle gpu, unsigned long long *bits);
};

// The library is never unloaded, since it may leave threads behind.
static bool load(Nvml *nvml, const char *name, Error *why) {
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return fail(why, "%s cannot be loaded", name);
    *nvml = (Nvml){
        .start = dlsym(library, "nvmlInit_v2"),
        .shut_down = dlsym(library, "nvmlShutdown"),
        .error_text = dlsym(library, "nvmlErrorString"),
        .find = dlsym(library, "nvmlDeviceGetHandleByPciBusId_v2"),
        .energy = dlsym(library, "nvmlDeviceGetTotalEnergyConsumption"),
        .clock = dlsym(library, "nvmlDeviceGetClockInfo"),
        .temperature = dlsym(library, "nvmlDeviceGetTemperature"),
        .reasons = dlsym(library, "nvmlDeviceGetCurrentClocksEventReasons"),
    };
    if (!nvml->reasons)
        nvml->reasons = dlsym(library, "nvmlDeviceGetCurrentClocksThrottleReasons");
    dlclose(library);
    return (nvml->start && nvml->shut_down && nvml->error_text && nvml->find) ||
           fail(why, "%s lacks NVML's functions", name);
}

static bool succeeded(const Nvml *nvml, int status, const char *otherwise, Error *why) {
    return status == NVML_SUCCESS || fail(why, "NVML %s: %s", otherwise, nvml->error_text(status));
}

Nvml *nvml_open(const char *library, const char *pci_address, Error *why) {
    Nvml nvml = {0};
    if (!load(&nvml, library, why) || !nvml.start ||
        !succeeded(&nvml, nvml.start(), "cannot start", why))
        return NULL;
    if (!succeeded(&nvml, nvml.find(pci_address, &nvml.gpu), "cannot open the GPU", why)) {
        nvml.shut_down();
        return NULL;
    }
    Nvml *opened = new_array(1, sizeof *opened);
    *opened = nvml;
    return opened;
}

void nvml_close(Nvml *nvml) {
    if (nvml)
        nvml->shut_down();
    free(nvml);
}

bool nvml_read_joules(const Nvml *nvml, double *joules, Error *why) {
    if (!nvml->energy)
        return fail(why, "this driver's NVML has no energy counter");
    unsigned long long millijoules = 0;
    if (!succeeded(nvml, nvml->energy(nvml->gpu, &millijoules), "gives no energy", why))
        return false;
    *joules = (double)millijoules / 1e3;
    return true;
}

bool nvml_read_condition(const Nvml *nvml, GpuCondition *condition) {
    return nvml->clock && nvml->temperature && nvml->reasons &&
           nvml->clock(nvml->gpu, NVML_CLOCK_SM, &condition->megahertz) == NVML_SUCCESS &&
           nvml->temperature(nvml->gpu, NVML_TEMPERATURE_GPU, &condition->celsius) ==
               NVML_SUCCESS &&
           nvml->reasons(nvml->gpu, &condition->throttle_reasons) == NVML_SUCCESS &&
           !(condition->throttle_reasons & NVML_REASON_IDLE);
}
