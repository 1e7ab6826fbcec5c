// Neither the BLAS nor its OpenMP runtime may start threads, or move hetlin's to other CPUs.
#include "blas.h"

#include <dlfcn.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct {
    bool known;
    cpu_set_t cpus[8]; // as many as the largest build of Linux has
} Mask;

static void restore_mask(const Mask *mask) {
    if (mask->known)
        sched_setaffinity(0, sizeof mask->cpus, mask->cpus);
}

// The CPU mask that the launcher gave. The loader runs .preinit_array before any library's
// constructor, and so before the sanitizers are ready.
static Mask launch_mask;

__attribute__((no_sanitize("address", "thread"))) static void save_launch_mask(void) {
    launch_mask.known =
        syscall(SYS_sched_getaffinity, 0, sizeof launch_mask.cpus, launch_mask.cpus) > 0;
}

__attribute__((used, section(".preinit_array"))) static void (*const before_libraries)(void) =
    save_launch_mask;

void blas_prepare_environment(void) {
    static const char *const settings[][2] = {
        {"OPENBLAS_NUM_THREADS", "1"},
        {"OMP_NUM_THREADS", "1"},
        {"BLIS_NUM_THREADS", "1"},
        {"MKL_THREADING_LAYER", "SEQUENTIAL"},
        {"MKL_NUM_THREADS", "1"},
        {"MKL_INTERFACE_LAYER", "LP64"},
        // An OpenMP runtime that binds would shrink the process's mask to one CPU as it loads.
        {"OMP_PROC_BIND", "false"}};
    // These variables would override the settings above.
    static const char *const overrides[] = {"OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY",
                                            "BLIS_JC_NT", "BLIS_PC_NT",        "BLIS_IC_NT",
                                            "BLIS_JR_NT", "BLIS_IR_NT"};
    for (int i = 0; i < COUNT_OF(settings); i++)
        setenv(settings[i][0], settings[i][1], true);
    for (int i = 0; i < COUNT_OF(overrides); i++)
        unsetenv(overrides[i]);
    // An OpenMP runtime that was loaded with the program may have bound this thread already. With
    // no such runtime, a changed mask is kept, since some tool has pinned the process on purpose.
    if (dlsym(RTLD_DEFAULT, "omp_get_proc_bind"))
        restore_mask(&launch_mask);
}

// LLVM's and Intel's OpenMP runtimes reset a thread's mask at its first call.
void blas_enter_thread(const Blas *blas) {
    const int64_t side = 128; // a smaller gemm would use neither OpenMP nor OpenBLAS's buffers
    Mask mask;
    mask.known = sched_getaffinity(0, sizeof mask.cpus, mask.cpus) == 0;
    // A runtime that was loaded with the program never saw OMP_NUM_THREADS. The call is per thread.
    void (*set_threads)(int) = dlsym(RTLD_DEFAULT, "omp_set_num_threads");
    if (set_threads)
        set_threads(1);
    double *zeros = new_array(2 * side * side, sizeof *zeros);
    const View target = view_packed((View){.data = zeros}, side, side);
    const View operand = view_packed((View){.data = zeros + side * side}, side, side);
    blas_gemm(blas, target, operand, operand);
    free(zeros);
    restore_mask(&mask);
}
