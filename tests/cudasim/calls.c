#include "calls.h"

#include <inttypes.h>
#include <pthread.h>

static const char *const OPERAND_NAMES[] = {"target", "input-1", "input-2"};

typedef struct {
    int64_t all, timed;
} Counter;

typedef struct {
    const char *name;
    Counter calls, results;
    int64_t far[COUNT_OF(OPERAND_NAMES)];
} CallCounts;

static CallCounts call_counts[96];
static bool failed_one;
static _Thread_local bool chose_gpu;
static _Thread_local cudaError_t last_error;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

bool lock_simulator(void) {
    return pthread_mutex_lock(&lock) == 0;
}

void unlock_simulator(const bool *locked) {
    if (*locked)
        pthread_mutex_unlock(&lock);
}

static CallCounts *counts_of(const char *name) {
    for (CallCounts *counts = call_counts; counts < call_counts + COUNT_OF(call_counts); counts++) {
        if (!counts->name)
            counts->name = name;
        if (strcmp(counts->name, name) == 0)
            return counts;
    }
    misuse("there is no room to count %s", name);
}

// Counts a call, and says whether it is the one that the setting chose.
static bool is_chosen(const CallChoice *choice, const char *name, Counter *count) {
    count->all++;
    count->timed += in_timed_part();
    return strcmp(choice->name, name) == 0 && (in_timed_part() || !choice->only_timed) &&
           (choice->call == EVERY_CALL ||
            choice->call == (choice->only_timed ? count->timed : count->all));
}

bool call_fails(const char *name) {
    LOCK_SIMULATOR();
    const bool fails = is_chosen(&settings()->fail, name, &counts_of(name)->calls);
    failed_one |= fails;
    return fails;
}

bool gpu_call_fails(const char *name) {
    if (!chose_gpu)
        misuse("%s before this thread's cudaSetDevice would create a context on GPU 0", name);
    return call_fails(name);
}

void thread_has_chosen_gpu(void) {
    chose_gpu = true;
}

bool any_call_was_failed(void) {
    return failed_one;
}

bool machine_is(const char *state) {
    return strcmp(settings()->fail.name, state) == 0;
}

bool result_is_corrupt(const char *name) {
    LOCK_SIMULATOR();
    return is_chosen(&settings()->corrupt, name, &counts_of(name)->results);
}

void count_far_operand(const char *name, int operand) {
    if (operand >= COUNT_OF(OPERAND_NAMES))
        misuse("there is no room to count input %d of %s", operand, name);
    counts_of(name)->far[operand]++;
}

static void write_counts(FILE *log, const CallCounts *counts) {
    if (counts->calls.all > 0)
        fprintf(log, "%s %" PRId64 "\n", counts->name, counts->calls.all);
    for (int i = 0; i < COUNT_OF(OPERAND_NAMES); i++)
        if (counts->far[i] > 0)
            fprintf(log, "%s:far-%s %" PRId64 "\n", counts->name, OPERAND_NAMES[i], counts->far[i]);
}

__attribute__((destructor)) static void write_call_log(void) {
    if (!call_counts[0].name || !settings()->call_log)
        return;
    FILE *log = fopen(settings()->call_log, "w");
    if (!log)
        misuse("CUDASIM_CALL_LOG: cannot open %s", settings()->call_log);
    for (const CallCounts *counts = call_counts; counts < call_counts + COUNT_OF(call_counts);
         counts++)
        write_counts(log, counts);
    if (fclose(log) != 0)
        misuse("CUDASIM_CALL_LOG: cannot write %s", settings()->call_log);
}

cudaError_t runtime_error(cudaError_t error) {
    last_error = error;
    return error;
}

cudaError_t cudaGetLastError(void) {
    const cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

bool stale_error_found(void) {
    return cudaGetLastError() != cudaSuccess;
}

typedef struct {
    cudaError_t error;
    const char *name, *text;
} ErrorWords;

static ErrorWords words_for(cudaError_t error) {
#define WORDS(name, text)                                                                          \
    { name, #name, text }
    static const ErrorWords known[] = {
        WORDS(cudaErrorUnknown, "a simulated failure"),
        WORDS(cudaErrorInvalidValue, "invalid argument"),
        WORDS(cudaErrorMemoryAllocation, "out of memory"),
        WORDS(cudaErrorInvalidConfiguration, "the grid or block is out of range"),
        WORDS(cudaErrorInvalidPitchValue, "the pitch is out of range"),
        WORDS(cudaErrorInvalidMemcpyDirection, "no such direction"),
        WORDS(cudaErrorInvalidDeviceFunction, "no such kernel"),
        WORDS(cudaErrorInsufficientDriver, "the driver is older than the runtime"),
        WORDS(cudaErrorDevicesUnavailable, "the GPU is busy or unavailable"),
        WORDS(cudaErrorNoDevice, "there is no GPU"),
        WORDS(cudaErrorInvalidDevice, "no such GPU"),
        WORDS(cudaErrorInvalidResourceHandle, "the handle is unfit"),
        WORDS(cudaErrorDeviceUninitialized, "the context is unfit"),
        WORDS(cudaErrorMapBufferObjectFailed, "the memory could not be mapped"),
        WORDS(cudaErrorPeerAccessUnsupported, "these two GPUs have no peer access"),
        WORDS(cudaErrorNotSupported, "this GPU cannot do that"),
        WORDS(cudaErrorNotReady, "the work has not finished"),
        WORDS(cudaErrorHostMemoryAlreadyRegistered, "part of the range is pinned already"),
        WORDS(cudaErrorHostMemoryNotRegistered, "no pinned range starts there"),
    };
#undef WORDS
    for (int i = 0; i < COUNT_OF(known); i++)
        if (known[i].error == error)
            return known[i];
    misuse("error %d did not come from the simulator", (int)error);
}

const char *cudaGetErrorName(cudaError_t error) {
    return words_for(error).name;
}

const char *cudaGetErrorString(cudaError_t error) {
    return words_for(error).text;
}

static int counts[HELD_KIND_COUNT];
static bool closing; // some streams are destroyed and some are not

static void require_nothing_held(void) {
    static const char *const names[HELD_KIND_COUNT] = {
        "mappings", "device allocations", "pinned ranges", "events", "library handles", "streams"};
    for (Held kind = 0; kind < HELD_KIND_COUNT; kind++)
        if (counts[kind] > 0)
            misuse("leak: the GPU was closed with %s left (%d)", names[kind], counts[kind]);
}

void note_created(Held kind) {
    counts[kind]++;
}

void note_destroyed(Held kind) {
    counts[kind]--;
    if (kind != HELD_STREAM)
        return;
    closing = counts[HELD_STREAM] > 0;
    if (!closing)
        require_nothing_held();
}

// A program that ends on an error need not close the GPU at all.
__attribute__((destructor)) static void check_at_exit(void) {
    if (closing && !any_call_was_failed())
        require_nothing_held();
}
