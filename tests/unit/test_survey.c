// A survey's schedule and verdicts, on invented nodes whose rates have seeded noise.
#include "bench/survey/survey.h"

#include <setjmp.h>
#include <stddef.h>

#include <cmocka.h>

enum { GPUS = 4, ALWAYS = 1 << 30 };
static const double GFLOPS = 1000, LINK_RATE = 25e9;

typedef struct {
    double rate, link, gpu; // as shares of the usual ones; the last is of its last GPU
    Range slow_passes;      // in which `rate` holds
    double noise;
    int threads;
    int64_t memory_bytes;
    const char *driver;
    double link_to_node_0;
    bool repeats_slow_passes; // in each window
} Planted;

typedef struct {
    int count;
    Planted *nodes;
    unsigned short seed[3];
    Survey survey;
    int link_rounds;
    RecordedSurvey judged;
    Arena arena;
} Cluster;

static Cluster *invent(int count, int seed) {
    Cluster *self = new_array(1, sizeof *self);
    *self =
        (Cluster){count, new_array(count, sizeof(Planted)), .seed = {1, 2, (unsigned short)seed}};
    RankAddress *addresses = new_array(count, sizeof *addresses);
    for (int i = 0; i < count; i++) {
        self->nodes[i] =
            (Planted){1, 1, 1, {0, ALWAYS}, 0.02, 64, INT64_C(512) << 30, "13.0", 1, false};
        addresses[i].first_rank = i;
        snprintf(addresses[i].host, HOST_BYTES, "node%d", i);
    }
    self->survey = (Survey){.test.n = 1000, .repeat.count = 5, .tolerance = 0.05};
    survey_open(&self->survey, addresses, count);
    free(addresses);
    return self;
}

static void forget(Cluster *self) {
    survey_close(&self->survey);
    arena_free(&self->arena);
    free(self->nodes);
    free(self);
}

static double noisy(Cluster *self, double value, double noise) {
    const double radius = sqrt(-2 * log(1 - erand48(self->seed)));
    return value * (1 + noise * radius * cos(2 * M_PI * erand48(self->seed)));
}

static void describe_pass(Cluster *self, const Planted *node, NodeReport *report) {
    const int64_t pass = (report->round.passes - 1) % (node->repeats_slow_passes ? WINDOW : ALWAYS);
    const bool is_slow = pass >= node->slow_passes.first && pass < node->slow_passes.end;
    report->has_answer = true;
    report->threads = node->threads;
    report->gflops = noisy(self, GFLOPS * (is_slow ? node->rate : 1), node->noise);
    report->part_count = GPUS;
    for (int i = 0; i < GPUS; i++) {
        snprintf(report->parts[i].name, sizeof report->parts[i].name, "GPU %d", i);
        report->parts[i].gflops = noisy(self, i == GPUS - 1 ? node->gpu : 1, 0.005);
    }
}

static void perform(Cluster *self, int index) {
    const Planted *node = &self->nodes[index];
    const NodeTask task = survey_task(&self->survey, index);
    struct {
        NodeReport report;
        RankProfile profile;
    } mail = {{.node = index, .round = task.round, .n = task.n, .link.partner = task.partner},
              {.has_gpu = true, .gpu.model = "Some GPU", .node_bytes = node->memory_bytes}};
    memcpy(mail.profile.host, node_host(&self->survey, index), HOST_BYTES);
    snprintf(mail.profile.gpu_software.driver, sizeof mail.profile.gpu_software.driver, "%s",
             node->driver);
    if (task.round.kind == TASK_SOLVE)
        describe_pass(self, node, &mail.report);
    if (task.partner != NO_NODE) {
        assert_int_equal(survey_task(&self->survey, task.partner).partner, index);
        const double share = node->link * (task.partner == 0 ? node->link_to_node_0 : 1);
        mail.report.link.rate = noisy(self, LINK_RATE * share, 0.05);
    }
    survey_add(&self->survey, &mail.report);
}

