// 12 sums, 2 vectors of `right` and 2 broadcasts in 16 registers.
#define KERNEL avx2_kernel
#define NAME "avx2"
#ifdef __x86_64__
#define TARGET __attribute__((target("avx2,fma")))
#endif
enum { VECTOR_BYTES = 32, ROWS = 6, VECTORS = 2 };
#include "micro_template.h"
