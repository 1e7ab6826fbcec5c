// How a test came to its score, in the record.
#include "explain.h"
#include "record_json.h"

json_t *rpeak_json(const RunSettings *settings, const JobProfile *job) {
    const Rpeak rpeak = find_rpeak(settings->rpeak, job);
    if (rpeak.rate == 0)
        return json_null();
    json_t *lines = json_array();
    for (int i = 0; i < rpeak.line_count; i++)
        json_array_append_new(lines, text_json(rpeak.lines[i].text));
    return json_pack("{sf ss so}", "gflops", rpeak.rate / 1e9, "source",
                     rpeak.given ? "given" : "derived", "derivation", lines);
}

json_t *losses_json(const LossChain *chain, bool simulated) {
    if (chain->from == 0)
        return json_null();
    json_t *parts = json_array();
    for (Loss loss = 0; loss < LOSS_COUNT; loss++)
        if (loss < LOSS_REFINEMENT || chain->shares[loss] != 0)
            json_array_append_new(parts, json_pack("{ss ss so}", "name", loss_name(loss), "label",
                                                   loss_label(loss), "share",
                                                   number_json(chain->shares[loss])));
    json_t *advice = *chain->advice.text ? json_pack("{ss so}", "loss", loss_name(chain->advised),
                                                     "text", text_json(chain->advice.text))
                                         : json_null();
    return json_pack("{ss so so so so so}", "from", chain->from_rpeak ? "rpeak" : "measured rates",
                     "from_gflops", simulated ? json_null() : number_json(chain->from / 1e9),
                     "score_share", number_json(chain->score_share), "unaccounted_share",
                     number_json(chain->unaccounted_share), "advice", advice, "parts", parts);
}

json_t *steps_json(const TestResult *result, bool simulated) {
    json_t *steps = json_array();
    double began = 0;
    for (const Stage *stage = result->stages; stage < result->stages + result->stage_count;
         stage++) {
        const double on_gpu = stage->multiplied[GPU], all = on_gpu + stage->multiplied[HOST];
        json_array_append_new(
            steps,
            json_pack("{sI sf so sf}", "step", (json_int_t)stage->first_step, "seconds",
                      stage->end_seconds, "gflops",
                      simulated ? json_null()
                                : number_json(stage->flops / (stage->end_seconds - began) / 1e9),
                      "gpu_share", all > 0 ? on_gpu / all : 0));
        began = stage->end_seconds;
    }
    return steps;
}