static void run(Cluster *self) {
    for (; self->survey.round.kind != TASK_END; survey_advance(&self->survey, 0)) {
        self->link_rounds += self->survey.round.kind == TASK_MEASURE_LINK;
        for (int i = 0; i < self->count; i++)
            perform(self, i);
    }
    self->judged = survey_judge(&self->survey, &self->arena, &(bool){false});
}

static NodeVerdict verdict_of(const Cluster *self, int node) {
    return verdict_named(self->judged.nodes.items[node].verdict);
}

static int count_at_fault(const Cluster *self) {
    int count = 0;
    for (int i = 0; i < self->count; i++)
        count += is_at_fault(verdict_of(self, i));
    return count;
}

// Runs the survey. There is a letter for each node, in the order of NodeVerdict.
static void assert_verdicts(Cluster *self, const char *expected) {
    String found = {""};
    run(self);
    for (int i = 0; i < self->count; i++)
        found.text[i] = "hwdsl?."[verdict_of(self, i)];
    assert_string_equal(found.text, expected);
}

static void assert_reason(const Cluster *self, int node, const char *part) {
    String all = {""};
    FOR_EACH(reason, self->judged.nodes.items[node].reasons)
        string_append(&all, "; ", "%s", *reason);
    if (!strstr(all.text, part))
        fail_msg("\"%s\" is not in \"%s\"", part, all.text);
}

static void a_node_7_percent_slow_among_64_is_named_and_no_other(void **state) {
    (void)state;
    enum { SURVEYS = 200 };
    int named = 0;
    for (int seed = 0; seed < SURVEYS; seed++) {
        Cluster *self = invent(64, seed);
        self->nodes[seed % 64].rate = 0.93;
        run(self);
        const bool is_named = verdict_of(self, seed % 64) == NODE_SLOW;
        assert_int_equal(count_at_fault(self), is_named);
        named += is_named;
        forget(self);
    }
    assert_in_range(named, SURVEYS * 98 / 100, SURVEYS);
}

static void ten_thousand_healthy_nodes_take_three_rounds_of_links_and_none_is_blamed(void **state) {
    (void)state;
    Cluster *self = invent(10000, 1);
    run(self);
    assert_int_equal(count_at_fault(self), 0);
    assert_int_equal(self->link_rounds, 3);
    assert_int_equal(self->judged.links.count, 15000);
    assert_true(fabs(self->judged.noise - 0.02) < 0.002);
    forget(self);
}

static void a_disturbance_that_ends_is_not_blamed(void **state) {
    (void)state;
    Cluster *self = invent(8, 1);
    for (int i = 0; i < self->count; i++)
        self->nodes[i].noise = 0.002;
    self->nodes[3].rate = 0.5;
    self->nodes[3].slow_passes.end = 5;
    assert_verdicts(self, "........");
    assert_int_equal(self->judged.passes, 11);
    forget(self);
}

static void a_node_that_slows_down_once_it_is_warm_is_named(void **state) {
    (void)state;
    for (int first_slow = 1; first_slow < 5; first_slow++) {
        Cluster *self = invent(8, first_slow);
        self->nodes[3].rate = 0.7;
        self->nodes[3].slow_passes.first = first_slow;
        assert_verdicts(self, "...s....");
        forget(self);
    }
}

static void slow_passes_that_the_median_hides_are_counted(void **state) {
    (void)state;
    const char *const verdicts[] = {"....", ".?..", ".s.."};
    for (int slow = 1; slow <= 3; slow++) {
        Cluster *self = invent(4, 1);
        self->survey.repeat.count = WINDOW;
        self->nodes[1].rate = 0.5;
        self->nodes[1].slow_passes = range_from(6, slow);
        assert_verdicts(self, verdicts[slow - 1]);
        forget(self);
    }
}

