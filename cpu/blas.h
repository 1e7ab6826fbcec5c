// The BLAS, on views. Every call runs on the calling thread alone.
#pragma once

#include "hetlin/cpu.h"

#include <stddef.h>
#include <sys/mman.h>

// Loads the instances, and maps the buffers, that a team of this many threads needs. No thread may
// be calling the library.
bool blas_serve(Blas *blas, int threads, Error *why);
// The instance that a thread of that team should call.
const Blas *blas_for_thread(const Blas *blas, int thread, int threads);
// A thread's first call, in which the library sets itself up. The thread keeps its CPU mask.
void blas_enter_thread(const Blas *blas);

// target -= left × right
void blas_gemm(const Blas *blas, View target, View left, View right);
// As OP_TRSM
void blas_trsm(const Blas *blas, View target, View triangle, bool divides);
// target = U^-1 target, for the upper triangle of `triangle`
void blas_trsv(const Blas *blas, View target, View triangle);

// Finds a shortage of address space before it reaches code that cannot report it.

// For the kernels' race, and for small allocations, whose failure ends the job.
enum { SPARE_ADDRESSES = 48 << 20 };

static inline bool can_map(size_t bytes) {
    bytes += SPARE_ADDRESSES;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory != MAP_FAILED && munmap(memory, bytes) == 0;
}
