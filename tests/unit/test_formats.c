// Rounding to the narrow formats, against bit patterns that follow from their definitions.
#include "../../cpu/kernels/kernels.h"

#include <setjmp.h>

#include <cmocka.h>

typedef struct {
    uint32_t given, wanted;
} Pattern;

// An odd count, so that the CPU's kernel takes some in vectors and some alone.
static void check_in_bulk(Format format, float given, float wanted) {
    enum { COUNT = 67 };
    float from[COUNT], to[COUNT];
    for (int i = 0; i < COUNT; i++)
        from[i] = given;
    round_tile(view_packed((View){.data = to, .format = format}, 1, COUNT),
               view_packed((View){.data = from, .format = FP32}, 1, COUNT));
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(bits_of_float(to[i]), bits_of_float(wanted));
}

static void check_patterns(Format format, const Pattern *patterns, int count) {
    for (int i = 0; i < count; i++)
        for (uint32_t sign = 0; sign < 2; sign++) {
            const float given = float_of_bits(patterns[i].given | sign << 31);
            const float rounded = round_to(format, given);
            if (format == TF32)
                assert_int_equal(bits_of_float(rounded), patterns[i].wanted | sign << 31);
            else
                assert_int_equal(half_bits(format, rounded), patterns[i].wanted | sign << 15);
            check_in_bulk(format, given, rounded);
        }
}

static void fp16_rounds_as_ieee_754_says(void **state) {
    (void)state;
    static const Pattern patterns[] = {
        {0x00000000, 0x0000}, {0x3f800000, 0x3c00}, {0x3eaaaaab, 0x3555}, // 0, 1, 1/3
        {0x3f801000, 0x3c00}, {0x3f803000, 0x3c02},                       // ties, down and up
        {0x3f801001, 0x3c01}, {0x3f802fff, 0x3c01}, {0x3ffff000, 0x4000}, // beside them; a carry
        {0x477fe000, 0x7bff}, {0x477fefff, 0x7bff},                       // 65504, 65519.996
        {0x477ff000, 0x7c00}, {0x7f7fffff, 0x7c00}, {0x7f800000, 0x7c00}, // 65520 and beyond
        {0x38800000, 0x0400}, {0x387fc000, 0x03ff}, {0x387fe000, 0x0400}, // around 2^-14
        {0x33800000, 0x0001}, {0x33c00000, 0x0002}, {0x34200000, 0x0002}, // 1, 1.5, 2.5 × 2^-24
        {0x33000000, 0x0000}, {0x33000001, 0x0001}, {0x00000001, 0x0000}, // around 2^-25
        {0x7fc00000, 0x7e00}, {0x7f800001, 0x7e00}, {0x7fffffff, 0x7e00}, // NaN stays NaN
    };
    check_patterns(FP16, patterns, COUNT_OF(patterns));
}

static void bf16_keeps_eight_digits(void **state) {
    (void)state;
    static const Pattern patterns[] = {
        {0x00000000, 0x0000}, {0x3f800000, 0x3f80}, {0x40490fdb, 0x4049}, // 0, 1, π
        {0x3f808000, 0x3f80}, {0x3f818000, 0x3f82},                       // ties
        {0x3f808001, 0x3f81}, {0x3f817fff, 0x3f81}, {0x3fff8000, 0x4000}, // beside them; a carry
        {0x7f7f7fff, 0x7f7f}, {0x7f7f8000, 0x7f80}, {0x7f800000, 0x7f80}, // overflow
        {0x00010000, 0x0001}, {0x00008000, 0x0000}, {0x00018000, 0x0002}, // subnormals
        {0x007f8000, 0x0080}, {0x7f800001, 0x7fc0}, {0x7fffffff, 0x7fc0}, // up to 2^-126; NaN
    };
    check_patterns(BF16, patterns, COUNT_OF(patterns));
}

static void tf32_keeps_eleven_digits(void **state) {
    (void)state;
    static const Pattern patterns[] = {
        {0x3f800000, 0x3f800000}, {0x40490fdb, 0x40490000}, // 1, π
        {0x3f801000, 0x3f800000}, {0x3f803000, 0x3f804000}, // ties
        {0x3f801001, 0x3f802000}, {0x477ff000, 0x47800000}, // beside one; past FP16's top
        {0x7f7fefff, 0x7f7fe000}, {0x7f7ff000, 0x7f800000}, // overflow
        {0x00001000, 0x00000000}, {0x00003000, 0x00004000}, // subnormal ties
        {0x00002001, 0x00002000}, {0x7f800001, 0x7fc00000}, // a subnormal; NaN
    };
    check_patterns(TF32, patterns, COUNT_OF(patterns));
}

static void every_half_is_kept_and_every_midpoint_goes_to_the_even_one(void **state) {
    (void)state;
    for (Format format = BF16; format <= FP16; format++)
        for (int bits = 0; bits < (format == FP16 ? 0x7bff : 0x7f7f); bits++) {
            const float low = half_value(format, bits), high = half_value(format, bits + 1);
            const float middle = low + (high - low) / 2;
            assert_true(low < high);
            assert_int_equal(half_bits(format, round_to(format, low)), bits);
            assert_int_equal(half_bits(format, round_to(format, middle)), bits + bits % 2);
            assert_true(round_to(format, nextafterf(middle, 0)) == low);
            assert_true(round_to(format, nextafterf(middle, INFINITY)) == high);
        }
}

static double error_when_stored(double value, int8_t scale) {
    uint16_t bits;
    const View one =
        view_packed((View){.data = &bits, .scale = scale, .format = FP16, .place = GPU}, 1, 1);
    view_set(one, 0, 0, value);
    return fabs(view_get(one, 0, 0) / value - 1);
}

// U's entries reach 0.5, and L's that over a diagonal of N / 4.
static void scaling_keeps_all_of_fp16_s_digits_at_any_order(void **state) {
    (void)state;
    for (int64_t n = 10; n <= 100000000; n *= 10) {
        const Scales scales = operand_scales(FP16, n);
        for (int step = -35; step <= 14; step++) {
            const double entry = 0.5 * pow(1.4, step); // from 4e-6 of the largest to 111 times it
            assert_true(error_when_stored(entry / ((double)n / 4), scales.left) <= 0x1p-11);
            assert_true(error_when_stored(entry, scales.right) <= 0x1p-11);
        }
    }
    assert_true(error_when_stored(0.1 / (1e7 / 4), 0) > 0.1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fp16_rounds_as_ieee_754_says),
        cmocka_unit_test(bf16_keeps_eight_digits),
        cmocka_unit_test(tf32_keeps_eleven_digits),
        cmocka_unit_test(every_half_is_kept_and_every_midpoint_goes_to_the_even_one),
        cmocka_unit_test(scaling_keeps_all_of_fp16_s_digits_at_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
