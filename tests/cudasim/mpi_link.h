// What the simulator and its MPI library, which is preloaded, know of each other. The library
// defines the link, and the simulator looks for it at its first allocation.
#pragma once

#include "hetlin/basics.h"

#include <sys/syscall.h>
#include <unistd.h>

#define MPI_LINK_SYMBOL "cudasim_mpi_link"
enum { MOST_RANKS = 64 };

// Nanoseconds on a clock that all processes share, even where a test replaces clock_gettime.
static inline int64_t machine_time(void) {
    struct timespec now;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return now.tv_sec * (int64_t)1000000000 + now.tv_nsec;
}

// A vector clock: what rank r did up to machine time of[r] is ordered before this point.
typedef struct {
    int64_t of[MOST_RANKS];
} RankTimes;

static inline RankTimes all_ranks_at(int64_t time) {
    RankTimes times;
    for (int rank = 0; rank < MOST_RANKS; rank++)
        times.of[rank] = time;
    return times;
}

// One send from, or receive into, device memory.
typedef struct DeviceMessage DeviceMessage;

typedef struct {
    // The library sets these.
    bool is_gpu_aware;
    int rank;
    RankTimes heard;

    // The simulator sets these.
    bool (*is_device_memory)(const void *address);
    // Gives the host memory that stands in for the buffer, or returns NULL if the call is to fail.
    DeviceMessage *(*begin)(const void *buffer, int64_t bytes, bool receives, void **stand_in);
    // Call it once the stand-in is through, until it returns true. That frees the message.
    bool (*try_to_end)(DeviceMessage *message);
} MpiLink;
