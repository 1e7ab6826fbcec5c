// Calls the BLAS, keeps it single-threaded, and loads as many copies of it as the threads need.
#include "blas.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// One loaded copy of the library.
//
// CBLAS takes its integers by value, and Linux's calling conventions give each a whole register or
// stack slot, of which a 32-bit callee reads the low half. So `long` suits a BLAS of either width.
struct Blas {
    void (*dgemm)(long order, long a_form, long b_form, long m, long n, long k, double alpha,
                  const double *a, long lda, const double *b, long ldb, double beta, double *c,
                  long ldc);
    void (*dgemv)(long order, long form, long m, long n, double alpha, const double *a, long lda,
                  const double *x, long x_step, double beta, double *y, long y_step);
    void (*dtrsm)(long order, long side, long half, long form, long diagonal, long m, long n,
                  double alpha, const double *a, long lda, double *b, long ldb);
    // Only HPL-MxP needs these, so they may be missing.
    void (*sgemm)(long order, long a_form, long b_form, long m, long n, long k, float alpha,
                  const float *a, long lda, const float *b, long ldb, float beta, float *c,
                  long ldc);
    void (*sgemv)(long order, long form, long m, long n, float alpha, const float *a, long lda,
                  const float *x, long x_step, float beta, float *y, long y_step);
    void (*strsm)(long order, long side, long half, long form, long diagonal, long m, long n,
                  float alpha, const float *a, long lda, float *b, long ldb);
    void *handle;
    const char *path;
    int max_callers;        // threads that may be in it at once
    int buffers;            // how many OpenBLAS is known to have mapped
    sem_t *callers_allowed; // if more than max_callers threads share it; otherwise NULL
    Blas *next;             // a further copy
};

// The CBLAS standard's constants. No header is needed, since the library is chosen at run time.
enum { ROW_MAJOR = 101, COLUMN_MAJOR, AS_STORED = 111, TRANSPOSED };
enum { UPPER = 121, LOWER, NON_UNIT = 131, UNIT, FROM_LEFT = 141 };

#define CALL_FOR(target, routine, ...)                                                             \
    ((target).format == FP64 ? blas->d##routine(__VA_ARGS__) : blas->s##routine(__VA_ARGS__))

static void begin_call(const Blas *blas) {
    // A signal ends the wait early.
    while (blas->callers_allowed && sem_wait(blas->callers_allowed) != 0) {
    }
}

static void end_call(const Blas *blas) {
    if (blas->callers_allowed)
        sem_post(blas->callers_allowed);
}

static int order_of(View view) {
    return view.by_columns ? COLUMN_MAJOR : ROW_MAJOR;
}

static int form_of(View operand, View target) {
    return operand.by_columns == target.by_columns ? AS_STORED : TRANSPOSED;
}

void blas_gemm(const Blas *blas, View target, View left, View right) {
    if (view_is_empty(target) || left.columns == 0)
        return;
    begin_call(blas);
    if (target.columns == 1)
        CALL_FOR(target, gemv, order_of(left), AS_STORED, left.rows, left.columns, -1, left.data,
                 left.stride, right.data, view_row_step(right), 1, target.data,
                 view_row_step(target));
    else
        CALL_FOR(target, gemm, order_of(target), form_of(left, target), form_of(right, target),
                 target.rows, target.columns, left.columns, -1, left.data, left.stride, right.data,
                 right.stride, 1, target.data, target.stride);
    end_call(blas);
}

static void trsm(const Blas *blas, View target, View triangle, bool lower, int diagonal) {
    // Read in the other orientation, a lower triangle is an upper one, transposed.
    const int form = form_of(triangle, target);
    begin_call(blas);
    CALL_FOR(target, trsm, order_of(target), FROM_LEFT,
             lower == (form == AS_STORED) ? LOWER : UPPER, form, diagonal, target.rows,
             target.columns, 1, triangle.data, triangle.stride, target.data, target.stride);
    end_call(blas);
}

void blas_trsm(const Blas *blas, View target, View triangle, bool divides) {
    trsm(blas, target, triangle, true, divides ? NON_UNIT : UNIT);
}

void blas_trsv(const Blas *blas, View target, View triangle) {
    trsm(blas, target, triangle, false, NON_UNIT);
}

// Neither the BLAS nor its OpenMP runtime may start threads, or move hetlin's to other CPUs.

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

bool can_map(size_t bytes) {
    // Left for timing the kernels, and for small allocations, whose failure would end the job.
    enum { SPARE_BYTES = 48 << 20 };
    bytes += SPARE_BYTES;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory != MAP_FAILED && munmap(memory, bytes) == 0;
}

// OpenBLAS's BUFFER_SIZE is 128 MiB at most on x86-64 and aarch64, and it adds a page or two.
enum { BUFFER_BYTES = 129 << 20, LIBRARY_BYTES = 64 << 20 };

// The string that this function of OpenBLAS returns; "" for another library.
static const char *openblas_text(void *handle, const char *function) {
    const char *(*answer)(void) = dlsym(handle, function);
    return answer ? answer() : "";
}

// An OpenBLAS built without threads states no MAX_THREADS, and may have no locks, so it gets 1.
static int max_callers_of(void *handle) {
    const char *configuration = openblas_text(handle, "openblas_get_config");
    if (!*configuration)
        return INT_MAX;
    const char *limit = strstr(configuration, "MAX_THREADS=");
    return limit ? (int)larger(strtol(strchr(limit, '=') + 1, NULL, 10), 1) : 1;
}

static Blas *open_instance(const char *library, Error *why) {
    // Built with OpenMP, OpenBLAS maps a buffer as it loads, and retries for ever.
    if (!can_map(LIBRARY_BYTES + BUFFER_BYTES)) {
        fail(why, "no address space is left to load the BLAS; raise ulimit -v and ulimit -d");
        return NULL;
    }
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        fail(why, "cannot load the BLAS: %s", dlerror());
        return NULL;
    }
    Blas blas = {.dgemm = dlsym(handle, "cblas_dgemm"),
                 .dgemv = dlsym(handle, "cblas_dgemv"),
                 .dtrsm = dlsym(handle, "cblas_dtrsm"),
                 .sgemm = dlsym(handle, "cblas_sgemm"),
                 .sgemv = dlsym(handle, "cblas_sgemv"),
                 .strsm = dlsym(handle, "cblas_strsm"),
                 .handle = handle};
    Dl_info found;
    if (!blas.dgemm || !blas.dgemv || !blas.dtrsm || !dladdr(blas.dgemm, &found)) {
        fail(why, "%s is no CBLAS: it lacks cblas_dgemm, cblas_dgemv or cblas_dtrsm", library);
        return NULL;
    }
    blas.path = found.dli_fname;
    blas.max_callers = max_callers_of(handle);
    return memcpy(new_array(1, sizeof blas), &blas, sizeof blas);
}

