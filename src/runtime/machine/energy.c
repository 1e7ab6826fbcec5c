// Reads the energy counters at both ends of a timed part, and samples them in between. Those of
// the CPUs and memory are RAPL's, which Linux's powercap shows for Intel and AMD alike. The GPU's
// come from NVML, the management library of NVIDIA's driver.
#include "energy.h"
#include "base/text.h"
#include "sysfs.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <math.h>
#include <pthread.h>
#include <unistd.h>

// One counter of RAPL, in microjoules. It wraps at `range`.
typedef struct {
    int file;
    int64_t range, last, counted;
} RaplZone;

typedef struct {
    int zone_count;
    RaplZone *zones;
} Rapl;

// "core" and "uncore" are parts of a package, and "psys" contains the packages.
static bool zone_measures(const char *folder, EnergySource source) {
    const char *prefix = source == ENERGY_MEMORY ? "dram" : "package-";
    return starts_with(read_line("%s/name", folder).text, prefix);
}

static bool add_zone(Rapl *rapl, const char *folder, Error *why) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/energy_uj", folder);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno == EACCES ? fail(why, "only root may read RAPL's energy_uj")
                               : fail(why, "RAPL's energy_uj: %s", strerror(errno));
    const int64_t range = strtoll(read_line("%s/max_energy_range_uj", folder).text, NULL, 10);
    rapl->zones[rapl->zone_count++] = (RaplZone){.file = file, .range = range};
    return range > 0 || fail(why, "RAPL does not say where its counter wraps");
}

static void rapl_close(Rapl *rapl) {
    for (int i = 0; i < rapl->zone_count; i++)
        close(rapl->zones[i].file);
    free(rapl->zones);
}

// Counters wrap within minutes under load, and must be read at least once between wraps.
static bool rapl_read(Rapl *rapl, Error *why) {
    for (RaplZone *zone = rapl->zones; zone < rapl->zones + rapl->zone_count; zone++) {
        char text[32] = "", *end;
        if (pread(zone->file, text, sizeof text - 1, 0) < 0)
            return fail(why, "RAPL's energy_uj: %s", strerror(errno));
        const int64_t now = strtoll(text, &end, 10);
        if (end == text)
            return fail(why, "RAPL's energy_uj holds no number");
        zone->counted += now - zone->last + (now < zone->last ? zone->range : 0);
        zone->last = now;
    }
    return true;
}

// The energy from meter_start to the last reading; 0 if any zone's counter has not advanced.
static double rapl_joules(const Rapl *rapl) {
    double microjoules = 0;
    for (int i = 0; i < rapl->zone_count; i++) {
        if (rapl->zones[i].counted <= 0)
            return 0;
        microjoules += (double)rapl->zones[i].counted;
    }
    return microjoules / 1e6;
}

// Opens every zone of the packages, or of the memory. Close it even if this fails.
static bool rapl_open(Rapl *rapl, const char *powercap_folder, EnergySource source, Error *why) {
    // Subzones are listed here too. "intel-rapl-mmio" shows the same packages again.
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/intel-rapl:*", powercap_folder);
    glob_t folders = {0};
    const size_t count = glob(pattern, 0, NULL, &folders) == 0 ? folders.gl_pathc : 0;
    rapl->zones = new_array((int64_t)count, sizeof(RaplZone));
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        if (zone_measures(folders.gl_pathv[i], source))
            ok = add_zone(rapl, folders.gl_pathv[i], why);
    globfree(&folders);
    if (ok && rapl->zone_count == 0)
        ok = fail(why, count ? "RAPL has no such counter" : "the system has no RAPL counters");
    return ok && rapl_read(rapl, why);
}

// The values and signatures of NVIDIA's nvml.h, which a build must not need.
enum { NVML_SUCCESS = 0, NVML_CLOCK_SM = 1, NVML_TEMPERATURE_GPU = 0, NVML_REASON_IDLE = 0x1 };
typedef struct NvmlDevice *NvmlHandle;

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
} Nvml;

typedef struct {
    unsigned megahertz, celsius; // of the multiprocessors, and of the die
    unsigned long long throttle_reasons;
} GpuCondition;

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

static bool nvml_open(Nvml *nvml, const char *library, const char *pci_address, Error *why) {
    if (!nvml_load(nvml, library, why) || !nvml_succeeded(nvml, nvml->start(), "cannot start", why))
        return false;
    nvml->is_open =
        nvml_succeeded(nvml, nvml->find(pci_address, &nvml->gpu), "cannot open the GPU", why);
    if (!nvml->is_open)
        nvml->shut_down();
    return nvml->is_open;
}

