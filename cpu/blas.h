// The BLAS, on views in host memory. Every call runs on the calling thread alone.
#pragma once

#include "hetlin/cpu.h"

// Loads the copies of the library, and maps the buffers, that this many threads need. No thread
// may be calling the library.
bool blas_prepare_threads(Blas *blas, int threads, Error *why);
// The copy of the library that one of those threads should call.
const Blas *blas_for_thread(const Blas *blas, int thread, int threads);
// Makes a thread's first call, in which the library sets itself up. The thread keeps its CPU mask.
void blas_enter_thread(const Blas *blas);

// target -= left × right
void blas_gemm(const Blas *blas, View target, View left, View right);
// target = L^-1 target, for the lower triangle of `triangle`. Its diagonal counts as ones unless
// `divides` is set.
void blas_trsm(const Blas *blas, View target, View triangle, bool divides);
// target = U^-1 target, for the upper triangle of `triangle`
void blas_trsv(const Blas *blas, View target, View triangle);

// Whether this many bytes of address space are left, and some to spare. Ask before running code
// that cannot report a shortage, such as OpenBLAS.
bool can_map(size_t bytes);
