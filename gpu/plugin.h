#pragma once

#include "hetlin/gpu.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cusolverDn.h>

// Checked calls to NVIDIA's libraries.

// Makes the call. If it fails, gives false and a reason that names the function and the error.
// clang-format off
#define CALL(why, call)                                                                            \
    _Generic((call), cudaError_t: runtime_succeeded,                                               \
                     cublasStatus_t: blas_succeeded,                                               \
                     cusolverStatus_t: solver_succeeded)(call, #call, why)
// clang-format on

// `call` is the function's name, with or without its arguments.
bool runtime_succeeded(cudaError_t error, const char *call, Error *why);
bool blas_succeeded(cublasStatus_t status, const char *call, Error *why);
bool solver_succeeded(cusolverStatus_t status, const char *call, Error *why);

// Adds what the caller knows to the reason that a call gave. Returns false.
__attribute__((format(printf, 2, 3))) bool elaborate(Error *why, const char *format, ...);

// What there is: the GPUs and the software's versions. None of this creates a context.

// Sets the variables that NVIDIA's libraries read as they start. Call it before any of them.
void prepare_environment(void);

// GpuPlugin's `list`.
int list_gpus(GpuIdentity *gpus, Error *why);

bool read_versions(GpuSoftware *software, Error *why);

// What NVIDIA's chips can do at best.

// Of one multiprocessor's dense multiply, or 0 if the chip lacks the format. `model` is CUDA's name
// for it, and `capability` is 10 major + minor.
double flops_per_cycle(const char *model, int capability, Format precision);

// The time that recent intervals cover, so that overlapping multiplies are counted once.

typedef struct {
    double begin, end;
} Interval;

enum { COVERAGE_CAPACITY = 256 };

// Disjoint intervals, the least recently touched first. It starts as zeros.
typedef struct {
    Interval intervals[COVERAGE_CAPACITY];
    int count;
} Coverage;

// Adds the interval, and returns how much of it was not covered before.
double coverage_add(Coverage *coverage, Interval added);

// One stream for each queue, and the events that order and time its operations.

// An operation that has not been collected.
typedef struct {
    cudaEvent_t begin, end;
    double submitted; // on the host's clock
    bool in_update;
} Flight;

typedef struct {
    cudaStream_t handle;
    Flight ring[QUEUE_DEPTH];
    int oldest, count;
} Stream;

typedef struct {
    Stream of[QUEUE_COUNT];
    // CUDA gives only the time between two events, as a float. Measuring from the end last
    // collected keeps those times short, and so precise, however long the job runs.
    cudaEvent_t anchor;
    double anchor_seconds; // on the GPU's clock, which starts at streams_start_clock()
    double host_offset;    // the host's clock less the GPU's
    Coverage multiplied;
} Streams;

// `streams` starts as zeros. Destroy it even if this fails.
bool streams_create(Streams *streams, Error *why);
bool streams_destroy(Streams *streams, Error *why);
// Waits for the device. Call it once, before the first operation to be timed.
bool streams_start_clock(Streams *streams, Error *why);

// These two go before and after the calls that make up an operation.
bool streams_begin(Streams *streams, Queue queue, bool in_update, Error *why);
bool streams_end(Streams *streams, Queue queue, Error *why);

// As Device's `order` and `collect`.
bool streams_order(Streams *streams, Queue queue, Queue other, int position, Error *why);
typedef enum { STILL_RUNNING, COLLECTED, POLL_FAILED } Poll;
Poll streams_collect(Streams *streams, Queue queue, Timing *timing, Error *why);

// Host memory that is registered with CUDA, in pieces that the driver accepts.

// One call of cudaHostRegister.
typedef struct {
    const void *range; // the start of the memory that it is a piece of
    char *start;
    int64_t bytes;
} PinnedPiece;

// It starts as zeros.
typedef struct {
    int count;
    PinnedPiece *pieces;
} Pins;

// Pins all of the range, or none of it.
bool pins_add(Pins *pins, void *memory, int64_t bytes, Error *why);
bool pins_remove(Pins *pins, const void *memory, Error *why);
// Frees the list, and unpins nothing.
void pins_destroy(Pins *pins);

// The bytes from this address to the end of its piece, or INT64_MAX if it is in none.
int64_t pins_bytes_left(const Pins *pins, const void *address);

// Copies that keep their orientation, within the GPU or over the link.

// CUDA refuses a copy that spans two pinned pieces, so this may take several calls. `pitch_limit`
// is the longest stride, in bytes, that the GPU's copy engines take.
bool copy_lines(cudaStream_t stream, View target, View source, const Pins *pins,
                int64_t pitch_limit, Error *why);

// The operations that cuBLAS does, on views of any orientation.

// One for each stream: streams that shared a workspace would race in it.
typedef struct {
    cublasHandle_t handle;
    void *workspace;
    int multiprocessors;
} Blas;

// `blas` starts as zeros. Destroy it even if this fails.
bool blas_create(Blas *blas, cudaStream_t stream, const struct cudaDeviceProp *chip, Error *why);
bool blas_destroy(Blas *blas, Error *why);

// As the library reports it, in words.
bool blas_read_math_mode(const Blas *blas, char *text, size_t size, Error *why);

// target = source, where their orientations differ.
bool blas_reorient(const Blas *blas, View target, View source, Error *why);

bool blas_gemm(const Blas *blas, const Operation *multiply, Error *why);

// target = T^-1 target, for that triangle T of `matrix`.
typedef enum { UNIT_LOWER, LOWER, UPPER } Triangle;
bool blas_solve(const Blas *blas, View target, View matrix, Triangle triangle, Error *why);

// OP_GETRF in FP64, by cuSOLVER, on one stream.

typedef struct HostWorkspace HostWorkspace;

typedef struct {
    cusolverDnHandle_t handle;
    cusolverDnParams_t parameters;
    int *zero_pivot; // on the GPU, and never read: a singular matrix fails the residual
    HostWorkspace *host_workspace;
} Cusolver;

// `solver` starts as zeros. Destroy it even if this fails.
bool solver_create(Cusolver *solver, cudaStream_t stream, Error *why);
bool solver_destroy(Cusolver *solver, Error *why);

// Sets host memory aside for a panel of this size, and gives the bytes that it needs on the GPU.
bool solver_prepare(Cusolver *solver, int64_t rows, int64_t columns, int64_t *bytes, Error *why);

bool solver_factor(const Cusolver *solver, const Operation *factor, Error *why);

// The operations that hetlin's own kernels do.

bool launch_generate(cudaStream_t stream, const Operation *generate, Error *why);
bool launch_generated_product(cudaStream_t stream, const Operation *product, Error *why);
bool launch_weigh(cudaStream_t stream, const Operation *weigh, Error *why);
bool launch_round(cudaStream_t stream, View target, View source, Error *why);
bool launch_strict_lower(cudaStream_t stream, View target, View source, Error *why);
bool launch_divide(cudaStream_t stream, View target, View square, Error *why);
bool launch_leaf(cudaStream_t stream, View square, Error *why);
bool launch_move_rows(cudaStream_t stream, const Operation *move, Error *why);

// CUDA would otherwise load each at its first launch, and wait for the whole GPU to do so.
bool load_own_kernels(Error *why);

// Everything that an open GPU holds, and the choice of who does each operation.

typedef struct {
    Streams streams;
    Blas blas[QUEUE_COUNT];
    Cusolver solver; // on QUEUE_PANEL
    Pins pins;
    int64_t pitch_limit;
    void *warm_up_memory;
} Context;

// `context` starts as zeros. Destroy it even if this fails.
bool context_create(Context *context, int index, Error *why);
// It stops at the first failure, after which nothing on the GPU can be trusted.
bool context_destroy(Context *context, Error *why);

// Puts the operation's calls on the queue's stream, with no events.
bool context_enqueue(Context *context, Queue queue, const Operation *operation, Error *why);

// What the first use of a GPU costs whatever the test: loading hetlin's own kernels, and starting
// each stream. It also shows early whether this build has code for this GPU.

// Leaves its work in flight, and its memory to the context.
bool warm_up(Context *context, Error *why);
