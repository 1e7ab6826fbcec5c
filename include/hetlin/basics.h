// Small things that every folder uses, the plug-in included.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __CUDACC__
#define ON_HOST_AND_GPU __host__ __device__
#else
#define ON_HOST_AND_GPU
#endif

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

// A setting that is left to hetlin.
enum { AUTOMATIC = -1 };

typedef enum {
    EXIT_PASSED = 0,
    EXIT_BAD_INPUT = 1,
    EXIT_WRONG_ANSWER = 2,
    EXIT_DEVICE_FAILED = 3,
    EXIT_FELL_SHORT = 4,
    EXIT_STOPPED = 75,
} ExitStatus;

// Why something could not be done: one line for the user, with no prefix and no newline.
typedef struct {
    char text[640];
} Error;

// Returns false, so that a check ends in `return fail(why, ...)`.
__attribute__((format(printf, 2, 3))) static inline bool fail(Error *why, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why->text, sizeof why->text, format, arguments);
    va_end(arguments);
    return false;
}

static inline void error_add_hint(Error *why, const char *hint) {
    const size_t length = strlen(why->text);
    snprintf(why->text + length, sizeof why->text - length, "; %s", hint);
}

// Ends the process if an allocation has failed. It is for small ones, with no error path.
static inline void *or_exit(void *memory) {
    if (!memory) {
        perror("hetlin");
        _Exit(EXIT_DEVICE_FAILED);
    }
    return memory;
}

// Zeroed. The caller frees it.
static inline void *new_array(int64_t count, size_t element_bytes) {
    return or_exit(calloc(count > 0 ? (size_t)count : 1, element_bytes));
}

// Not zeroed. `bytes` is a multiple of the alignment. The caller frees it.
static inline void *new_aligned(size_t alignment, size_t bytes) {
    return or_exit(aligned_alloc(alignment, bytes));
}

static inline int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t divide_up(int64_t value, int64_t unit) {
    return (value + unit - 1) / unit;
}

static inline int64_t round_up(int64_t value, int64_t unit) {
    return divide_up(value, unit) * unit;
}

// Like strcmp.
static inline int compare_numbers(double a, double b) {
    return (a > b) - (a < b);
}

// For qsort, on doubles.
static inline int ascending(const void *a, const void *b) {
    return compare_numbers(*(const double *)a, *(const double *)b);
}

static inline bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

// Seconds on the monotonic clock, which all threads and devices of a rank share.
static inline double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// More than 0, so that a rate is finite: on a coarse clock it waits for the next tick.
static inline double seconds_since(double began) {
    double now = clock_seconds();
    while (now <= began)
        now = clock_seconds();
    return now - began;
}

// For the timed waits of POSIX, which go by the calendar's clock.
static inline struct timespec real_time_after(double seconds) {
    const long second = 1000000000;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const long nanoseconds = now.tv_nsec + (long)(seconds * (double)second);
    now.tv_sec += nanoseconds / second;
    now.tv_nsec = nanoseconds % second;
    return now;
}

// The CPU time of the calling thread.
static inline double seconds_on_core(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
}
