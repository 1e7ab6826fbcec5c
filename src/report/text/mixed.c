#include "mixed.h"

#include "record/record_json.h"
#include "report.h"

static const char *const PROBE_NAMES[PROBE_COUNT] = {"b", "half of b"};

static double factor_gflops(const TestResult *result) {
    return result->gflops > 0 ? linpack_flops(result->test.n) / result->factor_seconds / 1e9 : 0;
}

void print_mixed_score(FILE *stream, const TestResult *result) {
    const TestCase *test = &result->test;
    say(stream, "HPL-MxP in %s, not an FP64 result: N = %lld, NB = %lld, grid %dx%d",
        format_name(test->precision), (long long)test->n, (long long)test->nb, test->p, test->q);
    say(stream, "  with refinement (the score): %12.2f s  %.4e GF/s", result->seconds,
        result->gflops);
    say(stream, "  the LU alone:                %12.2f s  %.4e GF/s", result->factor_seconds,
        factor_gflops(result));
    char start[32], end[32];
    say(stream, "  from %.24s to %.24s", ctime_r(&result->start, start),
        ctime_r(&result->end, end));
}

void print_refinement(FILE *stream, const TestResult *result) {
    const Refinement *refinement = &result->refinement;
    const Format precision = result->test.precision;
    if (refinement->probes[0].limit == 0) // the LU never ended
        return;
    say(stream, "Scaled residuals of GMRES:");
    for (int i = 0; i <= refinement->iterations; i++)
        say(stream, "  iteration %2d: %.4e", i, refinement->residuals[i]);
    say(stream, "One solve with the factors leaves:");
    for (int i = 0; i < PROBE_COUNT; i++)
        say(stream, "  %.2e of %s, where %s allows %.2e", refinement->probes[i].found,
            PROBE_NAMES[i], format_name(precision), refinement->probes[i].limit);
    if (is_narrow(precision) && multiply_effort(result, HOST).flops > 0)
        say(stream, "The CPUs rounded the operands to %s and multiplied them in FP32.",
            format_name(precision));
}

json_t *refinement_json(const TestResult *result) {
    const Refinement *refinement = &result->refinement;
    json_t *residuals = json_array(), *probes = json_array();
    for (int i = 0; i <= refinement->iterations; i++)
        json_array_append_new(residuals, number_json(refinement->residuals[i]));
    for (int i = 0; i < PROBE_COUNT; i++)
        json_array_append_new(probes, json_pack("{ss so so}", "of", PROBE_NAMES[i], "left",
                                                number_json(refinement->probes[i].found), "limit",
                                                number_json(refinement->probes[i].limit)));
    return json_pack("{sf sf so so so}", "threshold", refinement->threshold, "lu_seconds",
                     result->factor_seconds, "lu_gflops", number_json(factor_gflops(result)),
                     "residuals", residuals, "factor_checks", probes);
}