// Distributions install OpenBLAS's builds side by side, and the plain name may be the serial one's.
static Blas *prefer_threaded(Blas *serial) {
    static const char *const siblings[] = {"libopenblasp.so.0", "libopenblaso.so.0", // Red Hat
                                           "openblas-pthread/libopenblas.so.0", // Debian and SUSE
                                           "openblas-pthreads/libopenblas.so.0",
                                           "openblas-openmp/libopenblas.so.0"};
    const char *slash = strrchr(serial->path, '/');
    for (int i = 0; slash && i < COUNT_OF(siblings); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s/%s", (int)(slash - serial->path), serial->path,
                 siblings[i]);
        Blas *sibling = open_instance(path, &(Error){0});
        if (sibling && sibling->max_callers > 1) {
            dlclose(serial->handle);
            blas_close(serial);
            return sibling;
        }
        blas_close(sibling);
    }
    return serial;
}

static bool kernel_is_dated(const char *kernel) {
#ifdef __x86_64__
    // OpenBLAS's names for kernels without AVX2. It falls back on them for CPUs it does not know.
    static const char *const dated[] = {"Prescott",  "Core2",      "Penryn",      "Dunnington",
                                        "Nehalem",   "Atom",       "Opteron",     "Barcelona",
                                        "Bulldozer", "Piledriver", "Sandybridge", "Katmai"};
    for (int i = 0; i < COUNT_OF(dated); i++)
        if (strcasecmp(kernel, dated[i]) == 0)
            return __builtin_cpu_supports("avx2");
#endif
    (void)kernel;
    return false;
}

Blas *blas_load(const char *library, BlasIdentity *identity, Error *why) {
    Blas *blas = open_instance(*library ? library : "libopenblas.so.0", why);
    if (blas && !*library && blas->max_callers == 1)
        blas = prefer_threaded(blas);
    if (!blas || !blas_prepare_threads(blas, 1, why)) {
        blas_close(blas);
        return NULL;
    }
    *identity = (BlasIdentity){
        .most_callers = (int)smaller((int64_t)MAX_BLAS_INSTANCES * blas->max_callers, INT_MAX)};
    snprintf(identity->library, sizeof identity->library, "%s", blas->path);
    snprintf(identity->configuration, sizeof identity->configuration, "%s",
             openblas_text(blas->handle, "openblas_get_config"));
    snprintf(identity->kernel, sizeof identity->kernel, "%s",
             openblas_text(blas->handle, "openblas_get_corename"));
    identity->kernel_is_dated = kernel_is_dated(identity->kernel);
    return blas;
}

void blas_close(Blas *blas) {
    for (Blas *next; blas; blas = next) {
        next = blas->next;
        free(blas->callers_allowed);
        free(blas);
    }
}

bool blas_has_fp32(const Blas *blas) {
    return blas->sgemm && blas->sgemv && blas->strsm;
}

