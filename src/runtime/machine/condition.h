// What a CPU and a GPU say of their own state over some time. These are plain bytes, in which 0 or
// "" is a figure that is not known, unless a flag says whether it is.
#pragma once

#include "hetlin/basics.h"

// The cores whose condition a rank reads, by the numbers that Linux gives them.
typedef struct {
    const int16_t *cpus;
    int count;
    bool are_busy; // each has a compute thread, so that its clock is one under load
} WatchedCores;

typedef struct {
    // Of the first core whose governor is not `performance`, or else of any.
    char governor[16], driver[16];
    // What the core that is capped most is allowed, and what it could do.
    double limit_mhz, max_mhz;
    int64_t samples; // of a core's clock
    double mean_mhz;
    double most_celsius;
    bool knows_throttling;
    uint32_t throttle_events; // the most that a core or a package has counted
} CpuCondition;

// NVML's bits for what holds a GPU's clock down. There are others.
enum {
    THROTTLE_IDLE = 0x1,
    THROTTLE_POWER_CAP = 0x4,
    THROTTLE_THERMAL = 0x20,
    THROTTLE_HARDWARE_THERMAL = 0x40,
    THROTTLE_POWER_BRAKE = 0x80,
};

typedef struct {
    uint8_t generation, width;
} PcieLink;

// For comparing links: each generation is about twice as fast as the one before. 0 if unknown.
double link_speed(PcieLink link);

// Its fields are narrow, since a node's condition has room for MAX_GPUS of them.
typedef struct {
    uint64_t throttle_reasons;       // of all samples together
    double mean_mhz;                 // this and `least_mhz` are the multiprocessors'
    uint32_t samples;                // of that clock
    uint32_t corrected, uncorrected; // ECC errors
    uint32_t uncorrected_before;     // since the driver was loaded, and before those
    uint16_t least_mhz, memory_mhz, most_celsius;
    uint16_t limit_watts, default_watts;
    PcieLink link, max_link; // under load; and the best that the GPU and its slot allow
    bool knows_reasons, knows_errors;
} GpuCondition;

// How far a counter has risen. One that was reset on the way has risen from 0.
uint32_t count_increase(uint64_t before, uint64_t now);

// These extend a condition by that of a later time. Counts add up, and the worst limit, the highest
// temperature and the latest link remain.
void cpu_condition_add(CpuCondition *so_far, const CpuCondition *later);
void gpu_condition_add(GpuCondition *so_far, const GpuCondition *later);
// The same for other cores at the same time, whose throttling may be the same events again.
void cpu_condition_join(CpuCondition *so_far, const CpuCondition *others);
