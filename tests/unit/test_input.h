// What the input tests share. Each test runs in an empty folder of its own.
#pragma once

#include "bench/options/request.h"

#include <setjmp.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#define INPUT_TEST(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)
#define WORDS(...) ((char *[]){"hetlin", __VA_ARGS__, NULL})
#define NO_WORDS ((char *[]){"hetlin", NULL})
#define assert_list(sweep, axis, member, ...)                                                      \
    do {                                                                                           \
        const int64_t expected[] = {__VA_ARGS__};                                                  \
        assert_int_equal((sweep).count[axis], COUNT_OF(expected));                                 \
        for (int item = 0; item < COUNT_OF(expected); item++)                                      \
            assert_int_equal((sweep).values[item].member, expected[item]);                         \
    } while (0)

enum { FIELD_LINES = 31 };

// Lines from 1, so that a test names the line that it changes as the documentation does.
typedef struct {
    const char *line[FIELD_LINES + 4];
} Input;

static inline Input usual_input(void) {
    // clang-format off
    return (Input){{
        NULL, "title", "second title", "report.txt name", "6 device",
        "2 count", "100 200 Ns", "1 count", "32 NBs", "0 PMAP", "2 count", "1 2 Ps", "4 3 Qs",
        "8.0 threshold", "1 count", "0 PFACTs", "1 count", "8 NBMINs", "1 count", "3 NDIVs",
        "1 count", "2 RFACTs", "1 count", "5 BCASTs", "1 count", "0 DEPTHs",
        "2 SWAP", "64 threshold", "0 L1", "0 U", "1 EQUIL", "8 ALIGN",
    }};
    // clang-format on
}

static inline void write_bytes(const char *bytes, size_t size) {
    FILE *stream = fopen("HPL.dat", "wb");
    assert_non_null(stream);
    assert_int_equal(fwrite(bytes, 1, size, stream), size);
    fclose(stream);
}

// Writes ./HPL.dat, up to the first NULL line and with no final line ending.
static inline void write_input(Input input, const char *ending) {
    FILE *stream = fopen("HPL.dat", "wb");
    assert_non_null(stream);
    for (int i = 1; i < COUNT_OF(input.line) && input.line[i]; i++)
        fprintf(stream, "%s%s", i > 1 ? ending : "", input.line[i]);
    fclose(stream);
}

static inline void write_with_line(int number, const char *text) {
    Input input = usual_input();
    input.line[number] = text;
    write_input(input, "\n");
}

static inline bool read_words(char **words, Request *request, Error *why) {
    int count = 0;
    while (words[count])
        count++;
    return request_read(count, words, request, why);
}

static inline Request accepted(char **words) {
    Request request;
    Error why;
    if (!read_words(words, &request, &why))
        fail_msg("refused: %s", why.text);
    return request;
}

static inline void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part))
        fail_msg("\"%s\" lacks \"%s\"", text, part);
}

static inline void assert_refused(char **words, const char *message_part) {
    Request request;
    Error why;
    if (read_words(words, &request, &why))
        fail_msg("accepted, but should be refused with \"%s\"", message_part);
    assert_contains(why.text, message_part);
}

static inline int enter_folder(void **state) {
    char *folder = *state = strdup("/tmp/hetlin-input-XXXXXX");
    return folder && mkdtemp(folder) ? chdir(folder) : -1;
}

static inline int leave_folder(void **state) {
    remove("HPL.dat");
    int status = chdir("/") || rmdir(*state);
    free(*state);
    return status;
}
