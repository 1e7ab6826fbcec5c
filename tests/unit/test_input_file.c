// HPL.dat as people save it: read as meant, or refused with the line and the cause.
#include "test_input.h"

static void assert_usual(const Request *request) {
    assert_list(request->sweep, AXIS_N, n, 100, 200);
    assert_list(request->sweep, AXIS_NB, nb, 32);
    assert_list(request->sweep, AXIS_GRID, p, 1, 2);
    assert_list(request->sweep, AXIS_GRID, q, 4, 3);
    assert_true(request->job.threshold == 8);
    assert_int_equal(request->outputs.report, OUTPUT_STDOUT);
    assert_string_equal(sweep_test(&request->sweep, 0).variant, "WR05R3L8");
    assert_int_equal(sweep_length(&request->sweep), 4);
    assert_int_equal(request->input.note_count, 0);
}

static Request read_with_line(int number, const char *text) {
    write_with_line(number, text);
    return accepted(NO_WORDS);
}

static void every_line_ending_reads_alike(void **state) {
    (void)state;
    const char *endings[] = {"\n", "\r\n", "\r", "\r\r\n"};
    for (int i = 0; i < COUNT_OF(endings); i++) {
        write_input(usual_input(), endings[i]);
        Request request = accepted(NO_WORDS);
        assert_usual(&request);
    }
}

static void other_spellings_read_alike(void **state) {
    (void)state;
    const struct {
        int line;
        const char *text;
    } spellings[] = {
        {1, "\xEF\xBB\xBFtitle"},
        {1, "hetlin: a title"},
        {2, ""},
        {3, ""},
        {5, "2.0# count"},
        {6, " \t100    200\tNs"},
        {6, "100\xC2\xA0 200\xC2\xA0Ns"},
        {6, "100\xA0\xA0"
            "200 Gr\xF6\xDF"},
        {6, "100 200Ns"},
        {6, "100\r 200 Ns"},
        {6, "100, 200, 300"},
        {6, "1e2 +2.0D+02"},
        {6, "100 200 300 oops"},
        {9, "7"},
        {13, "0.8d1"},
        {13, "8,0 threshold"},
        {17, "8Ns"},
        {21, "-3"},
        {27, "-1.5"},
        {32, "anything at all"},
    };
    for (int i = 0; i < COUNT_OF(spellings); i++) {
        Request request = read_with_line(spellings[i].line, spellings[i].text);
        assert_usual(&request);
    }
}

static void doubtful_values_are_refused(void **state) {
    (void)state;
    const struct {
        int line;
        const char *text, *message;
    } faults[] = {
        {4, "{{ device }}", "HPL.dat:4: output device: '{{ device }}' is a placeholder"},
        {4, "", "HPL.dat:4: output device: the line is blank"},
        {5, "0", "HPL.dat:5: count of Ns: '0' must be at least 1"},
        {5, "257", "'257' must be at most 256"},
        {6, "size Ns", "HPL.dat:6: N: 'size' is not a number"},
        {6, "100 $SECOND Ns", "'$SECOND' is a placeholder"},
        {6, "100 and 200", "'and' is not a number"},
        {6, "10,000", "'10,000' is ambiguous"},
        {6, "10.000", "'10.000' is ambiguous"},
        {6, "10 000", "'10' and '000' look like one number"},
        {6, "100 10k", "'10k' is not a plain number"},
        {6, "0x10", "'0x10' is not a plain number"},
        {6, "-5", "'-5' must be at least 0"},
        {6, "4294967396", "'4294967396' must be at most 100000000"},
        {6, "\x1B[1m", "'\\x1B[1m' is not a number"},
        {8,
         "1\xC2\xA0"
         "024",
         "look like one number"},
        {8,
         "1\xE2\x80\xAF"
         "536",
         "look like one number"},
        {8, "32.5", "HPL.dat:8: NB: '32.5' is not a whole number"},
        {8, "0", "NB: '0' must be at least 1"},
        {9, " ", "HPL.dat:9: PMAP: the line is blank"},
        {12, "4 4000000", "HPL.dat:12: Q: the grid 2x4000000 has more than"},
        {12, NULL, "HPL.dat:12: Q: the file ends before this line"},
        {13, "nan", "HPL.dat:13: threshold: 'nan' is not a number"},
        {13, "inf", "'inf' is not a number"},
        {13, "1e999", "'1e999' is outside the range"},
        {13, "1e-999", "'1e-999' is outside the range"},
        {13, "1,000", "'1,000' is ambiguous"},
        {13, "hetlin: --quiet", "HPL.dat:13: a hetlin: line must come after line 13"},
        {1, "\xEF\xBB\xBFhetlin: --quiet", "HPL.dat:1: a hetlin: line must come after"},
        {19, "1", "HPL.dat:19: NDIV: '1' must be at least 2"},
        {31, "eight", "HPL.dat:31: ALIGN: 'eight' is not a number"},
        {32, "hetlin: --split 2", "HPL.dat:32: --split: '2' is not"},
        {32, "hetlin: --json 'open", "HPL.dat:32: the quote"},
        {32, "hetlin: --nb 1 2", "HPL.dat:32: '2' is not an option"},
        {32, "hetlin: --help", "HPL.dat:32: --help is for the command line"},
        {32, "hetlin: --assume x", "HPL.dat:32: --assume: 'x' is not NAME=VALUE"},
        {32, "hetlin: --json HPL.dat", "--json would overwrite the input file"},
    };
    for (int i = 0; i < COUNT_OF(faults); i++) {
        write_with_line(faults[i].line, faults[i].text);
        assert_refused(NO_WORDS, faults[i].message);
    }
}

