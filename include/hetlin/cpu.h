// The CPU device: a team of pinned threads over a single-threaded BLAS.
#pragma once

#include "hetlin/device.h"

// What the main thread must keep doing while it computes or waits: moving messages and queues.
typedef struct {
    void *context;
    void (*run)(void *context);
} ProgressHook;

// Running totals, in seconds of the whole device.
typedef struct {
    double vacant;    // threads held no tile
    double watched;   // threads were in large multiplies
    double preempted; // the part of that in which something else had their cores
} CpuClocks;

typedef struct CpuDevice CpuDevice;
struct CpuDevice {
    Device device;
    int threads;
    // Lends the main thread for one tile, if it is a compute thread and a tile is ready. A `brief`
    // tile takes a few milliseconds.
    bool (*help)(CpuDevice *cpu, bool brief);
    // Takes this share of the threads off the multiplies, to serve `factor`. 0 lets them go.
    void (*assign_panel_threads)(CpuDevice *cpu, double share);
    // Runs an OP_GETRF to its end, with the threads that `assign_panel_threads` took, of which
    // there must be some. It is never queued, because the main thread, which makes every MPI call,
    // has to lead it.
    Timing (*factor)(CpuDevice *cpu, const Operation *operation, ProgressHook progress_hook);
    // The rank's clock, in seconds.
    double (*now)(CpuDevice *cpu);
    uint64_t last_label; // whoever labels an operand takes the next number
    CpuClocks (*clocks)(CpuDevice *cpu);
};

typedef struct Blas Blas;

// One OpenBLAS serves a limited number of threads, so a large team loads copies of it.
enum { MAX_BLAS_INSTANCES = 16 };

typedef struct {
    char library[256];       // the file that was loaded
    char configuration[160]; // its own account of itself, if it gives one
    char kernel[48];
    bool kernel_is_dated; // the CPU has wider vectors than that kernel uses
    int most_callers;     // that its copies serve at once; a larger team takes turns
} BlasIdentity;

// Makes any BLAS loaded later single-threaded and unbound, and undoes the binding of an OpenMP
// runtime that is loaded already. Call it before threads exist, and before the mask is read.
void blas_prepare_environment(void);
// `library` is a path or a name for dlopen; "" is OpenBLAS, in a threaded build if there is one.
Blas *blas_load(const char *library, BlasIdentity *identity, Error *why);
// Takes NULL too. The library stays loaded.
void blas_close(Blas *blas);
bool blas_has_fp32(const Blas *blas);
// The memory that further copies would take, for a team of this many threads.
int64_t blas_bytes_to_copy(const Blas *blas, int threads);

// One of hetlin's own multiply kernels. NULL stands for the BLAS.
typedef struct MicroKernel MicroKernel;

// Times the widest kernel that this CPU runs against the BLAS, on the update of a problem like this
// one, for up to some 0.3 s on this thread. `brief` is as for `help`.
const MicroKernel *cpu_fastest_kernel(const Blas *blas, int64_t n, int64_t nb, bool brief);
// The choice that needs no clock: the widest, where that has vectors.
const MicroKernel *cpu_usual_kernel(void);
bool cpu_kernel_named(const char *name, const MicroKernel **kernel, Error *why);
const char *cpu_kernel_name(const MicroKernel *kernel);

// A tile's shape can change how the BLAS rounds, so a reproducible run keeps to one kind.
typedef enum { TILES_AS_NEEDED, TILES_ALL_BRIEF, TILES_ALL_LARGE } TileChoice;

typedef struct {
    int threads;
    TileChoice tiles;
    bool main_computes; // the main thread is thread 0; otherwise it only leads
    Blas *blas;
    const MicroKernel *kernel;
    void *context;
    // Each thread that the device starts calls this first, to pin itself.
    void (*on_thread_start)(void *context, int thread);
    // Called on fresh memory before it is touched. May be NULL, like the next.
    void (*on_allocate)(void *context, void *memory, int64_t bytes);
    // Called by a thread after each piece of work.
    void (*on_work)(void *context, int thread, const char *name, Timing timing);
} CpuSetup;

CpuDevice *cpu_open(const CpuSetup *setup, Error *why);

// Runs work(context, 0), ..., work(context, pieces - 1) on all threads, while the queues are empty.
void cpu_for_each(CpuDevice *cpu, int64_t pieces, void (*work)(void *context, int64_t piece),
                  void *context);
