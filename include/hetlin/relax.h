// How every thread waits: it spins briefly, then yields. MPI's own blocking calls only spin, which
// costs milliseconds a message where ranks share cores.
#pragma once

#include <sched.h>
#include <stdint.h>

enum { SPINS_BEFORE_YIELDING = 64 };

// Call it in a polling loop, with the number of polls in a row that have found nothing.
static inline void relax(int64_t times) {
    if (times >= SPINS_BEFORE_YIELDING)
        sched_yield();
#ifdef __x86_64__
    else
        __builtin_ia32_pause();
#elif defined(__aarch64__)
    else
        __asm__ volatile("isb");
#endif
}