static void codes_mean_what_they_do_to_netlib(void **state) {
    (void)state;
    assert_int_equal(read_with_line(4, "7").outputs.report, OUTPUT_STDERR);
    assert_int_equal(read_with_line(4, "8").outputs.report, OUTPUT_FILE);
    assert_int_equal(read_with_line(4, "stdout").input.note_count, 1);
    assert_true(read_with_line(9, "1").sweep.common.column_major);
    assert_true(read_with_line(13, "-16.0").job.threshold == -16);
    assert_true(read_with_line(13, "0,001").job.threshold == 0.001);
    Request request = read_with_line(23, "6");
    assert_int_equal(request.sweep.netlib.bcast.count, 1);
    assert_int_equal(request.sweep.netlib.bcast.values[0], 1);
}

static void the_output_name_is_the_first_word_or_quoted(void **state) {
    (void)state;
    Input input = usual_input();
    input.line[3] = "voil\xC3\xA0.out\xC2\xA0 name";
    input.line[4] = "file";
    write_input(input, "\r\n");
    Request request = accepted(NO_WORDS);
    assert_int_equal(request.outputs.report, OUTPUT_FILE);
    assert_string_equal(request.outputs.report_path, "voil\xC3\xA0.out");

    input.line[3] = "\"first try.out\" the file's name";
    write_input(input, "\n");
    assert_string_equal(accepted(NO_WORDS).outputs.report_path, "first try.out");

    input.line[3] = "";
    write_input(input, "\n");
    assert_refused(NO_WORDS, "HPL.dat:3: output name: the line is blank");
}

static void no_output_takes_the_place_of_another(void **state) {
    (void)state;
    write_with_line(4, "8");
    assert_refused(WORDS("--json", "report.txt"), "line 3 and --json name the same file");
    assert_refused(WORDS("--json", "a", "--trace", "a"), "--json and --trace name the same file");
    assert_refused(WORDS("-n1", "--json", "HPL.dat", "--trace", "./HPL.dat"), "the same file");
    assert_int_equal(accepted(WORDS("--json", "/dev/null", "--trace", "/dev/null")).outputs.report,
                     OUTPUT_FILE);
}

static void what_tune_writes_reads_back(void **state) {
    (void)state;
    Input input = usual_input();
    input.line[3] = "'my \"best\".out'";
    input.line[4] = "8";
    input.line[13] = "16.0000001";
    input.line[32] = "hetlin: --gpu-memory 1024T --on 'host=a --threads\t2'";
    write_input(input, "\n");
    const Request given = accepted(WORDS("tune", "HPL.dat"));
    FILE *stream = fopen("HPL.dat", "w");
    hpl_dat_write(stream, &given, "title");
    fclose(stream);
    const Request again = accepted(NO_WORDS);
    assert_string_equal(again.outputs.report_path, "my \"best\".out");
    assert_true(again.job.threshold == given.job.threshold);
    assert_int_equal(again.job.rank.gpu_memory, given.job.rank.gpu_memory);
    assert_string_equal(again.job.rules.of[0].options, given.job.rules.of[0].options);
}

static void a_short_list_runs_with_a_note(void **state) {
    (void)state;
    Request request = read_with_line(11, "2 Ps 5");
    assert_list(request.sweep, AXIS_GRID, p, 2);
    assert_list(request.sweep, AXIS_GRID, q, 4);
    assert_int_equal(request.input.note_count, 1);
    assert_contains(request.input.notes[0].text,
                    "line 11 of the input lists 1 of the 2 values of P");
}

