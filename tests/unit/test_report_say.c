// hetlin's own lines must not pass for netlib's, whatever names and paths they quote.
#include "report/text/report.h"

#include <setjmp.h>
#include <stddef.h>

#include <cmocka.h>

#include <string.h>

// The caller frees it.
static char *said(const char *text) {
    char *line;
    size_t size;
    FILE *stream = open_memstream(&line, &size);
    say(stream, "%s", text);
    fclose(stream);
    return line;
}

static void only_grepped_words_and_control_characters_change(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {"GPU at 0000:1A:00.0, 100%", "GPU at 0000:1A:00.0, 100%\n"},
        {"/WRF/NEWCASE PASSED FAILED", "/wrF/NEwcASE passed failed\n"},
        {"9 Gflops, HPLinpack", "9 gflops, hplinpack\n"},
        {"a\nb\r\033[2J", "a?b??[2J\n"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        char *line = said(cases[i][0]);
        assert_string_equal(line, cases[i][1]);
        free(line);
    }
}

static void no_mix_of_fragments_leaves_a_grepped_word(void **state) {
    (void)state;
    const char *const fragments[] = {"W",  "R",  "C", "PASS", "FAIL", "ED",  " ",     "Gflops",
                                     "\n", "_o", "o", "/",    "_oo",  "HPL", "inpack"};
    const char *const grepped[] = {"WR", "WC", "PASSED", "FAILED", " Gflops", "_oo/", "HPLinpack"};
    unsigned seed = 1;
    for (int round = 0; round < 5000; round++) {
        char text[256], *end = text;
        for (int i = 0; i < 20; i++)
            end = stpcpy(end, fragments[rand_r(&seed) % COUNT_OF(fragments)]);
        char *line = said(text);
        for (int i = 0; i < COUNT_OF(grepped); i++)
            if (strstr(line, grepped[i]))
                fail_msg("'%s' is in %s", grepped[i], line);
        assert_int_equal(strcspn(line, "\n"), strlen(text));
        free(line);
    }
}

static void sizes_are_in_powers_of_1024(void **state) {
    (void)state;
    assert_string_equal(format_bytes(512).text, "0.5 KiB");
    assert_string_equal(format_bytes(0x1p20).text, "1.0 MiB");
    assert_string_equal(format_bytes(80e9).text, "74.5 GiB");
    assert_string_equal(format_bytes(0x1p61).text, "2048.0 PiB");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_grepped_words_and_control_characters_change),
        cmocka_unit_test(no_mix_of_fragments_leaves_a_grepped_word),
        cmocka_unit_test(sizes_are_in_powers_of_1024),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