static void a_burn_in_names_a_node_that_is_slow_now_and_then(void **state) {
    (void)state;
    Cluster *self = invent(4, 1);
    self->survey.repeat.count = 10L * WINDOW;
    self->nodes[1].rate = 0.5;
    self->nodes[1].slow_passes.end = 3;
    self->nodes[1].repeats_slow_passes = true;
    assert_verdicts(self, ".s..");
    assert_reason(self, 1, "on average it ran at 8");
    forget(self);
}

static void a_survey_that_stops_before_the_links_clears_no_node(void **state) {
    (void)state;
    Cluster *self = invent(3, 1);
    for (; self->survey.round.passes < 3; survey_advance(&self->survey, 0))
        for (int i = 0; i < self->count; i++)
            perform(self, i);
    self->survey.is_asked_to_stop = true;
    assert_verdicts(self, "???");
    assert_reason(self, 0, "its link was not measured");
    forget(self);
}

static void one_erratic_node_is_not_judged_and_noise_hides_no_halving(void **state) {
    (void)state;
    Cluster *self = invent(8, 2);
    self->nodes[0] = self->nodes[1] =
        (Planted){1.1, 1, 1, {0, ALWAYS}, 0.15, 64, self->nodes[2].memory_bytes, "13.0", 1, false};
    self->nodes[1].rate = 0.5;
    assert_verdicts(self, "?s......");
    assert_reason(self, 0, "exceeds the tolerance");
    forget(self);
}

static void a_burn_in_names_a_node_that_was_slow_for_a_while(void **state) {
    (void)state;
    Cluster *self = invent(8, 1);
    self->survey.repeat.count = 100;
    self->nodes[2].rate = 0.85;
    self->nodes[2].slow_passes = (Range){30, 50};
    assert_verdicts(self, "..s.....");
    assert_reason(self, 2, "for a while it ran at 8");
    forget(self);
}

static void a_burn_in_names_nodes_that_all_slow_down(void **state) {
    (void)state;
    Cluster *self = invent(4, 1);
    self->survey.repeat.count = 40;
    for (int i = 0; i < self->count; i++) {
        self->nodes[i].rate = 0.85;
        self->nodes[i].slow_passes.first = 20;
    }
    assert_verdicts(self, "ssss");
    assert_reason(self, 0, "of its first passes' rate");
    forget(self);
}

static void a_slow_gpu_is_named_even_on_a_lone_node(void **state) {
    (void)state;
    const char *const verdicts[] = {"s", "s.", "s.."};
    for (int count = 1; count <= 3; count++) {
        Cluster *self = invent(count, 1);
        self->nodes[0].gpu = 0.9;
        assert_verdicts(self, verdicts[count - 1]);
        assert_reason(self, 0, "GPU 3 ran at ");
        assert_int_equal(self->judged.nodes.items[0].reasons.count, 1);
        forget(self);
    }
}

// Any set of up to a third of the nodes, so some healthy ones have only bad partners at first.
static void exactly_the_ends_at_fault_have_slow_links(void **state) {
    (void)state;
    for (int count = 3; count <= 12; count++)
        for (unsigned bad = 0; bad < 1U << count; bad++) {
            if (3 * __builtin_popcount(bad) > count)
                continue;
            Cluster *self = invent(count, (int)bad);
            String expected = {""};
            for (int i = 0; i < count; i++) {
                self->nodes[i].noise = 0;
                self->nodes[i].link = bad >> i & 1 ? 0.25 : 1;
                expected.text[i] = bad >> i & 1 ? 'l' : '.';
            }
            assert_verdicts(self, expected.text);
            assert_in_range(self->link_rounds, 3, LINK_ROUNDS);
            forget(self);
        }
}

static void one_slow_pair_blames_neither_end(void **state) {
    (void)state;
    Cluster *self = invent(4, 1);
    self->nodes[2].link_to_node_0 = 0.1;
    assert_verdicts(self, "....");
    assert_int_equal(self->judged.notes.count, 1);
    assert_non_null(strstr(self->judged.notes.items[0], "The slowest is between node0 and node2."));
    forget(self);
}

