// The command line, and the sweep that it describes.
#include "test_input.h"

#include "bench/options/parser.h"

static void an_order_alone_reads_no_file(void **state) {
    (void)state;
    write_bytes("not an input", 12);
    Request request = accepted(WORDS("-n", "500"));
    assert_int_equal(request.command, COMMAND_RUN);
    assert_string_equal(request.input.path, "");
    assert_true(request.job.threshold == 16);
    assert_int_equal(request.job.rank.threads, AUTOMATIC);
    assert_int_equal(request.job.rank.gpu_memory, AUTOMATIC);
    assert_int_equal(request.run.repeat.count, 1);
    assert_int_equal(sweep_length(&request.sweep), 1);
    TestCase test = sweep_test(&request.sweep, 0);
    assert_int_equal(test.n, 500);
    assert_true(test.nb == AUTOMATIC && test.p == AUTOMATIC && test.q == AUTOMATIC);
    assert_true(test.split == AUTOMATIC && test.panel == AUTOMATIC && test.host_cores == AUTOMATIC);
    assert_string_equal(test.variant, "WR11C2R4");
}

static void commands_choose_their_file(void **state) {
    (void)state;
    write_input(usual_input(), "\n");
    assert_string_equal(accepted(WORDS("plan")).input.path, "./HPL.dat");
    assert_string_equal(accepted(WORDS("selftest", "--gpu", "off")).input.path, "");
    assert_int_equal(accepted(WORDS("model", "--", "HPL.dat")).command, COMMAND_MODEL);
    assert_refused(WORDS("model"), "model needs an input file or an order");
    assert_int_equal(accepted(WORDS("absent.dat", "--help")).command, COMMAND_HELP);
    assert_int_equal(accepted(WORDS("--version")).command, COMMAND_VERSION);

    Request request = accepted(WORDS("-n7", "plan", "HPL.dat", "--nb=auto"));
    assert_int_equal(request.command, COMMAND_PLAN);
    assert_list(request.sweep, AXIS_N, n, 7);
    assert_list(request.sweep, AXIS_NB, nb, AUTOMATIC);
    assert_list(request.sweep, AXIS_GRID, q, 4, 3);
}

static void options_reach_the_request(void **state) {
    (void)state;
    Request request = accepted(WORDS("-n", "1,2,3", "-n", "0,1e4", "--grid", "2x3,4X1", "--panel",
                                     "cpu,gpu,auto,64", "--host-cores", "0,auto", "--split",
                                     "0.25,auto", "--gpu", "require", "--json", "-"));
    assert_list(request.sweep, AXIS_N, n, 0, 10000);
    assert_list(request.sweep, AXIS_GRID, p, 2, 4);
    assert_list(request.sweep, AXIS_GRID, q, 3, 1);
    assert_list(request.sweep, AXIS_PANEL, panel, PANEL_ON_CPU, PANEL_ON_GPU, AUTOMATIC, 64);
    assert_list(request.sweep, AXIS_HOST_CORES, host_cores, 0, AUTOMATIC);
    assert_true(request.sweep.values[0].split == 0.25 &&
                request.sweep.values[1].split == AUTOMATIC);
    assert_int_equal(request.job.rank.gpu, GPU_REQUIRE);
    assert_string_equal(request.outputs.json_path, "-");
}

static void sizes_and_times_have_units(void **state) {
    (void)state;
    assert_int_equal(accepted(WORDS("-n1", "--gpu-memory", "512M")).job.rank.gpu_memory,
                     512LL << 20);
    assert_int_equal(accepted(WORDS("-n1", "--gpu-memory", "1.5GiB")).job.rank.gpu_memory,
                     3LL << 29);
    assert_int_equal(accepted(WORDS("-n1", "--gpu-memory", "4096")).job.rank.gpu_memory, 4096);
    assert_true(accepted(WORDS("-n1", "--repeat", "90s")).run.repeat.seconds == 90);
    assert_true(accepted(WORDS("-n1", "--repeat", "10m")).run.repeat.seconds == 600);
    assert_true(accepted(WORDS("-n1", "--repeat", "0.5h")).run.repeat.seconds == 1800);
    assert_true(accepted(WORDS("-n1", "--repeat", "01:08:09")).run.repeat.seconds == 4089);
    Request request = accepted(WORDS("-n1", "--repeat", "2h", "--repeat", "3"));
    assert_true(request.run.repeat.count == 3 && request.run.repeat.seconds == 0);
}

