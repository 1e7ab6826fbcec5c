// One binary runs on every node, so the width of its vectors is chosen at run time.
#pragma once

// Compiles a function for each level of x86-64: with AVX-512, with AVX2 and FMA, and with neither.
#if defined(__SANITIZE_THREAD__) // the loader would choose a clone before the sanitizer starts
#define FOR_EACH_VECTOR_WIDTH
#elif defined(__x86_64__) && __GNUC__ >= 12
#define FOR_EACH_VECTOR_WIDTH                                                                      \
    __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#elif defined(__x86_64__) && !defined(__clang__) // GCC 11 and older know no levels
#define FOR_EACH_VECTOR_WIDTH __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define FOR_EACH_VECTOR_WIDTH
#endif
