// The peaks of real cards, against those that NVIDIA quotes for dense multiplies.
#include "../../gpu/plugin.h"
#include "fixtures.h"

static void peaks_are_the_data_sheets(void **state) {
    (void)state;
    static const struct {
        const char *model;
        int capability, multiprocessors;
        double gigahertz;
        Format precision;
        double teraflops;
    } cards[] = {
        {"Tesla P100-SXM2-16GB", 60, 56, 1.48, FP64, 5.3},
        {"Tesla P100-SXM2-16GB", 60, 56, 1.48, FP32, 10.6},
        {"Tesla P40", 61, 30, 1.531, FP32, 12},
        {"Tesla V100-SXM2-32GB", 70, 80, 1.53, FP64, 7.8},
        {"Tesla V100-SXM2-32GB", 70, 80, 1.53, FP16, 125},
        {"Tesla T4", 75, 40, 1.59, FP16, 65},
        {"NVIDIA A100-SXM4-80GB", 80, 108, 1.41, FP64, 19.5},
        {"NVIDIA A100-SXM4-80GB", 80, 108, 1.41, TF32, 156},
        {"NVIDIA RTX A6000", 86, 84, 1.8, BF16, 154.8},
        {"NVIDIA GeForce RTX 3090", 86, 82, 1.695, BF16, 71},
        {"NVIDIA L40", 89, 142, 2.49, BF16, 181},
        {"NVIDIA L40S", 89, 142, 2.52, BF16, 362},
        {"NVIDIA H100 80GB HBM3", 90, 132, 1.98, FP64, 66.9},
        {"NVIDIA H100 80GB HBM3", 90, 132, 1.83, FP16, 989.4},
        {"NVIDIA H200", 90, 132, 1.98, FP64, 67},
        {"NVIDIA GH200 480GB", 90, 132, 1.98, FP64, 67},
        {"NVIDIA H800", 90, 132, 1.98, FP64, 1},
        {"NVIDIA H20", 90, 78, 1.98, FP64, 1},
        {"NVIDIA H20-3e", 90, 78, 1.83, BF16, 148},
        {"NVIDIA B200", 100, 148, 1.965, FP64, 37},
        {"NVIDIA B300 SXM6 AC", 103, 148, 2.032, FP64, 1.25},
        {"NVIDIA B300 SXM6 AC", 103, 148, 1.86, BF16, 2250},
    };
    for (int i = 0; i < COUNT_OF(cards); i++) {
        const double flops =
            flops_per_cycle(cards[i].model, cards[i].capability, cards[i].precision);
        const double teraflops = flops * cards[i].multiprocessors * cards[i].gigahertz / 1e3;
        // Some are quoted to one digit.
        if (fabs(teraflops / cards[i].teraflops - 1) > 0.05)
            fail_msg("%s has %g TF/s in %s", cards[i].model, teraflops,
                     format_name(cards[i].precision));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(peaks_are_the_data_sheets)};
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
