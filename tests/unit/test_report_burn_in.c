// A burn-in's verdicts on invented nodes, of two ranks each.
#include "record/burn_in.h"

#include <setjmp.h>
#include <stddef.h>

#include <cmocka.h>

enum { NODES = 8, RANKS = 2 * NODES, THREADS = 16 };
static const double RATE = 1e12;

typedef struct {
    RunSettings settings;
    RankProfile profiles[RANKS];
    RankResult parts[RANKS];
    JobProfile job;
    TestResult result;
    BurnIn *burn_in;
    int64_t tests;
    RecordedBurnIn verdict;
    Arena arena;
} Invention;

static void set_rate(Invention *self, int rank, double share) {
    self->parts[rank].tally.of[HOST][PHASE_MULTIPLY] =
        (Effort){.seconds = 1, .flops = share * RATE};
}

static void leave_out(Invention *self, int rank, SitsOut why, double share) {
    self->parts[rank] = (RankResult){.sits_out = why,
                                     .threads = THREADS,
                                     .planned_rate = share * RATE,
                                     .share_wanted = share / RANKS};
}

static int invent(void **state) {
    Invention *self = *state = new_array(1, sizeof *self);
    self->settings = (RunSettings){.sweep_length = 1};
    self->job = (JobProfile){.ranks = RANKS, .profiles = self->profiles};
    self->result = (TestResult){.test = {.n = 1000, .nb = 10},
                                .status = TEST_PASSED,
                                .seconds = 1,
                                .rank_count = RANKS,
                                .ranks = self->parts};
    for (int rank = 0; rank < RANKS; rank++) {
        self->profiles[rank] = (RankProfile){
            .cpu_model = "Some CPU", .has_gpu = true, .gpu.model = "Some GPU", .gpu_sharers = 1};
        snprintf(self->profiles[rank].host, sizeof self->profiles[rank].host, "node%d", rank / 2);
        leave_out(self, rank, SITS_IN, 1);
        self->parts[rank].matrix_share = 1.0 / RANKS;
        set_rate(self, rank, 1);
    }
    return 0;
}

static int forget(void **state) {
    Invention *self = *state;
    burn_in_close(self->burn_in);
    arena_free(&self->arena);
    free(self);
    return 0;
}

// Adds some tests, and takes the verdict so far.
static void run(Invention *self, int tests) {
    if (!self->burn_in)
        self->burn_in = burn_in_open(self->settings, &self->job);
    for (int i = 0; i < tests; i++)
        burn_in_add(self->burn_in, self->tests++, &self->result);
    self->verdict = burn_in_verdict(self->burn_in, &self->arena);
}

static const BurnInNode *node(const Invention *self, int index) {
    return &self->verdict.nodes.items[index];
}

// A letter for each node: '.' sound, 's' slow, '?' not judged.
static void assert_verdicts(const Invention *self, const char *expected) {
    char found[NODES + 1] = "";
    for (int i = 0; i < NODES; i++)
        found[i] = same_string(node(self, i)->verdict, "sound")        ? '.'
                   : same_string(node(self, i)->verdict, "slow")       ? 's'
                   : same_string(node(self, i)->verdict, "not judged") ? '?'
                                                                       : '!';
    assert_string_equal(found, expected);
}

static void assert_reason(const Invention *self, int index, const char *part) {
    const Texts reasons = node(self, index)->reasons;
    const char *reason = reasons.count > 0 ? reasons.items[0] : NULL;
    if (!reason || !strstr(reason, part))
        fail_msg("\"%s\" is not in: %s", part, reason ? reason : "");
}

static void remove_gpu(Invention *self, int rank) {
    self->profiles[rank].has_gpu = false;
    self->profiles[rank].gpu_sharers = 0;
    *self->profiles[rank].gpu.model = '\0';
}

static void the_verdict_holds_after_any_number_of_tests(void **state) {
    Invention *self = *state;
    run(self, 0);
    assert_verdicts(self, "????????");
    set_rate(self, 2, 0.5);
    for (int i = 0; i < 8; i++) {
        run(self, 1);
        assert_verdicts(self, ".s......");
    }
}

static void nodes_that_sit_out_as_too_slow_are_slow_even_if_most_do(void **state) {
    Invention *self = *state;
    for (int rank = 6; rank < RANKS; rank++)
        leave_out(self, rank, SITS_TOO_SLOW, 0.02);
    self->result.seconds = 0.1;
    run(self, 2);
    assert_verdicts(self, "...sssss");
    assert_float_equal(node(self, 7)->against_peers, 0.02, 1e-6);
}

