// Which precisions a rank can run, and the change from one to another.
#include "base/phrases.h"
#include "context.h"

bool rig_has_precision(const Rig *rig, Format precision, Reason *why) {
    const GpuIdentity *gpu = &rig->profile.gpu;
    if (is_mixed(precision) && !blas_has_fp32(rig->blas))
        return refuse(
            why, "--precision %s needs cblas_sgemm, cblas_sgemv and cblas_strsm, and %s lacks one",
            format_name(precision), rig->profile.blas.library);
    if (!rig->gpu || gpu->nominal_rates[precision] > 0)
        return true;
    Reason formats = {0};
    for (int other = 0; other < PRECISION_COUNT; other++)
        if (gpu->nominal_rates[other] > 0)
            add_phrase(&formats, ", ", "%s", format_name(other));
    return refuse(why, "its GPU, %s, has no %s; it has %s", gpu->model, format_name(precision),
                  formats.text);
}

void rig_use_precision(Rig *rig, Format precision) {
    rig->precision = precision;
    rig->pace = &rig->paces[precision];
}
