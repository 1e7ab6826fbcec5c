// A stand-in for NVIDIA's management library, with one GPU. Tests steer it through `mock_gpu`.
#pragma once

#include <stdatomic.h>

#define MOCK_PCI_ADDRESS "0000:3B:00.0"
enum { MOCK_NOT_SUPPORTED = 3, MOCK_NOT_FOUND = 6, MOCK_NO_DRIVER = 9, MOCK_GPU_IS_LOST = 15 };

typedef struct {
    atomic_int start_status, energy_status; // 0 for success
    atomic_ullong millijoules, throttle_reasons;
    atomic_uint megahertz, memory_megahertz, celsius;
    atomic_int extras_status; // of the queries for the figures below
    atomic_uint limit_milliwatts, default_milliwatts;
    atomic_uint generation, width, max_generation, max_width;
    atomic_ullong errors[2]; // corrected and uncorrected, since the driver was loaded
    atomic_int extras_reads;
    atomic_int users, energy_reads, condition_reads;
} MockGpu;
