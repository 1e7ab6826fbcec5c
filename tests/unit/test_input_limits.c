// Each limit of docs/reference/limits.md: what reaches it is read, and what passes it is refused.
#include "test_input.h"

#include "bench/checkpoint/files.h"
#include "record/record.h"
#include "report/cost/history.h"

#include <sys/stat.h>
#include <sys/wait.h>

typedef bool Reader(char *path, Error *why);

static bool read_input(char *path, Error *why) {
    Request request;
    return read_words(WORDS(path), &request, why);
}

static bool read_record(char *path, Error *why) {
    Record record;
    const bool read = record_read(path, &record, why);
    record_free(&record);
    return read;
}

static bool read_history(char *path, Error *why) {
    History history;
    const bool read = history_read(path, &history, why);
    history_free(&history);
    return read;
}

static bool read_checkpoint(char *path, Error *why) {
    Folder folder = {path, -1, -1, 0, 0};
    Manifest manifest;
    assert_true(folder_open(&folder, false, why));
    const bool read = manifest_read(&folder, &manifest, why);
    manifest_destroy(&manifest);
    folder_close(&folder);
    return read;
}

static void assert_unread(Reader *read, char *path, const char *message_part) {
    Error why = {0};
    assert_false(read(path, &why));
    assert_contains(why.text, message_part);
}

static const struct {
    Reader *read;
    int64_t mib;
    const char *limit;
} TEXT_READERS[] = {{read_input, 1, "up to 1 MiB"},
                    {read_history, 32, "up to 32 MiB"},
                    {read_record, 2048, "up to 2048 MiB"}};

// The caller frees it.
static char *repeated(const char *head, const char *part, int count, const char *tail) {
    char *text;
    size_t bytes;
    FILE *stream = open_memstream(&text, &bytes);
    fputs(head, stream);
    for (int i = 0; i < count; i++)
        fputs(part, stream);
    fputs(tail, stream);
    fclose(stream);
    return text;
}

static void write_repeated(const char *head, const char *part, int count, const char *tail) {
    char *text = repeated(head, part, count, tail);
    write_bytes(text, strlen(text));
    free(text);
}

static void a_file_is_refused_by_its_size(void **state) {
    (void)state;
    write_bytes("", 0);
    for (int i = 0; i < COUNT_OF(TEXT_READERS); i++) {
        assert_int_equal(truncate("HPL.dat", TEXT_READERS[i].mib << 20), 0);
        assert_unread(TEXT_READERS[i].read, "HPL.dat", "HPL.dat:1: a zero byte");
        assert_int_equal(truncate("HPL.dat", (TEXT_READERS[i].mib << 20) + 1), 0);
        assert_unread(TEXT_READERS[i].read, "HPL.dat", TEXT_READERS[i].limit);
    }
}

static void a_device_or_a_folder_is_refused(void **state) {
    (void)state;
    for (int i = 0; i < COUNT_OF(TEXT_READERS); i++) {
        assert_unread(TEXT_READERS[i].read, "/dev/zero", "/dev/zero:1: a zero byte");
        assert_unread(TEXT_READERS[i].read, ".", "it is a folder");
    }
}

static void assert_endless_text_unread(Reader *read, const char *message_part) {
    assert_int_equal(mkfifo("pipe", 0600), 0);
    const pid_t writer = fork();
    if (writer == 0) {
        FILE *stream = fopen("pipe", "w");
        while (fputs("a line of text that comes again and again, for as long as it is read\n",
                     stream) != EOF)
            continue;
        _exit(0);
    }
    assert_unread(read, "pipe", message_part);
    assert_int_equal(waitpid(writer, NULL, 0), writer);
    remove("pipe");
}

static void an_endless_pipe_is_cut_off(void **state) {
    (void)state;
    assert_endless_text_unread(read_input, "up to 1 MiB");
    assert_endless_text_unread(read_history, "up to 32 MiB");
    assert_endless_text_unread(read_record, "is not a hetlin record");
}

static void json_nests_2048_deep(void **state) {
    (void)state;
    Reader *const readers[] = {read_record, read_history};
    for (int i = 0; i < COUNT_OF(readers); i++) {
        write_repeated("{\"a\":", "[", 2046, "");
        assert_unread(readers[i], "HPL.dat", "it ends too early");
        write_repeated("{\"a\":", "[", 2048, "");
        assert_unread(readers[i], "HPL.dat", "nested more than 2048 deep");
    }
}

static void a_history_has_100000_prices(void **state) {
    (void)state;
    write_repeated("", "2026-02-03,1\n", MAX_PRICES, "");
    assert_true(read_history("HPL.dat", &(Error){0}));
    write_repeated("", "2026-02-03,1\n", MAX_PRICES + 1, "");
    assert_unread(read_history, "HPL.dat", ":100001: a history may have up to 100000 prices");
    write_repeated("[", "{},", MAX_PRICES + 2, "");
    assert_unread(read_history, "HPL.dat", "up to 100000 prices");
}

static void a_record_s_lists_have_any_length(void **state) {
    (void)state;
    enum { MANY = 20000 };
    char *head = repeated("{\"format\": 1, \"software\": {\"hetlin\": \"0\"}, \"threshold\": 16, "
                          "\"simulated\": false, \"machine\": {\"ranks\": [",
                          "{\"host\": \"a\"},", MANY, "{\"host\": \"a\"}]}, \"tests\": [");
#define TEST                                                                                       \
    "{\"n\": 1, \"nb\": 1, \"p\": 1, \"q\": 1, \"variant\": \"\", \"precision\": \"\", "           \
    "\"settings\": {}}"
    write_repeated(head, TEST ",", MANY, TEST "]}");
    free(head);
    Record record;
    assert_true(record_read("HPL.dat", &record, &(Error){0}));
    assert_int_equal(record.tests.count, MANY + 1);
    record_free(&record);
}

