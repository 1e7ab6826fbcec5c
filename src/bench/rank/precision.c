// Which precisions a rank can run, and the change from one to another.
#include "base/text.h"
#include "context.h"

bool rank_has_precision(const RankContext *ctx, Format precision, Error *why) {
    const GpuIdentity *gpu = &ctx->profile.gpu;
    if (is_mixed(precision) && !blas_has_fp32(ctx->blas))
        return fail(
            why, "--precision %s needs cblas_sgemm, cblas_sgemv and cblas_strsm, and %s lacks one",
            format_name(precision), ctx->profile.blas.library);
    if (!ctx->gpu || gpu->nominal_rates[precision] > 0)
        return true;
    String formats = {0};
    for (int other = 0; other < PRECISION_COUNT; other++)
        if (gpu->nominal_rates[other] > 0)
            string_append(&formats, ", ", "%s", format_name(other));
    return fail(why, "its GPU, %s, has no %s; it has %s", gpu->model, format_name(precision),
                formats.text);
}

void rank_use_precision(RankContext *ctx, Format precision) {
    ctx->precision = precision;
    ctx->known = &ctx->known_by_precision[precision];
}
