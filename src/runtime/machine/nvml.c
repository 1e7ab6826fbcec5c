#include "nvml.h"

#include <dlfcn.h>

// The values of NVIDIA's header.
enum { NVML_SUCCESS = 0, NVML_CLOCK_SM = 1, NVML_CLOCK_MEM = 2, NVML_TEMPERATURE_GPU = 0 };
enum { NVML_CORRECTED = 0, NVML_UNCORRECTED = 1, NVML_VOLATILE_ECC = 0 };

// The library is never unloaded, since it may leave threads behind.
static bool nvml_load(Nvml *nvml, const char *name, Error *why) {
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
        .ecc_errors = dlsym(library, "nvmlDeviceGetTotalEccErrors"),
        .power_limit = dlsym(library, "nvmlDeviceGetEnforcedPowerLimit"),
        .default_power_limit = dlsym(library, "nvmlDeviceGetPowerManagementDefaultLimit"),
        .generation = dlsym(library, "nvmlDeviceGetCurrPcieLinkGeneration"),
        .width = dlsym(library, "nvmlDeviceGetCurrPcieLinkWidth"),
        .max_generation = dlsym(library, "nvmlDeviceGetMaxPcieLinkGeneration"),
        .max_width = dlsym(library, "nvmlDeviceGetMaxPcieLinkWidth"),
    };
    if (!nvml->reasons)
        nvml->reasons = dlsym(library, "nvmlDeviceGetCurrentClocksThrottleReasons");
    dlclose(library);
    return (nvml->start && nvml->shut_down && nvml->error_text && nvml->find) ||
           fail(why, "%s lacks NVML's functions", name);
}

static bool nvml_succeeded(const Nvml *nvml, int status, const char *otherwise, Error *why) {
    return status == NVML_SUCCESS || fail(why, "NVML %s: %s", otherwise, nvml->error_text(status));
}

bool nvml_open(Nvml *nvml, const char *library, const char *pci_address, Error *why) {
    if (!nvml_load(nvml, library, why) || !nvml_succeeded(nvml, nvml->start(), "cannot start", why))
        return false;
    nvml->is_open =
        nvml_succeeded(nvml, nvml->find(pci_address, &nvml->gpu), "cannot open the GPU", why);
    if (!nvml->is_open)
        nvml->shut_down();
    return nvml->is_open;
}

void nvml_close(Nvml *nvml) {
    if (nvml->is_open)
        nvml->shut_down();
    nvml->is_open = false;
}

bool nvml_read_joules(const Nvml *nvml, double *joules, Error *why) {
    if (!nvml->energy)
        return fail(why, "this driver's NVML has no energy counter");
    unsigned long long millijoules = 0;
    if (!nvml_succeeded(nvml, nvml->energy(nvml->gpu, &millijoules), "gives no energy", why))
        return false;
    *joules = (double)millijoules / 1e3;
    return true;
}

// These two give 0 if the driver lacks the function, or the GPU the figure.
static unsigned ask(const Nvml *nvml, NvmlQuery *query) {
    unsigned value = 0;
    return query && query(nvml->gpu, &value) == NVML_SUCCESS ? value : 0;
}

static unsigned ask_of(const Nvml *nvml, int (*query)(NvmlHandle, int, unsigned *), int part) {
    unsigned value = 0;
    return query && query(nvml->gpu, part, &value) == NVML_SUCCESS ? value : 0;
}

void nvml_sample(const Nvml *nvml, bool in_full, GpuCondition *condition) {
    if (!nvml->is_open)
        return;
    GpuCondition now = {0};
    now.mean_mhz = now.least_mhz = ask_of(nvml, nvml->clock, NVML_CLOCK_SM);
    now.samples = now.least_mhz > 0;
    now.most_celsius = ask_of(nvml, nvml->temperature, NVML_TEMPERATURE_GPU);
    if (in_full) {
        now.memory_mhz = ask_of(nvml, nvml->clock, NVML_CLOCK_MEM);
        now.link = (PcieLink){ask(nvml, nvml->generation), ask(nvml, nvml->width)};
    }
    unsigned long long reasons = 0;
    now.knows_reasons = nvml->reasons && nvml->reasons(nvml->gpu, &reasons) == NVML_SUCCESS;
    now.throttle_reasons = now.knows_reasons ? reasons : 0;
    if (now.throttle_reasons & THROTTLE_IDLE)
        return;
    // A link may not yet have woken at an early sample, so the best one counts.
    if (link_speed(now.link) < link_speed(condition->link))
        now.link = condition->link;
    gpu_condition_add(condition, &now);
}

EccCounts nvml_count_errors(const Nvml *nvml) {
    EccCounts counts = {0};
    counts.is_known = nvml->is_open && nvml->ecc_errors &&
                      nvml->ecc_errors(nvml->gpu, NVML_CORRECTED, NVML_VOLATILE_ECC,
                                       &counts.corrected) == NVML_SUCCESS &&
                      nvml->ecc_errors(nvml->gpu, NVML_UNCORRECTED, NVML_VOLATILE_ECC,
                                       &counts.uncorrected) == NVML_SUCCESS;
    return counts;
}

void nvml_finish(const Nvml *nvml, EccCounts before, GpuCondition *condition) {
    if (!nvml->is_open)
        return;
    condition->limit_watts = (ask(nvml, nvml->power_limit) + 500) / 1000;
    condition->default_watts = (ask(nvml, nvml->default_power_limit) + 500) / 1000;
    condition->max_link = (PcieLink){ask(nvml, nvml->max_generation), ask(nvml, nvml->max_width)};
    const EccCounts now = nvml_count_errors(nvml);
    condition->knows_errors = before.is_known && now.is_known;
    if (!condition->knows_errors)
        return;
    condition->corrected = count_increase(before.corrected, now.corrected);
    condition->uncorrected = count_increase(before.uncorrected, now.uncorrected);
    condition->uncorrected_before = count_increase(0, before.uncorrected);
}
