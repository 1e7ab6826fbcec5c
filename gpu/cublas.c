// cuBLAS stores by columns, so it sees a view that is stored by rows as that view's transpose.
#include "plugin.h"

typedef enum { ZERO, ONE, MINUS_ONE } Scalar;

static const void *scalar_for(View target, Scalar scalar) {
    static const double wide[] = {0, 1, -1};
    static const float single[] = {0, 1, -1};
    return target.format == FP64 ? (const void *)&wide[scalar] : &single[scalar];
}

// Calls cublasD... or cublasS..., as the target's format needs.
#define CALL_FOR(target, why, routine, ...)                                                        \
    ((target).format == FP64 ? CALL(why, cublasD##routine(__VA_ARGS__))                            \
                             : CALL(why, cublasS##routine(__VA_ARGS__)))

// NVIDIA advises 32 MiB from Hopper on, and no less than 16 KiB. A small card cannot spare 32 MiB
// for every stream.
static int64_t workspace_bytes(int64_t gpu_bytes) {
    enum { LEAST = 16 << 10, MOST = 32 << 20, PARTS_OF_MEMORY = 256 };
    return larger(LEAST, smaller(gpu_bytes / PARTS_OF_MEMORY, MOST));
}

bool cublas_create(Cublas *cublas, cudaStream_t stream, const struct cudaDeviceProp *chip,
                   Error *why) {
    const int64_t bytes = workspace_bytes((int64_t)chip->totalGlobalMem);
    cublas->multiprocessors = chip->multiProcessorCount;
    // The stream comes first, since setting it resets the workspace.
    return CALL(why, cudaMalloc(&cublas->workspace, bytes)) &&
           CALL(why, cublasCreate(&cublas->handle)) &&
           CALL(why, cublasSetStream(cublas->handle, stream)) &&
           CALL(why, cublasSetWorkspace(cublas->handle, cublas->workspace, bytes));
}

bool cublas_destroy(Cublas *cublas, Error *why) {
    return (!cublas->handle || CALL(why, cublasDestroy(cublas->handle))) &&
           CALL(why, cudaFree(cublas->workspace));
}

bool cublas_read_math_mode(const Cublas *cublas, char *text, size_t size, Error *why) {
    cublasMath_t mode = CUBLAS_DEFAULT_MATH;
    if (!CALL(why, cublasGetMathMode(cublas->handle, &mode)))
        return false;
    // Which other modes exist depends on the toolkit.
    if (mode == CUBLAS_DEFAULT_MATH || mode == CUBLAS_PEDANTIC_MATH)
        snprintf(text, size, "%s", mode == CUBLAS_DEFAULT_MATH ? "default" : "pedantic");
    else
        snprintf(text, size, "cublasMath_t %d", (int)mode);
    return true;
}

// The transposition, if any, that turns the matrix that cuBLAS sees into the view.
static cublasOperation_t as_viewed(View view) {
    return view.by_columns ? CUBLAS_OP_N : CUBLAS_OP_T;
}

bool cublas_transpose(const Cublas *cublas, View target, View source, Error *why) {
    // C = A^T + 0 C, in the in-place form that geam allows. With beta = 0, C is not read.
    return CALL_FOR(target, why, geam_64, cublas->handle, CUBLAS_OP_T, CUBLAS_OP_N,
                    view_line_length(target), view_lines(target), scalar_for(target, ONE),
                    source.data, source.stride, scalar_for(target, ZERO), target.data,
                    target.stride, target.data, target.stride);
}

static bool gemv(const Cublas *cublas, View target, View left, View right, Error *why) {
    return CALL_FOR(target, why, gemv_64, cublas->handle, as_viewed(left), view_line_length(left),
                    view_lines(left), scalar_for(target, MINUS_ONE), left.data, left.stride,
                    right.data, view_row_step(right), scalar_for(target, ONE), target.data,
                    view_row_step(target));
}

// On tensor cores, which add in FP32. TF32 is held in FP32, so only the compute type can name it.
static bool gemm_narrow(const Cublas *cublas, View target, View left, View right, Error *why) {
    const cudaDataType stored = left.format == FP16   ? CUDA_R_16F
                                : left.format == BF16 ? CUDA_R_16BF
                                                      : CUDA_R_32F;
    const cublasComputeType_t computed =
        left.format == TF32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    const float alpha = -ldexpf(1, -left.scale - right.scale); // read before the call returns
    return CALL(why, cublasGemmEx_64(cublas->handle, as_viewed(left), as_viewed(right), target.rows,
                                     target.columns, left.columns, &alpha, left.data, stored,
                                     left.stride, right.data, stored, right.stride,
                                     scalar_for(target, ONE), target.data, CUDA_R_32F,
                                     target.stride, computed, CUBLAS_GEMM_DEFAULT));
}

// For a target stored by columns.
static bool gemm_by_columns(const Cublas *cublas, View target, View left, View right, Error *why) {
    if (is_narrow(left.format))
        return gemm_narrow(cublas, target, left, right, why);
    return CALL_FOR(target, why, gemm_64, cublas->handle, as_viewed(left), as_viewed(right),
                    target.rows, target.columns, left.columns, scalar_for(target, MINUS_ONE),
                    left.data, left.stride, right.data, right.stride, scalar_for(target, ONE),
                    target.data, target.stride);
}

static bool gemm_any(const Cublas *cublas, View target, View left, View right, Error *why) {
    if (left.columns == 0)
        return true;
    if (target.columns == 1 && !is_narrow(left.format))
        return gemv(cublas, target, left, right, why);
    if (target.by_columns)
        return gemm_by_columns(cublas, target, left, right, why);
    // target^T -= right^T × left^T
    return gemm_by_columns(cublas, view_transposed(target), view_transposed(right),
                           view_transposed(left), why);
}

// cublasSetSmCountTarget only steers cuBLAS's choice of a kernel and its grid, and enforces
// nothing. A target of 0 stands for the whole GPU.
bool cublas_gemm(const Cublas *cublas, const Operation *gemm, Error *why) {
    const int reserved = (int)smaller(gemm->reserved, cublas->multiprocessors / 2);
    return (reserved == 0 || CALL(why, cublasSetSmCountTarget(
                                           cublas->handle, cublas->multiprocessors - reserved))) &&
           gemm_any(cublas, gemm->target, gemm->left, gemm->right, why) &&
           (reserved == 0 || CALL(why, cublasSetSmCountTarget(cublas->handle, 0)));
}

bool cublas_trsm(const Cublas *cublas, const Operation *solve, Error *why) {
    const View target = solve->target, matrix = solve->left;
    const bool upper = solve->kind == OP_TRSV;
    const cublasDiagType_t diagonal =
        upper || solve->divides ? CUBLAS_DIAG_NON_UNIT : CUBLAS_DIAG_UNIT;
    const cublasFillMode_t stored_half =
        upper == matrix.by_columns ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
    if (target.columns == 1)
        return CALL_FOR(target, why, trsv_64, cublas->handle, stored_half, as_viewed(matrix),
                        diagonal, target.rows, matrix.data, matrix.stride, target.data,
                        view_row_step(target));

    // For a target stored by rows, target^T = target^T T^-T.
    const cublasSideMode_t side = target.by_columns ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT;
    const View divisor = target.by_columns ? matrix : view_transposed(matrix);
    return CALL_FOR(target, why, trsm_64, cublas->handle, side, stored_half, as_viewed(divisor),
                    diagonal, view_line_length(target), view_lines(target), scalar_for(target, ONE),
                    matrix.data, matrix.stride, target.data, target.stride);
}