// The energy since the driver was loaded. GPUs older than Volta have no counter.
static bool nvml_read_joules(const Nvml *nvml, double *joules, Error *why) {
    if (!nvml->energy)
        return fail(why, "this driver's NVML has no energy counter");
    unsigned long long millijoules = 0;
    if (!nvml_succeeded(nvml, nvml->energy(nvml->gpu, &millijoules), "gives no energy", why))
        return false;
    *joules = (double)millijoules / 1e3;
    return true;
}

// It also returns false for an idle GPU, whose low clock says nothing of its health.
static bool nvml_read_condition(const Nvml *nvml, GpuCondition *condition) {
    return nvml->is_open && nvml->clock && nvml->temperature && nvml->reasons &&
           nvml->clock(nvml->gpu, NVML_CLOCK_SM, &condition->megahertz) == NVML_SUCCESS &&
           nvml->temperature(nvml->gpu, NVML_TEMPERATURE_GPU, &condition->celsius) ==
               NVML_SUCCESS &&
           nvml->reasons(nvml->gpu, &condition->throttle_reasons) == NVML_SUCCESS &&
           !(condition->throttle_reasons & NVML_REASON_IDLE);
}

// RAPL's counters move every millisecond, and NVML's as seldom as every 0.1 s.
static const MeterSetup SYSTEM = {
    .powercap_folder = "/sys/class/powercap",
    .nvml_library = "libnvidia-ml.so.1",
    .sample_seconds = 1,
    .shortest_seconds = {[ENERGY_CPU_PACKAGES] = 0.1, [ENERGY_MEMORY] = 0.1, [ENERGY_GPU] = 2},
};

// NVML's calls go to the driver. A reading younger than this share of the shortest timed part is
// used again, so that a run of tiny tests makes few calls.
static const double STILL_FRESH = 0.005;
// A GPU takes time to raise its clock, so it is not sampled in this share of the first interval.
static const double RAMP = 0.25;

struct Meter {
    MeterSetup setup;
    Rapl rapl[ENERGY_GPU]; // the sources before the GPU
    Nvml nvml;
    EnergyReading at_open; // which sources can be read

    pthread_t sampler;
    bool has_sampler;
    pthread_cond_t wake;
    pthread_mutex_t lock; // protects the fields below, and the counters
    bool running, closing;
    double began, gpu_joules, gpu_read_at;
    int condition_samples;
    EnergyReading reading;
};

static void mark_unreadable(EnergyReading *reading, EnergySource source, const char *why) {
    const int room = sizeof reading->of[source].why_unreadable;
    reading->of[source].state = METER_UNREADABLE;
    snprintf(reading->of[source].why_unreadable, room, "%.*s", room - 1, why);
}

static bool is_readable(const EnergyReading *reading, EnergySource source) {
    return reading->of[source].state == METER_READ;
}

static void read_rapl(Meter *meter) {
    Error why;
    for (EnergySource source = 0; source < ENERGY_GPU; source++)
        if (is_readable(&meter->reading, source) && !rapl_read(&meter->rapl[source], &why))
            mark_unreadable(&meter->reading, source, why.text);
}

static void read_gpu_counter(Meter *meter) {
    Error why;
    if (nvml_read_joules(&meter->nvml, &meter->gpu_joules, &why))
        meter->gpu_read_at = clock_seconds();
    else
        mark_unreadable(&meter->reading, ENERGY_GPU, why.text);
}

static void sample_condition(Meter *meter) {
    GpuCondition now;
    if (clock_seconds() - meter->began < RAMP * meter->setup.sample_seconds ||
        !nvml_read_condition(&meter->nvml, &now))
        return;
    EnergyReading *reading = &meter->reading;
    const int samples = ++meter->condition_samples;
    reading->has_gpu_condition = true;
    reading->mean_megahertz += (now.megahertz - reading->mean_megahertz) / samples;
    reading->least_megahertz =
        fmin(samples > 1 ? reading->least_megahertz : INFINITY, now.megahertz);
    reading->most_celsius = fmax(reading->most_celsius, now.celsius);
    reading->throttle_reasons |= now.throttle_reasons;
}

// The sampler runs on its own timer, so that starting a timed part wakes no thread.
static void *sample_until_closed(void *context) {
    Meter *meter = context;
    pthread_mutex_lock(&meter->lock);
    while (!meter->closing) {
        const double due = clock_seconds() + meter->setup.sample_seconds;
        const struct timespec moment = {(time_t)due, (long)(1e9 * (due - floor(due)))};
        pthread_cond_timedwait(&meter->wake, &meter->lock, &moment);
        if (meter->running) {
            read_rapl(meter);
            sample_condition(meter);
        }
    }
    pthread_mutex_unlock(&meter->lock);
    return NULL;
}

