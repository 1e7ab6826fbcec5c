#include "harness.h"

static bool is_within(int64_t value, int64_t least, int64_t most) {
    return value >= least && value <= most;
}

static void check_test(TestCase test) {
    assert(is_within(test.n, 0, MAX_ORDER));
    assert(test.nb == AUTOMATIC || is_within(test.nb, 1, MAX_NB));
    assert(is_within(test_ranks(&test, 1), 1, MAX_RANKS));
    assert(test.split == AUTOMATIC || (test.split >= 0 && test.split <= 1));
    assert(is_within(test.precision, 0, PRECISION_COUNT - 1));
}

// tune fills in NB and the grid before it writes.
static void check_written_file_reads_back(const Request *request) {
    Request *tuned = new_array(2, sizeof *tuned), *again = tuned + 1;
    *tuned = *request;
    TestCase *first = &tuned->sweep.values[0];
    first->nb = first->p = first->q = 2;
    char *text;
    size_t size;
    FILE *stream = or_exit(open_memstream(&text, &size));
    hpl_dat_write(stream, tuned, "title");
    fclose(stream);
    Path path = write_scratch("tuned.dat", text, size);
    const bool read = request_read(2, (char *[]){"hetlin", path.text, NULL}, again, &(Error){0});
    assert(read);
    const TestCase wanted = sweep_test(&tuned->sweep, 0), found = sweep_test(&again->sweep, 0);
    assert(found.n == wanted.n && found.precision == wanted.precision);
    assert(found.panel == wanted.panel && strcmp(found.variant, wanted.variant) == 0);
    assert(again->outputs.report == tuned->outputs.report &&
           strcmp(again->outputs.report_path, tuned->outputs.report_path) == 0);
    assert(again->job.rules.count == tuned->job.rules.count &&
           again->job.rank.gpu_memory == tuned->job.rank.gpu_memory);
    free(text);
    free(tuned);
}

void exercise_request(const Request *request) {
    const RankSettings settings =
        rank_settings(&request->job, (const char *[]){"node1.site", "Some CPU", "Some GPU"});
    const int64_t length = sweep_length(&request->sweep);
    assert(is_within(length, 0, MAX_TESTS));
    if (length == 0)
        return;
    assert(length % sweep_variants(&request->sweep) == 0);
    check_test(test_on_rank(sweep_test(&request->sweep, 0), &settings));
    check_test(sweep_test(&request->sweep, length - 1));
    if (request->command == COMMAND_TUNE)
        check_written_file_reads_back(request);
}
