// Reads the counters at both ends of a timed part, and samples in between.
#include "energy.h"

#include "nvml.h"
#include "rapl.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

// RAPL's counters move every millisecond, and NVML's as seldom as every 0.1 s.
static const MeterSetup SYSTEM = {
    .powercap_folder = "/sys/class/powercap",
    .nvml_library = "libnvidia-ml.so.1",
    .sample_seconds = 1,
    .shortest_seconds = {[ENERGY_CPU_PACKAGES] = 0.1, [ENERGY_MEMORY] = 0.1, [ENERGY_GPU] = 2},
};

// NVML's calls go to the driver. A reading this young, as a share of the shortest timed part,
// serves again: a run of tiny tests then makes few calls.
static const double STILL_FRESH = 0.005;
// The share of a sampling interval that a GPU gets to raise its clock.
static const double RAMP = 0.25;

struct Meter {
    MeterSetup setup;
    Rapl *rapl[ENERGY_GPU]; // the sources before the GPU
    Nvml *nvml;
    EnergyReading at_open; // which sources can be read

    pthread_t sampler;
    bool has_sampler;
    pthread_cond_t wake;
    pthread_mutex_t lock; // of all below, and of the counters
    bool running, closing;
    double began, gpu_joules, gpu_read_at;
    int condition_samples;
    EnergyReading reading;
};

static void give_up(EnergyReading *reading, EnergySource source, const Error *why) {
    const int room = sizeof reading->of[source].why_unreadable;
    reading->of[source].state = METER_UNREADABLE;
    snprintf(reading->of[source].why_unreadable, room, "%.*s", room - 1, why->text);
}

static bool counts(const Meter *meter, EnergySource source) {
    return meter->reading.of[source].state == METER_READ;
}

static void follow_rapl(Meter *meter) {
    Error why;
    for (EnergySource source = 0; source < ENERGY_GPU; source++)
        if (counts(meter, source) && !rapl_read(meter->rapl[source], &why))
            give_up(&meter->reading, source, &why);
}

static void read_gpu_counter(Meter *meter) {
    Error why;
    if (nvml_read_joules(meter->nvml, &meter->gpu_joules, &why))
        meter->gpu_read_at = clock_seconds();
    else
        give_up(&meter->reading, ENERGY_GPU, &why);
}

static void sample_condition(Meter *meter) {
    GpuCondition now;
    if (!meter->nvml || clock_seconds() - meter->began < RAMP * meter->setup.sample_seconds ||
        !nvml_read_condition(meter->nvml, &now))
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

// It keeps its own beat, so that starting a timed part wakes no thread.
static void *sample_until_closed(void *context) {
    Meter *meter = context;
    pthread_mutex_lock(&meter->lock);
    while (!meter->closing) {
        const double due = clock_seconds() + meter->setup.sample_seconds;
        const struct timespec moment = {(time_t)due, (long)(1e9 * (due - floor(due)))};
        pthread_cond_timedwait(&meter->wake, &meter->lock, &moment);
        if (meter->running) {
            follow_rapl(meter);
            sample_condition(meter);
        }
    }
    pthread_mutex_unlock(&meter->lock);
    return NULL;
}

static void start_sampler(Meter *meter) {
    const int error = pthread_create(&meter->sampler, NULL, sample_until_closed, meter);
    meter->has_sampler = error == 0;
    // Without it, a counter could wrap unseen.
    for (EnergySource source = 0; error && source < ENERGY_GPU; source++)
        if (meter->rapl[source]) {
            Error why;
            fail(&why, "no thread can follow the counter: %s", strerror(error));
            give_up(&meter->at_open, source, &why);
        }
}

static void note_opened(Meter *meter, EnergySource source, bool readable, const Error *why) {
    meter->at_open.of[source].state = METER_READ;
    if (!readable)
        give_up(&meter->at_open, source, why);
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
    for (EnergySource source = 0; reads_node && source < ENERGY_GPU; source++) {
        meter->rapl[source] = rapl_open(setup->powercap_folder, source, &why);
        note_opened(meter, source, meter->rapl[source], &why);
    }
    if (gpu_pci_address) {
        meter->nvml = nvml_open(setup->nvml_library, gpu_pci_address, &why);
        note_opened(meter, ENERGY_GPU,
                    meter->nvml && nvml_read_joules(meter->nvml, &meter->gpu_joules, &why), &why);
    }
    if (meter->rapl[ENERGY_CPU_PACKAGES] || meter->rapl[ENERGY_MEMORY] || meter->nvml)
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
        rapl_close(meter->rapl[source]);
    nvml_close(meter->nvml);
    pthread_cond_destroy(&meter->wake);
    pthread_mutex_destroy(&meter->lock);
    free(meter);
}

void meter_start(Meter *meter) {
    pthread_mutex_lock(&meter->lock);
    meter->reading = meter->at_open;
    meter->condition_samples = 0;
    const double age = clock_seconds() - meter->gpu_read_at;
    if (counts(meter, ENERGY_GPU) && age >= STILL_FRESH * meter->setup.shortest_seconds[ENERGY_GPU])
        read_gpu_counter(meter);
    follow_rapl(meter);
    for (EnergySource source = 0; source < ENERGY_GPU; source++)
        if (counts(meter, source))
            rapl_reset(meter->rapl[source]);
    meter->began = clock_seconds();
    meter->running = true;
    pthread_mutex_unlock(&meter->lock);
}

static void drop_slow_counters(Meter *meter) {
    const double seconds = clock_seconds() - meter->began;
    for (EnergySource source = 0; source < ENERGY_SOURCE_COUNT; source++)
        if (counts(meter, source) && seconds < meter->setup.shortest_seconds[source]) {
            Error why;
            fail(&why, "the counter needs a test of %g s", meter->setup.shortest_seconds[source]);
            give_up(&meter->reading, source, &why);
        }
}

EnergyReading meter_stop(Meter *meter) {
    pthread_mutex_lock(&meter->lock);
    meter->running = false;
    drop_slow_counters(meter);
    follow_rapl(meter);
    const double gpu_joules_before = meter->gpu_joules;
    if (counts(meter, ENERGY_GPU))
        read_gpu_counter(meter);
    for (EnergySource source = 0; source < ENERGY_SOURCE_COUNT; source++) {
        if (!counts(meter, source))
            continue;
        const double joules = source == ENERGY_GPU ? meter->gpu_joules - gpu_joules_before
                                                   : rapl_joules(meter->rapl[source]);
        if (joules > 0)
            meter->reading.of[source].joules = joules;
        else
            give_up(&meter->reading, source, &(Error){"the counter did not advance"});
    }
    const EnergyReading reading = meter->reading;
    pthread_mutex_unlock(&meter->lock);
    return reading;
}
