// Reads the energy counters at both ends of a timed part, and in between samples them and the
// devices' condition.
#include "energy.h"
#include "base/text.h"
#include "cpu_watch.h"
#include "nvml.h"
#include "rapl.h"

#include <math.h>
#include <pthread.h>

// RAPL's counters move every millisecond, and NVML's as seldom as every 0.1 s.
static const MeterSetup SYSTEM = {
    .powercap_folder = "/sys/class/powercap",
    .nvml_library = "libnvidia-ml.so.1",
    .sys_folder = "/sys",
#ifdef __aarch64__
    .acpi_zones_are_cpus = true,
#endif
    .sample_seconds = 1,
    .shortest_seconds = {[ENERGY_CPU_PACKAGES] = 0.1, [ENERGY_MEMORY] = 0.1, [ENERGY_GPU] = 2},
};

// NVML's calls go to the driver. A reading younger than this share of the shortest timed part is
// used again, so that a run of tiny tests makes few calls.
static const double STILL_FRESH = 0.005;
// A device takes time to raise its clock, so it is not sampled in this share of the first interval.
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
    CpuWatch cpus;
    EccCounts errors_before;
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
    if (clock_seconds() - meter->began < RAMP * meter->setup.sample_seconds)
        return;
    cpu_watch_sample(&meter->cpus, &meter->reading.cpu);
    nvml_sample(&meter->nvml, meter->setup.in_full, &meter->reading.gpu);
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
    cpu_watch_open(&meter->cpus, setup->sys_folder);
    if (setup->in_full && reads_node)
        cpu_watch_find_sensors(&meter->cpus, setup->acpi_zones_are_cpus);
    if (setup->in_full || is_readable(&meter->at_open, ENERGY_CPU_PACKAGES) ||
        is_readable(&meter->at_open, ENERGY_MEMORY) || meter->nvml.is_open)
        start_sampler(meter);
    return meter;
}

Meter *meter_open(bool reads_node, const char *gpu_pci_address, bool in_full) {
    MeterSetup setup = SYSTEM;
    setup.in_full = in_full;
    return meter_open_with(&setup, reads_node, gpu_pci_address);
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
    nvml_close(&meter->nvml);
    cpu_watch_close(&meter->cpus);
    pthread_cond_destroy(&meter->wake);
    pthread_mutex_destroy(&meter->lock);
    free(meter);
}

void meter_prepare(Meter *meter, WatchedCores cores) {
    if (!meter->setup.in_full)
        return;
    pthread_mutex_lock(&meter->lock);
    cpu_watch_begin(&meter->cpus, cores);
    meter->errors_before = nvml_count_errors(&meter->nvml);
    pthread_mutex_unlock(&meter->lock);
}

void meter_start(Meter *meter) {
    pthread_mutex_lock(&meter->lock);
    meter->reading = meter->at_open;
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
    if (meter->setup.in_full) {
        cpu_watch_finish(&meter->cpus, &meter->reading.cpu);
        nvml_finish(&meter->nvml, meter->errors_before, &meter->reading.gpu);
    }
    const EnergyReading reading = meter->reading;
    pthread_mutex_unlock(&meter->lock);
    return reading;
}
