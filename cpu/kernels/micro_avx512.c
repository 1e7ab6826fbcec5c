// 24 sums in 32 registers. Of the shapes that fit, 8 rows of 3 vectors take the fewest
// instructions.
#define KERNEL avx512_kernel
#define NAME "avx512"
#ifdef __x86_64__
#define TARGET __attribute__((target("avx512f")))
#endif
enum { VECTOR_BYTES = 64, ROWS = 8, VECTORS = 3 };
#include "micro_template.h"