static void start_sampler(Meter *meter) {
    const int error = pthread_create(&meter->sampler, NULL, sample_until_closed, meter);
    meter->has_sampler = error == 0;
    if (meter->has_sampler)
        return;
    // Without the sampler, a counter could wrap unseen.
    const String why = string_printf("no thread can follow the counter: %s", strerror(error));
    for (EnergySource source = 0; source < ENERGY_GPU; source++)
        if (is_readable(&meter->at_open, source))
            mark_unreadable(&meter->at_open, source, why.text);
}

static void note_opened(Meter *meter, EnergySource source, bool readable, const Error *why) {
    meter->at_open.of[source].state = METER_READ;
    if (!readable)
        mark_unreadable(&meter->at_open, source, why->text);
}

Meter *meter_open_with(const MeterSetup *setup, bool reads_node, const char *gpu_pci_address) {
    Meter *meter = new_array(1, sizeof *meter);
    meter->setup = *setup;
    pthread_mutex_init(&meter->lock, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&meter->wake, &monotonic);
    pthread_condattr_destroy(&monotonic);

    Error why;
    for (EnergySource source = 0; reads_node && source < ENERGY_GPU; source++)
        note_opened(meter, source,
                    rapl_open(&meter->rapl[source], setup->powercap_folder, source, &why), &why);
    if (gpu_pci_address)
        note_opened(meter, ENERGY_GPU,
                    nvml_open(&meter->nvml, setup->nvml_library, gpu_pci_address, &why) &&
                        nvml_read_joules(&meter->nvml, &meter->gpu_joules, &why),
                    &why);
    if (is_readable(&meter->at_open, ENERGY_CPU_PACKAGES) ||
        is_readable(&meter->at_open, ENERGY_MEMORY) || meter->nvml.is_open)
        start_sampler(meter);
    return meter;
}

Meter *meter_open(bool reads_node, const char *gpu_pci_address) {
    return meter_open_with(&SYSTEM, reads_node, gpu_pci_address);
}

void meter_close(Meter *meter) {
    if (!meter)
        return;
    if (meter->has_sampler) {
        pthread_mutex_lock(&meter->lock);
        meter->closing = true;
        pthread_cond_signal(&meter->wake);
        pthread_mutex_unlock(&meter->lock);
        pthread_join(meter->sampler, NULL);
    }
    for (EnergySource source = 0; source < ENERGY_GPU; source++)
        rapl_close(&meter->rapl[source]);
    if (meter->nvml.is_open)
        meter->nvml.shut_down();
    pthread_cond_destroy(&meter->wake);
    pthread_mutex_destroy(&meter->lock);
    free(meter);
}

void meter_start(Meter *meter) {
    pthread_mutex_lock(&meter->lock);
    meter->reading = meter->at_open;
    meter->condition_samples = 0;
    const double age = clock_seconds() - meter->gpu_read_at;
    if (is_readable(&meter->reading, ENERGY_GPU) &&
        age >= STILL_FRESH * meter->setup.shortest_seconds[ENERGY_GPU])
        read_gpu_counter(meter);
    read_rapl(meter);
    for (EnergySource source = 0; source < ENERGY_GPU; source++)
        for (int i = 0; i < meter->rapl[source].zone_count; i++)
            meter->rapl[source].zones[i].counted = 0;
    meter->began = clock_seconds();
    meter->running = true;
    pthread_mutex_unlock(&meter->lock);
}

static void drop_slow_counters(Meter *meter) {
    const double seconds = clock_seconds() - meter->began, *needed = meter->setup.shortest_seconds;
    for (EnergySource source = 0; source < ENERGY_SOURCE_COUNT; source++)
        if (is_readable(&meter->reading, source) && seconds < needed[source])
            mark_unreadable(&meter->reading, source,
                            string_printf("the counter needs a test of %g s", needed[source]).text);
}

EnergyReading meter_stop(Meter *meter) {
    pthread_mutex_lock(&meter->lock);
    meter->running = false;
    drop_slow_counters(meter);
    read_rapl(meter);
    const double gpu_joules_before = meter->gpu_joules;
    if (is_readable(&meter->reading, ENERGY_GPU))
        read_gpu_counter(meter);
    for (EnergySource source = 0; source < ENERGY_SOURCE_COUNT; source++) {
        if (!is_readable(&meter->reading, source))
            continue;
        const double joules = source == ENERGY_GPU ? meter->gpu_joules - gpu_joules_before
                                                   : rapl_joules(&meter->rapl[source]);
        if (joules > 0)
            meter->reading.of[source].joules = joules;
        else
            mark_unreadable(&meter->reading, source, "the counter did not advance");
    }
    const EnergyReading reading = meter->reading;
    pthread_mutex_unlock(&meter->lock);
    return reading;
}
