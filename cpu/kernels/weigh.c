// The guard's row sums. Its lanes are one vector of sums.
#include "../kernels.h"

static inline __attribute__((always_inline)) void
weigh_row(double *lanes, const void *row, const double *weights, Range columns, Format format) {
    double sums[WEIGHING_LANES] = {0}, magnitudes[WEIGHING_LANES] = {0};
    for (int64_t j = columns.first; j < columns.end;)
        if (j % WEIGHING_LANES == 0 && j + WEIGHING_LANES <= columns.end) {
            for (; j + WEIGHING_LANES <= columns.end; j += WEIGHING_LANES)
                _Pragma("GCC unroll 1") for (int lane = 0; lane < WEIGHING_LANES; lane++) {
                    const double entry = format == FP64 ? ((const double *)row)[j + lane]
                                                        : ((const float *)row)[j + lane];
                    sums[lane] += entry * weights[j + lane];
                    magnitudes[lane] += fabs(entry);
                }
        } else {
            const double entry =
                format == FP64 ? ((const double *)row)[j] : ((const float *)row)[j];
            lanes[j % WEIGHING_LANES] += entry * weights[j];
            lanes[WEIGHING_LANES + j++ % WEIGHING_LANES] += fabs(entry);
        }
    for (int lane = 0; lane < WEIGHING_LANES; lane++) {
        lanes[lane] += sums[lane];
        lanes[WEIGHING_LANES + lane] += magnitudes[lane];
    }
}

FOR_EACH_VECTOR_WIDTH void weigh_tile(const Operation *weigh) {
    const int64_t *starts = weigh->source_rows.data;
    for (int64_t i = 0; i < weigh->left.rows; i++) {
        const Range columns = {larger(starts[i] - weigh->offset, 0), weigh->left.columns};
        double *lanes = memset(view_at(weigh->target, i, 0), 0, sizeof *lanes * 2 * WEIGHING_LANES);
        if (weigh->left.format == FP64)
            weigh_row(lanes, view_address(weigh->left, i, 0), weigh->right.data, columns, FP64);
        else
            weigh_row(lanes, view_address(weigh->left, i, 0), weigh->right.data, columns, FP32);
    }
}