static void a_dead_pair_clears_neither_end(void **state) {
    (void)state;
    Cluster *self = invent(4, 1);
    self->nodes[2].link_to_node_0 = 0;
    assert_verdicts(self, "?.?.");
    assert_reason(self, 0, "no message came through between it and node2");
    forget(self);
}

static void a_slow_majority_gets_a_note(void **state) {
    (void)state;
    Cluster *self = invent(4, 1);
    self->nodes[2].rate = 1.5;
    assert_verdicts(self, "....");
    assert_non_null(strstr(self->judged.notes.items[0], "Most nodes may be slow"));
    forget(self);
}

static void links_that_have_all_slowed_down_fail_their_baseline(void **state) {
    (void)state;
    for (int count = 2; count <= 4; count += 2) {
        Cluster *self = invent(count, 1);
        self->survey.baseline = (Baseline){.exists = true, .n = 1000, .link_rate = 4 * LINK_RATE};
        assert_verdicts(self, count == 2 ? "ll" : "llll");
        forget(self);
    }
}

static void a_missing_memory_module_or_another_driver_differs(void **state) {
    (void)state;
    Cluster *self = invent(6, 1);
    self->nodes[0].memory_bytes -= INT64_C(16) << 30;
    self->nodes[1].memory_bytes -= INT64_C(40) << 20; // as firmware may reserve
    self->nodes[2].driver = "12.4";
    self->nodes[2].rate = 0.5;
    assert_verdicts(self, "d.d...");
    assert_reason(self, 0, "it has 496.0 GiB of memory, where 4 nodes have 512.0 GiB");
    assert_reason(self, 2, "it has driver 12.4, where 4 nodes have driver 13.0");
    forget(self);
}

static void of_two_kinds_that_are_as_common_the_slower_differs(void **state) {
    (void)state;
    for (int count = 2; count <= 4; count += 2) {
        Cluster *self = invent(count, 1);
        for (int i = 0; i < count; i += 2) {
            self->nodes[i].threads *= 2;
            self->nodes[i].rate = 2;
        }
        assert_verdicts(self, count == 2 ? "??" : ".d.d");
        forget(self);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_7_percent_slow_among_64_is_named_and_no_other),
        cmocka_unit_test(ten_thousand_healthy_nodes_take_three_rounds_of_links_and_none_is_blamed),
        cmocka_unit_test(a_disturbance_that_ends_is_not_blamed),
        cmocka_unit_test(a_node_that_slows_down_once_it_is_warm_is_named),
        cmocka_unit_test(slow_passes_that_the_median_hides_are_counted),
        cmocka_unit_test(a_burn_in_names_a_node_that_is_slow_now_and_then),
        cmocka_unit_test(a_survey_that_stops_before_the_links_clears_no_node),
        cmocka_unit_test(one_erratic_node_is_not_judged_and_noise_hides_no_halving),
        cmocka_unit_test(a_burn_in_names_a_node_that_was_slow_for_a_while),
        cmocka_unit_test(a_burn_in_names_nodes_that_all_slow_down),
        cmocka_unit_test(a_slow_gpu_is_named_even_on_a_lone_node),
        cmocka_unit_test(exactly_the_ends_at_fault_have_slow_links),
        cmocka_unit_test(one_slow_pair_blames_neither_end),
        cmocka_unit_test(a_dead_pair_clears_neither_end),
        cmocka_unit_test(a_slow_majority_gets_a_note),
        cmocka_unit_test(links_that_have_all_slowed_down_fail_their_baseline),
        cmocka_unit_test(a_missing_memory_module_or_another_driver_differs),
        cmocka_unit_test(of_two_kinds_that_are_as_common_the_slower_differs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
