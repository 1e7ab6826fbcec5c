// OpenBLAS, but with one wrong element in the first multiply of an update.
//   FAULTY_RANK    the rank that errs
//   FAULTY_DEPTH   NB, which tells the update's multiplies from the panel's
//   FAULTY_ERROR   what is added to the element: a number, or nan
//   FAULTY_DELAY   if set, it is added so many multiplies later, to U by then; a pause follows
// Or with a disturbed answer. With NB = N, one solve gives all of x, and nothing follows it.
//   FAULTY_X_COUNT   how many of x's first elements are disturbed
//   FAULTY_X_ERROR   by what share of themselves
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

typedef void Dgemm(int order, int a_form, int b_form, int m, int n, int k, double alpha,
                   const double *a, int lda, const double *b, int ldb, double beta, double *c,
                   int ldc);
typedef void Dgemv(int order, int form, int m, int n, double alpha, const double *a, int lda,
                   const double *x, int x_step, double beta, double *y, int y_step);
typedef void Dtrsm(int order, int side, int half, int form, int diagonal, int m, int n,
                   double alpha, const double *a, int lda, double *b, int ldb);

Dgemm cblas_dgemm;
Dgemv cblas_dgemv;
Dtrsm cblas_dtrsm;

static Dgemm *real_dgemm;
static Dgemv *real_dgemv;
static Dtrsm *real_dtrsm;
static atomic_bool armed;
static double *first_c;
static double faulty_depth, error, delay, x_count, x_error;

static double setting(const char *name) {
    const char *text = getenv(name);
    return text ? strtod(text, NULL) : 0;
}

__attribute__((constructor)) static void load(void) {
    void *openblas = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
    if (!openblas)
        abort();
    real_dgemm = dlsym(openblas, "cblas_dgemm");
    real_dgemv = dlsym(openblas, "cblas_dgemv");
    real_dtrsm = dlsym(openblas, "cblas_dtrsm");
    armed = setting("FAULTY_RANK") == setting("TEST_RANK");
    faulty_depth = setting("FAULTY_DEPTH");
    error = setting("FAULTY_ERROR");
    delay = setting("FAULTY_DELAY");
    x_count = setting("FAULTY_X_COUNT");
    x_error = setting("FAULTY_X_ERROR");
}

// In the way that virtual_clock.c takes for work.
static void pause_for_a_second(void) {
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec++;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

void cblas_dgemm(int order, int a_form, int b_form, int m, int n, int k, double alpha,
                 const double *a, int lda, const double *b, int ldb, double beta, double *c,
                 int ldc) {
    real_dgemm(order, a_form, b_form, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
    if (k != faulty_depth)
        return;
    if (delay > 0) { // for one thread
        first_c = first_c ? first_c : c;
        c = first_c;
        if (--delay > 0)
            return;
    }
    if (!atomic_exchange(&armed, 0))
        return;
    c[0] += error;
    if (first_c)
        pause_for_a_second();
}

void cblas_dgemv(int order, int form, int m, int n, double alpha, const double *a, int lda,
                 const double *x, int x_step, double beta, double *y, int y_step) {
    real_dgemv(order, form, m, n, alpha, a, lda, x, x_step, beta, y, y_step);
}

void cblas_dtrsm(int order, int side, int half, int form, int diagonal, int m, int n, double alpha,
                 const double *a, int lda, double *b, int ldb) {
    real_dtrsm(order, side, half, form, diagonal, m, n, alpha, a, lda, b, ldb);
    enum { ROW_MAJOR = 101, NON_UNIT = 131 }; // only the back-solve divides
    for (long i = 0; diagonal == NON_UNIT && i < m && i < x_count; i++)
        b[order == ROW_MAJOR ? i * ldb : i] *= 1 + x_error;
}
