// Keeps a BLAS, and its OpenMP runtime, from starting threads or moving hetlin's.
#include "blas_library.h"

#include <dlfcn.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct {
    bool known;
    cpu_set_t cpus[8]; // as many as the largest build of Linux has
} Mask;

static void save_mask(Mask *mask) {
    mask->known = sched_getaffinity(0, sizeof mask->cpus, mask->cpus) == 0;
}

static void restore_mask(const Mask *mask) {
    if (mask->known)
        sched_setaffinity(0, sizeof mask->cpus, mask->cpus);
}

// The launcher's. The loader runs .preinit_array before any library's constructor, and so before
// the sanitizers are ready.
static Mask first_mask;

__attribute__((no_sanitize("address", "thread"))) static void save_first_mask(void) {
    first_mask.known =
        syscall(SYS_sched_getaffinity, 0, sizeof first_mask.cpus, first_mask.cpus) > 0;
}

__attribute__((used, section(".preinit_array"))) static void (*const before_libraries)(void) =
    save_first_mask;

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
    // These would outrank those.
    static const char *const overrides[] = {"OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY",
                                            "BLIS_JC_NT", "BLIS_PC_NT",        "BLIS_IC_NT",
                                            "BLIS_JR_NT", "BLIS_IR_NT"};
    for (int i = 0; i < COUNT_OF(settings); i++)
        setenv(settings[i][0], settings[i][1], true);
    for (int i = 0; i < COUNT_OF(overrides); i++)
        unsetenv(overrides[i]);
    // An OpenMP runtime that was loaded with the program has read them already, and may have bound
    // this thread. Where none was, a changed mask is the work of a tool that pins on purpose.
    if (dlsym(RTLD_DEFAULT, "omp_get_proc_bind"))
        restore_mask(&first_mask);
}

// LLVM's and Intel's OpenMP runtimes reset a thread's mask at its first call.
void blas_enter_thread(const Blas *blas) {
    enum { SIDE = 128 }; // smaller multiplies take a short cut, past OpenMP and the buffers
    Mask mask;
    save_mask(&mask);
    // This holds for one thread, and for a runtime that never saw OMP_NUM_THREADS.
    void (*set_threads)(int) = dlsym(RTLD_DEFAULT, "omp_set_num_threads");
    if (set_threads)
        set_threads(1);
    const View zeros =
        view_packed((View){.data = new_array(2 * (int64_t)SIDE * SIDE, sizeof(double))},
                    2 * (int64_t)SIDE, SIDE);
    const View operand = view_rows(zeros, range_from(SIDE, SIDE));
    blas_gemm(blas, view_rows(zeros, range_from(0, SIDE)), operand, operand);
    free(zeros.data);
    restore_mask(&mask);
}