static void assumptions_are_collected_by_name(void **state) {
    (void)state;
    Request request =
        accepted(WORDS("model", "-n1", "--assume", "a=1", "--assume=b=2e9", "--assume", "a=0"));
    assert_int_equal(request.assumed.count, 2);
    assert_string_equal(request.assumed.of[1].name, "b");
    assert_true(request.assumed.of[0].values[0] == 0 && request.assumed.of[1].values[0] == 2e9);

    char settings[MAX_ASSUMPTIONS + 1][32];
    char *words[MAX_ASSUMPTIONS + 5] = {"hetlin", "model", "-n1"};
    for (int i = 0; i <= MAX_ASSUMPTIONS; i++) {
        assert_int_equal(accepted(words).assumed.count, i);
        snprintf(settings[i], sizeof settings[i], "--assume=name%d=1", i);
        words[3 + i] = settings[i];
    }
    assert_refused(words, "limit of 64 names");
}

static void mistakes_are_named(void **state) {
    (void)state;
    const struct {
        char **words;
        const char *message;
    } mistakes[] = {
        {WORDS("paln"), "'paln' is neither a command"},
        {WORDS("run", "a.dat", "b.dat"), "'b.dat' follows 'a.dat'"},
        {WORDS("selftest", "a.dat"), "selftest reads no file"},
        {WORDS("selftest", "-n", "5"), "selftest does not take -n"},
        {WORDS("--assume", "a=1"), "run does not take --assume"},
        {WORDS("--thread", "2"), "unknown option '--thread'"},
        {WORDS("-nb", "64"), "unknown option '-nb'"},
        {WORDS("-xyz"), "unknown option '-xyz'"},
        {WORDS("--quiet=1"), "--quiet takes no value"},
        {WORDS("-n"), "-n needs a value"},
        {WORDS("--json", "--quiet"), "--json needs a value"},
        {WORDS("--json", ""), "--json: '' is empty"},
        {WORDS("-n", "180%"), "-n: '180%' is not a share of memory"},
        {WORDS("-n", "100,"), "-n: '' is not an order"},
        {WORDS("-n", "10,000"), "'000' looks like part of a number"},
        {WORDS("-n", "-1"), "must be at least 0"},
        {WORDS("--nb", "0"), "--nb: '0' must be at least 1"},
        {WORDS("--grid", "4"), "is not a grid"},
        {WORDS("--grid", "0x4"), "is not a grid"},
        {WORDS("--grid", "4096x4096"), "is not a grid"},
        {WORDS("--variants", "some"), "is not all or first"},
        {WORDS("--threads", "0"), "must be at least 1"},
        {WORDS("--gpu", "on"), "is not auto, off or require"},
        {WORDS("--gpu-memory", "70"), "is not a size"},
        {WORDS("--gpu-memory", "1e30G"), "is not a size"},
        {WORDS("--split", "nan"), "from 0 to 1"},
        {WORDS("--split", "-1"), "from 0 to 1"},
        {WORDS("--split", "0,5"), "decimals take a point"},
        {WORDS("--time-limit", "1,5h"), "decimals take a point"},
        {WORDS("cost", "a.json", "--price", "1,25"), "decimals take a point"},
        {WORDS("--panel", "0"), "or a width"},
        {WORDS("--host-cores", "-1"), "must be at least 0"},
        {WORDS("--repeat", "0"), "must be at least 1"},
        {WORDS("--repeat", "10:00"), "is not a time"},
        {WORDS("--repeat", "00:60:00"), "is not a time"},
        {WORDS("model", "--assume", "a=-1"), "needs a finite number"},
        {WORDS("model", "--assume", "a=inf"), "needs a finite number"},
        {WORDS("model", "--assume", "a_name_of_thirty_two_characters_=1"), "more than 31"},
    };
    for (int i = 0; i < COUNT_OF(mistakes); i++)
        assert_refused(mistakes[i].words, mistakes[i].message);
}

