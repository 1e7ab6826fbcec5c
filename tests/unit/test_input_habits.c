// The options of other HPLs, and an HPL.dat that has lost or gained a line.
#include "test_input.h"

static void assert_problem(char **words) {
    Request request = accepted(words);
    assert_list(request.sweep, AXIS_N, n, 500);
    assert_list(request.sweep, AXIS_NB, nb, 48);
    assert_list(request.sweep, AXIS_GRID, p, 2);
    assert_list(request.sweep, AXIS_GRID, q, 3);
    assert_int_equal(request.warning_count, 0);
}

static void options_of_the_same_meaning_work(void **state) {
    (void)state;
    assert_problem(WORDS("-n", "500", "-b", "48", "-p", "2", "-q", "3"));
    assert_problem(WORDS("-P", "2", "-Q", "3", "-N", "500", "--NB", "48"));
    assert_problem(WORDS("-Q3", "-P2", "plan", "-N500", "-NB", "48"));
    assert_problem(WORDS("--ranksP=2", "--ranksQ", "3", "--sizeN", "500", "--sizeNB=48"));
    assert_problem(
        WORDS("--grid", "1x1", "-P", "2", "-Q", "3", "-N", "1", "-n", "500", "--nb", "1", "-b48"));
    assert_problem(WORDS("-p", "1", "-q", "1", "--grid", "2x3", "-n", "500", "-b", "48"));
    assert_int_equal(accepted(WORDS("-N", "1", "--it", "4")).run.repeat.count, 4);
    assert_int_equal(accepted(WORDS("-h")).command, COMMAND_HELP);
    assert_string_equal(accepted(WORDS("-n", "1", "--json", "-p")).outputs.json_path, "-p");
}

static void the_file_may_be_named_by_an_option(void **state) {
    (void)state;
    write_input(usual_input(), "\n");
    Request request = accepted(WORDS("--dat", "HPL.dat", "plan", "-n", "7"));
    assert_int_equal(request.command, COMMAND_PLAN);
    assert_list(request.sweep, AXIS_N, n, 7);
    assert_list(request.sweep, AXIS_NB, nb, 32);
    assert_refused(WORDS("--dat", "run"), "cannot read the input file run");
    assert_refused(WORDS("HPL.dat", "--dat=b.dat"), "both given as the input");
    assert_refused(WORDS("report", "a.json", "-i", "b.json"), "takes neither --dat nor -i");
}

static void rochpls_file_decides_as_it_does_there(void **state) {
    (void)state;
    write_input(usual_input(), "\n");
    Request request = accepted(WORDS("-P", "8", "-N", "9", "-i", "HPL.dat", "--nb", "5"));
    assert_list(request.sweep, AXIS_N, n, 100, 200);
    assert_list(request.sweep, AXIS_GRID, p, 1, 2);
    assert_list(request.sweep, AXIS_NB, nb, 5);
    assert_int_equal(request.warning_count, 1);
    assert_contains(request.warnings[0].text, "no effect: -P -N;");
}

static void the_rest_name_hetlins_way(void **state) {
    (void)state;
    assert_refused(WORDS("-P", "4", "-Q", "4", "-p", "2", "-q", "4"), "grid within a node");
    assert_refused(WORDS("-N", "9", "-q", "4"), "grid within a node");
    assert_refused(WORDS("-n", "9", "-p", "2"), "-p gives one side of the grid");
    assert_refused(WORDS("-m", "4000"), "-n 80%");
    assert_refused(WORDS("-f", "0.3"), "--split is something else");
    assert_refused(WORDS("--gpu-affinity", "0:1"), "CUDA_VISIBLE_DEVICES");
    assert_refused(WORDS("--n", "1000"), "-n N, with --precision fp16");
    assert_refused(WORDS("-b", "0"), "-b: '0' must be at least 1");
    assert_refused(WORDS("-P", "2x2", "-Q", "1"), "-P: '2x2'");
    assert_refused(WORDS("--dat"), "--dat needs a value");
    assert_refused(WORDS("selftest", "-N", "9"), "selftest does not take -N");
    write_with_line(32, "hetlin: --NB 4");
    assert_refused(NO_WORDS,
                   "HPL.dat:32: --NB is for the command line only; hetlin's spelling is --nb");
}