static int instances_for(const Blas *blas, int threads) {
    return (int)smaller(divide_up(threads, blas->max_callers), MAX_BLAS_INSTANCES);
}

static int64_t file_bytes(const Blas *blas) {
    struct stat file;
    return stat(blas->path, &file) == 0 ? file.st_size : 0;
}

int64_t blas_bytes_to_copy(const Blas *blas, int threads) {
    int missing = instances_for(blas, threads);
    for (const Blas *instance = blas; instance; instance = instance->next)
        missing--;
    return missing > 0 ? missing * file_bytes(blas) : 0;
}

// Copies the library into a file in memory. Returns its descriptor, or -1 with errno.
static int copy_file(const Blas *blas) {
    int64_t left = file_bytes(blas);
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < (rlim_t)left) {
        errno = EFBIG; // to write past it would raise SIGXFSZ
        return -1;
    }
    const int original = open(blas->path, O_RDONLY | O_CLOEXEC);
    if (original < 0)
        return -1;
    const int copy = memfd_create("blas", MFD_CLOEXEC);
    for (ssize_t sent; copy >= 0 && left > 0 && (sent = sendfile(copy, original, NULL, left)) > 0;)
        left -= sent;
    close(original);
    if (copy >= 0 && left > 0)
        close(copy);
    return left > 0 ? -1 : copy;
}

// OpenBLAS has buffers for a fixed number of callers. A copy of its file loads as another library,
// with buffers of its own.
static Blas *open_copy(const Blas *blas, Error *why) {
    const int copy = copy_file(blas); // stays open, so its name stays unique
    if (copy < 0) {
        fail(why,
             "%s serves %d thread%s, and cannot be copied for more: %s; raise ulimit -f and "
             "ulimit -n, or lower --threads",
             blas->path, blas->max_callers, plural(blas->max_callers), strerror(errno));
        return NULL;
    }
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    return open_instance(path, why);
}

// The OpenBLAS that does this library's work, or NULL. FlexiBLAS hides its own from dlsym.
static void *openblas_behind(const Blas *blas) {
    struct link_map *loaded = NULL;
    dlinfo(blas->handle, RTLD_DI_LINKMAP, &loaded);
    for (; loaded; loaded = loaded->l_next) {
        void *handle = dlopen(loaded->l_name, RTLD_NOW | RTLD_NOLOAD);
        if (handle && dlsym(handle, "blas_memory_alloc") && dlsym(handle, "blas_memory_free"))
            return handle;
    }
    return NULL;
}

// OpenBLAS maps a buffer when more threads call it at once than ever before, keeps it, and retries
// for ever if it cannot. So it is made to map them all here, where a shortage can be reported.
static bool map_buffers(Blas *blas, int callers) {
    void *openblas = blas->buffers < callers ? openblas_behind(blas) : NULL;
    if (!openblas)
        return true;
    // Built with USE_TLS, it gives each thread buffers of its own, at that thread's first call.
    if (strstr(openblas_text(openblas, "openblas_get_config"), "USE_TLS")) {
        const bool has_room = can_map((size_t)(callers - blas->buffers) * BUFFER_BYTES);
        blas->buffers = has_room ? callers : blas->buffers;
        return has_room;
    }
    void *(*allocate)(int) = dlsym(openblas, "blas_memory_alloc");
    void (*release)(void *) = dlsym(openblas, "blas_memory_free");
    const int wanted = (int)smaller(callers, max_callers_of(openblas));
    void **buffers = new_array(wanted, sizeof *buffers);
    int taken = 0;
    while (taken < wanted && (taken < blas->buffers || can_map(BUFFER_BYTES)))
        buffers[taken++] = allocate(0);
    blas->buffers = taken;
    for (int i = 0; i < taken; i++)
        release(buffers[i]);
    free(buffers);
    return taken == wanted;
}

bool blas_prepare_threads(Blas *blas, int threads, Error *why) {
    const int count = instances_for(blas, threads);
    Blas *instance = blas;
    for (int i = 0; i < count; i++, instance = instance->next) {
        const int callers = (int)divide_up(threads - i, count);
        if (!map_buffers(instance, callers))
            return fail(why,
                        "no address space is left for the BLAS's buffers, of up to 128 MiB for "
                        "each of %d thread%s; raise ulimit -v and ulimit -d, or lower --threads",
                        threads, plural(threads));
        if (callers > blas->max_callers && !instance->callers_allowed) {
            instance->callers_allowed = new_array(1, sizeof *instance->callers_allowed);
            sem_init(instance->callers_allowed, false, blas->max_callers);
        }
        if (i + 1 < count && !instance->next && !(instance->next = open_copy(blas, why)))
            return false;
    }
    return true;
}

const Blas *blas_for_thread(const Blas *blas, int thread, int threads) {
    for (int i = thread % instances_for(blas, threads); i > 0; i--)
        blas = blas->next;
    return blas;
}