static void a_short_file_takes_defaults_with_a_note(void **state) {
    (void)state;
    const struct {
        int last_line;
        const char *variant, *note;
    } ends[] = {
        {13, "WR11C2R4", "line 13;"}, {16, "WR11C2L4", "line 16;"}, {30, "WR05R3L8", "line 30;"}};
    for (int i = 0; i < COUNT_OF(ends); i++) {
        Input input = usual_input();
        input.line[ends[i].last_line + 1] = "\n  \nhetlin: --quiet\n";
        input.line[ends[i].last_line + 2] = NULL;
        write_input(input, "\n");
        Request request = accepted(NO_WORDS);
        assert_string_equal(sweep_test(&request.sweep, 0).variant, ends[i].variant);
        assert_int_equal(request.input.note_count, 1);
        assert_contains(request.input.notes[0].text, ends[i].note);
        assert_true(request.outputs.quiet);
    }
}

static void the_longest_list_is_read_whole(void **state) {
    (void)state;
    char orders[MAX_LIST * 4 + 1];
    for (int i = 0, used = 0; i < MAX_LIST; i++)
        used += snprintf(orders + used, sizeof orders - used, "%d ", i);
    Input input = usual_input();
    input.line[5] = "256";
    input.line[6] = orders;
    write_input(input, "\n");
    Request request = accepted(NO_WORDS);
    assert_int_equal(request.sweep.count[AXIS_N], MAX_LIST);
    assert_int_equal(request.sweep.values[MAX_LIST - 1].n, MAX_LIST - 1);
}

static void option_lines_sit_between_fields_and_command_line(void **state) {
    (void)state;
    Input input = usual_input();
    input.line[15] = "  hetlin: --nb 48 --threads 3 # --quiet\r\n0 PFACTs";
    input.line[32] = "hetlin:--grid=5x6 --assume passed_over=1";
    write_input(input, "\r\n");
    Request request = accepted(WORDS("--threads", "2"));
    assert_list(request.sweep, AXIS_N, n, 100, 200);
    assert_list(request.sweep, AXIS_NB, nb, 48);
    assert_list(request.sweep, AXIS_GRID, q, 6);
    assert_int_equal(request.job.rank.threads, 2);
    assert_int_equal(request.assumed.count, 0);
    assert_false(request.outputs.quiet);
    assert_string_equal(sweep_test(&request.sweep, 0).variant, "WR05R3L8");
}

static void option_lines_are_unquoted_but_not_expanded(void **state) {
    (void)state;
    Request request = read_with_line(
        32, "hetlin: --json 'a \\b'\" \\\"c\" --trace ~/$HOME/`id`*#1 --blas my\\ blas.so");
    assert_string_equal(request.outputs.json_path, "a \\b \"c");
    assert_string_equal(request.outputs.trace_path, "~/$HOME/`id`*#1");
    assert_string_equal(request.job.rank.blas, "my blas.so");
}

static void what_is_no_input_is_named(void **state) {
    assert_refused(NO_WORDS, *state);
    assert_refused(NO_WORDS, "hetlin -n 10000");
    assert_refused(WORDS("absent.dat"), "cannot read the input file absent.dat: No such file");
    assert_refused(WORDS("."), "cannot read the input file .: it is a folder");
    write_bytes("", 0);
    assert_refused(NO_WORDS, "HPL.dat:1: the file is empty");
    write_bytes("\xFF\xFEH\0P\0", 6);
    assert_refused(NO_WORDS, "HPL.dat:1: a zero byte, so the file is in UTF-16");
    write_bytes("a\nb\n\0", 5);
    assert_refused(NO_WORDS, "HPL.dat:3: a zero byte");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        INPUT_TEST(every_line_ending_reads_alike),
        INPUT_TEST(other_spellings_read_alike),
        INPUT_TEST(doubtful_values_are_refused),
        INPUT_TEST(codes_mean_what_they_do_to_netlib),
        INPUT_TEST(the_output_name_is_the_first_word_or_quoted),
        INPUT_TEST(no_output_takes_the_place_of_another),
        INPUT_TEST(what_tune_writes_reads_back),
        INPUT_TEST(a_short_list_runs_with_a_note),
        INPUT_TEST(a_short_file_takes_defaults_with_a_note),
        INPUT_TEST(the_longest_list_is_read_whole),
        INPUT_TEST(option_lines_sit_between_fields_and_command_line),
        INPUT_TEST(option_lines_are_unquoted_but_not_expanded),
        INPUT_TEST(what_is_no_input_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