static Input labelled_input(void) {
    // clang-format off
    return (Input){{
        NULL, "title", "second title", "HPL.out output file name", "6 device out",
        "1 # of problems sizes", "100 Ns", "1 # of NBs", "32 NBs", "1 PMAP",
        "1 # of process grids", "1 Ps", "1 Qs", "16.0 threshold", "1 # of panel fact", "2 PFACTs",
        "1 # Number of NBMINs", "4 # NBMINs", "1 # of panels in recursion", "2 NDIVs",
        "1 # of recursive panel fact.", "2 RFACTs", "1 # of broadcast", "1 BCASTs",
        "1 # of lookahead depth", "1 DEPTHs", "2 SWAP", "64 swapping threshold", "0 L1 in",
        "0 U  in", "1 Equilibration", "8 memory alignment",
    }};
    // clang-format on
}

static Input without(Input input, int line) {
    memmove(input.line + line, input.line + line + 1, (FIELD_LINES + 1 - line) * sizeof(char *));
    return input;
}

static Input with_twice(Input input, int line) {
    memmove(input.line + line + 1, input.line + line, (FIELD_LINES + 1 - line) * sizeof(char *));
    return input;
}

// The refusal, or else the only note.
static String said_of(Input input) {
    Request request;
    Error why;
    write_input(input, "\n");
    if (!read_words(NO_WORDS, &request, &why))
        return string_printf("%s", why.text);
    assert_int_equal(request.input.note_count, 1);
    return request.input.notes[0];
}

static void assert_shift(Input input, int line, const char *words) {
    char place[64];
    snprintf(place, sizeof place, "line %d of the input is labelled as", line);
    const String said = said_of(input);
    assert_contains(said.text, place);
    assert_contains(said.text, words);
}

static void every_missing_or_added_line_is_found(void **state) {
    (void)state;
    assert_shift(without(without(labelled_input(), 18), 18), 18,
                 "count of RFACTs, but stands where count of NDIVs belongs: 2 lines seem to be "
                 "missing before it");
    for (int line = 1; line < FIELD_LINES; line++) {
        assert_shift(without(labelled_input(), line), (int)larger(line, 2), "to be missing");
        assert_shift(with_twice(labelled_input(), line), (int)larger(line + 1, 4), "been added");
    }
}

static void a_shift_that_changes_the_problem_is_a_warning_too(void **state) {
    (void)state;
    Input input = without(labelled_input(), 9);
    input.line[13] = NULL;
    write_input(input, "\n");
    assert_refused(NO_WORDS, "stands where PMAP belongs");
    input.line[13] = "1 # of panel fact";
    input.line[14] = NULL;
    write_input(input, "\n");
    assert_contains(accepted(WORDS("--quiet")).warnings[0].text, "stands where PMAP belongs");
}

static void one_odd_comment_is_no_shift(void **state) {
    (void)state;
    Input input = labelled_input();
    input.line[11] = "1 Qs";
    input.line[12] = "1 Ps";
    input.line[19] = "2 NBMINs";
    input.line[32] = "5 Ns";
    write_input(input, "\n");
    assert_int_equal(accepted(NO_WORDS).input.note_count, 0);
}

static void without_comments_a_shift_is_only_suspected(void **state) {
    (void)state;
    Input input = {0};
    for (int line = 1; line <= 29; line++)
        input.line[line] = line == 4 ? "6" : line == 19 ? "2" : "1";
    assert_contains(said_of(input).text, "if a line is missing further up");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        INPUT_TEST(options_of_the_same_meaning_work),
        INPUT_TEST(the_file_may_be_named_by_an_option),
        INPUT_TEST(rochpls_file_decides_as_it_does_there),
        INPUT_TEST(the_rest_name_hetlins_way),
        INPUT_TEST(every_missing_or_added_line_is_found),
        INPUT_TEST(a_shift_that_changes_the_problem_is_a_warning_too),
        INPUT_TEST(one_odd_comment_is_no_shift),
        INPUT_TEST(without_comments_a_shift_is_only_suspected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