static void the_sweep_nests_in_netlibs_order(void **state) {
    (void)state;
    Input input = usual_input();
    for (int count_line = 14; count_line <= 24; count_line += 2) {
        input.line[count_line] = "2";
        input.line[count_line + 1] = count_line == 16 || count_line == 18 ? "2 3" : "0 1";
    }
    write_input(input, "\n");
    Request request =
        accepted(WORDS("--nb", "8,9", "--split", "0,1", "--panel", "4,5", "--host-cores", "1,2"));
    assert_int_equal(sweep_length(&request.sweep), 1 << 12);

    // With two values in every list, each bit of the index selects from one list.
    const char *variants[] = {"WR00L3L2", "WR00L2L3", "WR00L2C2",
                              "WR00C2L2", "WR01L2L2", "WR10L2L2"};
    for (int bit = 0; bit < COUNT_OF(variants); bit++)
        assert_string_equal(sweep_test(&request.sweep, 1 << bit).variant, variants[bit]);
    assert_int_equal(sweep_test(&request.sweep, 1 << 6).host_cores, 2);
    assert_int_equal(sweep_test(&request.sweep, 1 << 7).panel, 5);
    assert_true(sweep_test(&request.sweep, 1 << 8).split == 1);
    assert_int_equal(sweep_test(&request.sweep, 1 << 9).nb, 9);
    assert_int_equal(sweep_test(&request.sweep, 1 << 10).n, 200);
    assert_int_equal(sweep_test(&request.sweep, 1 << 11).q, 3);

    request = accepted(WORDS("--variants", "first"));
    assert_int_equal(sweep_length(&request.sweep), 4);
    assert_string_equal(sweep_test(&request.sweep, 3).variant, "WR00L2L2");
}

static void help_lists_commands_and_options(void **state) {
    (void)state;
    char *help = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&help, &size);
    print_help(stream, COMMAND_HELP);
    fclose(stream);
    assert_contains(help, "model [FILE]");
    assert_contains(help, "--grid PxQ *");
    assert_contains(help, "--version");
    free(help);
}

static void check_row(const Option *option) {
    static Request request;
    assert_int_equal(option->type == COMPOUND, option->syntax != NULL);
    if (option->type > ACTION && option->type < PATH)
        assert_int_not_equal(option->field.c_type, C_OTHER);
    if (option->type == PATH)
        assert_int_equal(option->field.bytes, MAX_PATH);
    if (option->preset)
        assert_true(value_parse(option, option->preset, &request, 0, &(Error){0}));
    if (option->axis != NOT_SWEPT)
        assert_int_equal(option->field.owner, OF_TEST);
    // Only these reach a rank's settings.
    if (option->per_rank && option->axis == NOT_SWEPT)
        assert_in_range(option->field.offset, offsetof(Request, job.rank),
                        offsetof(Request, job.rank) + sizeof(RankSettings) - 1);
}

static void the_table_is_consistent(void **state) {
    (void)state;
    int rows_on_axis[AXIS_END] = {0};
    for (const Option *option = option_table; option->name; option++) {
        assert_ptr_equal(option_named(option->name), option);
        check_row(option);
        rows_on_axis[option->axis]++;
    }
    for (SweepAxis axis = FIRST_AXIS; axis < AXIS_END; axis++)
        assert_int_equal(rows_on_axis[axis], 1);
}

static char *first_settings(const Request *request) {
    const TestCase test = sweep_test(&request->sweep, 0);
    json_t *settings = json_object();
    for (const Option *option = option_table; option->name; option++)
        if (option->key)
            json_object_set_new(settings, option->key,
                                value_json(option, value_for_test(option, request, &test)));
    char *text = json_dumps(settings, 0);
    json_decref(settings);
    return text;
}

static void every_setting_of_tune_is_written_and_read_back(void **state) {
    (void)state;
    const Request given = accepted(
        WORDS("tune", "-n9", "--nb=4", "--grid=2x3", "--precision=BF16", "--threads=3",
              "--blas=it's.so", "--gpu=require", "--gpu-memory=2G", "--split=0.125", "--panel=cpu",
              "--host-cores=0", "--on=gpu=A 1* --split 1", "--expect-gpus=0", "--balance=2:0.5",
              "--reproducible", "--guard=7", "--rpeak=12.5"));
    FILE *stream = fopen("HPL.dat", "w");
    hpl_dat_write(stream, &given, "title");
    fclose(stream);
    const Request again = accepted(NO_WORDS);
    char *wanted = first_settings(&given), *found = first_settings(&again);
    assert_contains(wanted, "\"split\": 0.125, \"panel\": \"cpu\", \"host_cores\": 0,");
    assert_string_equal(found, wanted);
    free(wanted);
    free(found);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        INPUT_TEST(an_order_alone_reads_no_file),
        INPUT_TEST(commands_choose_their_file),
        INPUT_TEST(options_reach_the_request),
        INPUT_TEST(sizes_and_times_have_units),
        INPUT_TEST(assumptions_are_collected_by_name),
        INPUT_TEST(mistakes_are_named),
        INPUT_TEST(the_sweep_nests_in_netlibs_order),
        INPUT_TEST(help_lists_commands_and_options),
        INPUT_TEST(the_table_is_consistent),
        INPUT_TEST(every_setting_of_tune_is_written_and_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
