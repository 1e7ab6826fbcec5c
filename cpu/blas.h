// The BLAS, on views. Every call runs on the calling thread alone.
#pragma once

#include "hetlin/cpu.h"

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