static void a_slow_node_that_holds_a_block_but_never_multiplies_is_slow(void **state) {
    Invention *self = *state;
    leave_out(self, 0, SITS_IN, 0.02);
    self->parts[0].matrix_share = 0.01;
    run(self, 2);
    assert_verdicts(self, "s.......");
}

static void a_node_that_drops_out_late_is_slow(void **state) {
    Invention *self = *state;
    run(self, 100);
    leave_out(self, 5, SITS_TOO_SLOW, 0.02);
    run(self, 1);
    assert_verdicts(self, "........");
    run(self, 1);
    assert_verdicts(self, "..s.....");
}

static void ranks_beyond_the_grid_leave_their_nodes_unjudged(void **state) {
    Invention *self = *state;
    for (int rank = RANKS - 3; rank < RANKS; rank++)
        leave_out(self, rank, SITS_BEYOND_GRID, 0);
    run(self, 2);
    assert_verdicts(self, "......??");
    assert_reason(self, 6, "1 of its 2 ranks did no work");
    assert_reason(self, 7, "it did no work");
}

static void a_small_given_weight_shows_no_slowness(void **state) {
    Invention *self = *state;
    self->settings.fixes_balance = true;
    leave_out(self, 0, SITS_TOO_SLOW, 0.02);
    run(self, 2);
    assert_verdicts(self, "?.......");
}

static void a_node_on_half_its_threads_differs_though_its_ranks_agree(void **state) {
    Invention *self = *state;
    self->parts[2].threads = self->parts[3].threads = THREADS / 2;
    run(self, 2);
    assert_verdicts(self, ".?......");
    assert_reason(self, 1, "it has 16 threads, where 7 nodes have 32 threads");
}

static void two_nodes_without_a_gpu_do_not_vouch_for_each_other(void **state) {
    Invention *self = *state;
    remove_gpu(self, 1);
    remove_gpu(self, 7);
    run(self, 2);
    assert_verdicts(self, "?..?....");
    assert_reason(self, 3, "1 GPU (Some GPU), where 6 nodes have 2 GPUs");
}

static void a_mixed_cluster_is_judged_kind_by_kind(void **state) {
    Invention *self = *state;
    for (int rank = 0; rank < 6; rank++) {
        remove_gpu(self, rank);
        set_rate(self, rank, rank == 0 ? 0.01 : 0.02);
    }
    run(self, 2);
    assert_verdicts(self, "s.......");
}

static void a_wrong_answer_without_a_suspect_clears_no_node(void **state) {
    Invention *self = *state;
    run(self, 2);
    self->result.status = TEST_FAILED;
    run(self, 1);
    assert_verdicts(self, "????????");
    assert_reason(self, 0, "names no node");
}

static void an_earlier_job_s_tests_clear_no_node_of_this_one(void **state) {
    Invention *self = *state;
    run(self, 0);
    for (int i = 0; i < 2; i++)
        burn_in_add_earlier(self->burn_in, self->tests++, &(RecordedTest){.status = "passed"});
    run(self, 0);
    assert_int_equal(self->verdict.tests, 2);
    assert_verdicts(self, "????????");
}

static void the_end_of_a_resumed_test_is_not_held_against_whole_ones(void **state) {
    Invention *self = *state;
    self->result.saves.parts = 2;
    run(self, 1);
    self->result.saves.parts = 1;
    for (int rank = 0; rank < RANKS; rank++)
        set_rate(self, rank, 0.5);
    run(self, 2);
    assert_verdicts(self, "........");
}

#define INVENTED_TEST(test) cmocka_unit_test_setup_teardown(test, invent, forget)

int main(void) {
    const struct CMUnitTest tests[] = {
        INVENTED_TEST(the_verdict_holds_after_any_number_of_tests),
        INVENTED_TEST(nodes_that_sit_out_as_too_slow_are_slow_even_if_most_do),
        INVENTED_TEST(a_slow_node_that_holds_a_block_but_never_multiplies_is_slow),
        INVENTED_TEST(a_node_that_drops_out_late_is_slow),
        INVENTED_TEST(ranks_beyond_the_grid_leave_their_nodes_unjudged),
        INVENTED_TEST(a_small_given_weight_shows_no_slowness),
        INVENTED_TEST(a_node_on_half_its_threads_differs_though_its_ranks_agree),
        INVENTED_TEST(two_nodes_without_a_gpu_do_not_vouch_for_each_other),
        INVENTED_TEST(a_mixed_cluster_is_judged_kind_by_kind),
        INVENTED_TEST(a_wrong_answer_without_a_suspect_clears_no_node),
        INVENTED_TEST(an_earlier_job_s_tests_clear_no_node_of_this_one),
        INVENTED_TEST(the_end_of_a_resumed_test_is_not_held_against_whole_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