static void a_manifest_is_a_regular_file_of_64_gib(void **state) {
    (void)state;
    assert_true(read_checkpoint(".", &(Error){0}));
    assert_int_equal(mkfifo(MANIFEST_NAME, 0600), 0);
    assert_unread(read_checkpoint, ".", "it is not a regular file");
    remove(MANIFEST_NAME);
    assert_int_equal(symlink("HPL.dat", MANIFEST_NAME), 0);
    write_bytes("", 0);
    assert_int_equal(truncate("HPL.dat", 64LL << 30), 0);
    assert_unread(read_checkpoint, ".", "it does not match its hash");
    assert_int_equal(truncate("HPL.dat", (64LL << 30) + 1), 0);
    assert_unread(read_checkpoint, ".", "up to 64 GiB");
    remove(MANIFEST_NAME);
}

static void numbers_have_their_largest_values(void **state) {
    (void)state;
    const struct {
        char *command, *option, *largest, *beyond;
    } limits[] = {
        {"run", "-n", "100000000", "100000001"},   {"run", "--nb", "1000000", "1000001"},
        {"run", "--panel", "1000000", "1000001"},  {"run", "--grid", "2048x2048", "2048x2049"},
        {"run", "--threads", "4096", "4097"},      {"run", "--host-cores", "4096", "4097"},
        {"run", "--gpu-memory", "1024T", "1025T"}, {"run", "--repeat", "1e9", "1000000001"},
        {"run", "--repeat", "8760h", "8761h"},     {"faults", "--trials", "1e7", "10000001"},
    };
    for (int i = 0; i < COUNT_OF(limits); i++) {
        accepted(WORDS(limits[i].command, "-n1", limits[i].option, limits[i].largest));
        assert_refused(WORDS(limits[i].command, "-n1", limits[i].option, limits[i].beyond),
                       limits[i].beyond);
    }
}

static void values_have_their_greatest_lengths(void **state) {
    (void)state;
    const struct {
        const char *head, *part;
        int most;
        const char *tail, *message;
    } limits[] = {
        {"--nb=1", ",1", MAX_LIST - 1, "", "at most 256 values"},
        {"--balance=1", ":1", MAX_LIST - 1, "", "more than 256 weights"},
        {"--json=", "a", MAX_PATH - 1, "", "longer than a path can be"},
        {"--on=host=", "a", 127, " --threads 1", "127 characters of pattern"},
        {"--on=host=a --blas ", "a", 1023 - (int)strlen("--blas "), "", "1023 of options"},
    };
    for (int i = 0; i < COUNT_OF(limits); i++) {
        char *longest = repeated(limits[i].head, limits[i].part, limits[i].most, limits[i].tail);
        char *beyond = repeated(limits[i].head, limits[i].part, limits[i].most + 1, limits[i].tail);
        accepted(WORDS("-n1", longest));
        assert_refused(WORDS("-n1", beyond), limits[i].message);
        free(longest);
        free(beyond);
    }
}

static void words_are_repeated_so_often(void **state) {
    (void)state;
    const struct {
        char *first, *word;
        int most;
        const char *message;
    } limits[] = {
        {"-n1", "--on=host=a --threads 1", 32, "limit of 32"},
        {"-n1", "--inject=step=0,rank=0,site=u,bit=0", 16, "limit of 16 faults"},
        {"report", "run.json", 256, "1 to 256 records"},
    };
    for (int i = 0; i < COUNT_OF(limits); i++) {
        char *words[MAX_LIST + 4] = {"hetlin", limits[i].first};
        for (int count = 0; count < limits[i].most; count++)
            words[2 + count] = limits[i].word;
        accepted(words);
        words[2 + limits[i].most] = limits[i].word;
        assert_refused(words, limits[i].message);
    }
    assert_refused(WORDS("-n1", "--on", "host=a --on 'cpu=b --threads 1'"),
                   "--on must be the same");
}

static void a_sweep_has_a_million_tests(void **state) {
    (void)state;
    char *longer = repeated("1", ",1", 100, ""), *hundred = longer + 2;
    const Request request = accepted(WORDS("-n", hundred, "--nb", hundred, "--panel", hundred));
    assert_int_equal(sweep_length(&request.sweep), 1000000);
    assert_refused(WORDS("-n", longer, "--nb", hundred, "--panel", hundred),
                   "more than 1000000 tests");
    free(longer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        INPUT_TEST(a_file_is_refused_by_its_size),
        INPUT_TEST(a_device_or_a_folder_is_refused),
        INPUT_TEST(an_endless_pipe_is_cut_off),
        INPUT_TEST(json_nests_2048_deep),
        INPUT_TEST(a_history_has_100000_prices),
        INPUT_TEST(a_record_s_lists_have_any_length),
        INPUT_TEST(a_manifest_is_a_regular_file_of_64_gib),
        INPUT_TEST(numbers_have_their_largest_values),
        INPUT_TEST(values_have_their_greatest_lengths),
        INPUT_TEST(words_are_repeated_so_often),
        INPUT_TEST(a_sweep_has_a_million_tests),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
