// The account of a job of 10,000 invented ranks.
#include "test_report.h"

#include <setjmp.h>
#include <stddef.h>

#include <cmocka.h>

#include <string.h>

enum { RANKS = 10000, RANKS_PER_NODE = 4, SCREEN_LINES = 50, SECONDS = 100 };

typedef struct {
    JobProfile job;
    TestResult result;
    char *text;
    Arena arena;
} Invention;

static void set_rate(Invention *self, int rank, double rate) {
    const Place place = self->job.profiles[rank].has_gpu ? GPU : HOST;
    self->result.ranks[rank].tally.of[place][PHASE_MULTIPLY] =
        (Effort){.seconds = 0.9 * SECONDS, .flops = 0.9 * SECONDS * rate};
}

// 4000 ranks at 50 TF/s, 4000 at 20 and 2000 at 1, each within 3%.
static void invent_rank(Invention *self, int rank, unsigned *seed) {
    const char *const models[] = {"Big GPU", "Small GPU", ""};
    const double rates[] = {50e12, 20e12, 1e12}, total = 282e15;
    const int kind = rank / 4000;
    RankProfile *profile = &self->job.profiles[rank];
    *profile = (RankProfile){.cpu_model = "Some CPU", .has_gpu = *models[kind] != '\0'};
    snprintf(profile->host, sizeof profile->host, "node%d", rank / RANKS_PER_NODE);
    snprintf(profile->gpu.model, sizeof profile->gpu.model, "%s", models[kind]);
    if (profile->has_gpu)
        snprintf(profile->gpu.pci_address, sizeof profile->gpu.pci_address, "0000:%dA:00.0",
                 rank % RANKS_PER_NODE);
    self->result.ranks[rank] = (RankResult){.takes_part = true,
                                            .threads = 16,
                                            .share_wanted = rates[kind] / total,
                                            .matrix_share = rates[kind] / total};
    set_rate(self, rank, rates[kind] * (0.97 + 0.06 * rand_r(seed) / RAND_MAX));
}

static int invent(void **state) {
    Invention *self = *state = new_array(1, sizeof *self);
    self->job = (JobProfile){.ranks = RANKS, .profiles = new_array(RANKS, sizeof(RankProfile))};
    self->result = (TestResult){.status = TEST_PASSED,
                                .seconds = SECONDS,
                                .gflops = 141e6,
                                .weighted = true,
                                .rank_count = RANKS,
                                .ranks = new_array(RANKS, sizeof(RankResult))};
    unsigned seed = 1;
    for (int rank = 0; rank < RANKS; rank++)
        invent_rank(self, rank, &seed);
    return 0;
}

static RecordedTest describe(Invention *self) {
    return describe_test((RunSettings){.options_json = no_settings}, &self->job, &self->result,
                         &self->arena);
}

static int forget(void **state) {
    Invention *self = *state;
    arena_free(&self->arena);
    free(self->job.profiles);
    free(self->result.ranks);
    free(self->text);
    free(self);
    return 0;
}

// Returns the number of lines.
static int print_account(Invention *self) {
    size_t size;
    FILE *stream = open_memstream(&self->text, &size);
    print_machine(stream, &self->job);
    print_core_map(stream, &self->job, &self->result);
    print_devices(stream, &self->job, &self->result);
    const RecordedTest test = describe(self);
    print_ranks(stream, &test);
    fclose(stream);
    int lines = 0;
    for (const char *letter = self->text; *letter; letter++)
        lines += *letter == '\n';
    return lines;
}

static void assert_says(const Invention *self, const char *part) {
    if (!strstr(self->text, part))
        fail_msg("\"%s\" is not in:\n%s", part, self->text);
}

static void like_ranks_share_a_line(void **state) {
    Invention *self = *state;
    assert_in_range(print_account(self), 1, SCREEN_LINES);
    assert_says(self, "4000 ranks, from rank 4000 on node1000:");
    assert_says(self, "GPU (Big GPU), 4000 ranks: 70.9% of the update");
    assert_says(self, "4000 ranks on Some CPU, each with Small GPU and 16 threads: ");
    assert_says(self, "share wanted 0.0177%, got 0.0177%, waited 10.00 s");
    assert_says(self, "The score is 50.0% of the sum");
    assert_null(strstr(self->text, "Slow"));
}

static void a_slow_rank_is_named_with_its_host_and_gpu(void **state) {
    Invention *self = *state;
    set_rate(self, 3210, 25e12); // still faster than the other kinds
    assert_in_range(print_account(self), 1, SCREEN_LINES);
    assert_says(self, "Slow: rank 3210 on node802 with the GPU at 0000:2A:00.0, at 50%");
    assert_null(strstr(strstr(self->text, "Slow") + 1, "Slow"));
}

static void of_many_slow_ranks_the_slowest_are_named(void **state) {
    Invention *self = *state;
    for (int rank = 0; rank < 100; rank++)
        set_rate(self, rank, 35e12);
    set_rate(self, 7999, 2e12);
    assert_in_range(print_account(self), 1, SCREEN_LINES + 5);
    assert_says(self, "Slow: rank 7999 on node1999");
    assert_says(self, "Slow: 93 more ranks");
}

static void a_short_test_calls_no_rank_slow(void **state) {
    Invention *self = *state;
    set_rate(self, 3210, 25e12);
    self->result.seconds = 0.01;
    print_account(self);
    assert_null(strstr(self->text, "Slow"));
}

static void ranks_that_were_never_measured_have_no_rate(void **state) {
    Invention *self = *state;
    for (int rank = 9000; rank < RANKS; rank++)
        self->result.ranks[rank] = (RankResult){.sits_out = SITS_BEYOND_GRID, .threads = 16};
    assert_in_range(print_account(self), 1, SCREEN_LINES + 5);
    assert_says(self, "1000 ranks on Some CPU, each with 16 threads");
    assert_says(self, "Rank 9000 on node2250 sits out: the grid has no place for it");
    assert_says(self, "992 more ranks sit out");
    assert_null(strstr(self->text, "Slow"));
}

static void any_number_of_kinds_takes_two_screens(void **state) {
    Invention *self = *state;
    for (int rank = 0; rank < RANKS; rank++) {
        RankProfile *profile = &self->job.profiles[rank];
        snprintf(profile->cpu_model, sizeof profile->cpu_model, "CPU %d", rank);
    }
    assert_in_range(print_account(self), 1, 2 * SCREEN_LINES);
    assert_says(self, "and 9992 more ranks, which the record lists");
}

#define INVENTED_TEST(test) cmocka_unit_test_setup_teardown(test, invent, forget)

int main(void) {
    const struct CMUnitTest tests[] = {
        INVENTED_TEST(like_ranks_share_a_line),
        INVENTED_TEST(a_slow_rank_is_named_with_its_host_and_gpu),
        INVENTED_TEST(of_many_slow_ranks_the_slowest_are_named),
        INVENTED_TEST(a_short_test_calls_no_rank_slow),
        INVENTED_TEST(ranks_that_were_never_measured_have_no_rate),
        INVENTED_TEST(any_number_of_kinds_takes_two_screens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
