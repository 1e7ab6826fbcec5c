// The condition, the causes and the parts of invented nodes.
#include "record/condition.h"
#include "record/parts.h"

#include <setjmp.h>

#include <cmocka.h>

enum { RANKS = 4, NODES = 5 };

static const CpuCondition SOUND_CPU = {
    "powersave",  "intel_pstate",   .limit_mhz = 3800,  .max_mhz = 3800,
    .samples = 8, .mean_mhz = 2600, .most_celsius = 70, .knows_throttling = true};
static const GpuCondition SOUND_GPU = {.throttle_reasons = THROTTLE_POWER_CAP,
                                       .mean_mhz = 1700,
                                       .samples = 2,
                                       .least_mhz = 1650,
                                       .memory_mhz = 2619,
                                       .most_celsius = 65,
                                       .limit_watts = 700,
                                       .default_watts = 700,
                                       .link = {5, 16},
                                       .max_link = {5, 16},
                                       .knows_reasons = true,
                                       .knows_errors = true};

typedef struct {
    // One node's test. Ranks 0 and 2 share a GPU, rank 1 has another, and rank 3 has none.
    RankProfile profiles[RANKS];
    RankResult ranks[RANKS];
    JobProfile job;
    TestResult result;
    // A sound fleet with two GPUs in each node. The first node's are `cpu` and `gpu`.
    NodeCondition nodes[NODES];
    CpuCondition *cpu;
    GpuCondition *gpu;
    Arena arena;
} Invention;

static void make_sound(Invention *self) {
    for (int i = 0; i < NODES; i++)
        self->nodes[i] = (NodeCondition){SOUND_CPU, 2, {{"0:17", SOUND_GPU}, {"0:65", SOUND_GPU}}};
}

static int invent(void **state) {
    Invention *self = *state = new_array(1, sizeof *self);
    self->job = (JobProfile){.ranks = RANKS, .profiles = self->profiles};
    self->result = (TestResult){.factor_seconds = 10, .rank_count = RANKS, .ranks = self->ranks};
    for (int rank = 0; rank < 3; rank++)
        self->profiles[rank] = rank == 1
                                   ? (RankProfile){.has_gpu = true, .gpu.pci_address = "0:17"}
                                   : (RankProfile){.has_gpu = true, .gpu.pci_address = "0:65"};
    make_sound(self);
    self->cpu = &self->nodes[0].cpu;
    self->gpu = &self->nodes[0].gpus[1].is;
    return 0;
}

static int forget(void **state) {
    arena_free(&((Invention *)*state)->arena);
    free(*state);
    return 0;
}

// Those of the first node, among the first `count`. The fleet is then sound again.
static void assert_causes(Invention *self, int count, const char *wanted) {
    const NodeCondition *nodes[NODES];
    for (int i = 0; i < NODES; i++)
        nodes[i] = &self->nodes[i];
    const TypicalCondition typical = typical_condition(nodes, count);
    const Texts causes = explain_condition(&self->nodes[0], &typical, &self->arena);
    String all = {""};
    FOR_EACH(cause, causes)
        string_append(&all, "; ", "%s", *cause);
    assert_true(causes.exists);
    assert_string_equal(all.text, wanted);
    make_sound(self);
}

static void sound_and_silent_nodes_have_no_causes(void **state) {
    Invention *self = *state;
    for (int count = 0; count <= NODES; count++)
        assert_causes(self, count, "");
    self->nodes[0] = (NodeCondition){0};
    assert_causes(self, NODES, "");
    memset(&self->nodes[1], 0, (NODES - 1) * sizeof *self->nodes);
    self->cpu->most_celsius = 90;
    assert_causes(self, NODES, "");

    self->cpu->mean_mhz *= 0.96;
    self->gpu->mean_mhz *= 0.96;
    self->gpu->most_celsius += 14;
    self->gpu->throttle_reasons |= 0x8; // a hardware slowdown, as at a change of clock
    self->gpu->corrected = 9;
    assert_causes(self, NODES, "");

    // One slot is narrower and warmer by design, and no device reaches its lowered limit.
    for (NodeCondition *node = self->nodes; node < self->nodes + NODES; node++) {
        GpuCondition *gpu = &node->gpus[1].is;
        gpu->link.width = gpu->max_link.width = 8;
        gpu->most_celsius = 82;
        gpu->limit_watts = 500;
        gpu->throttle_reasons = 0;
        node->cpu.limit_mhz = 3200;
    }
    assert_causes(self, NODES, "");
}

static void each_cause_in_a_cpu_is_named(void **state) {
    Invention *self = *state;
    strcpy(self->nodes[1].cpu.governor, "performance");
    assert_causes(self, 2, "its CPU governor is powersave, where most have performance");
    strcpy(self->cpu->governor, "performance");
    assert_causes(self, NODES, "");
    strcpy(self->cpu->governor, "userspace");
    assert_causes(self, NODES, "its CPU governor is userspace, where most have powersave");
    strcpy(self->cpu->driver, "acpi-cpufreq");
    assert_causes(self, 1,
                  "its CPU governor is powersave, which with acpi-cpufreq keeps the lowest clock");
    self->cpu->limit_mhz = self->cpu->mean_mhz = 2000;
    assert_causes(self, 1, "its CPU's clock is capped at 2000 MHz, of 3800 MHz");
    self->cpu->limit_mhz = self->cpu->max_mhz = self->cpu->mean_mhz = 2100; // no turbo
    assert_causes(self, 2,
                  "its CPU's clock is capped at 2100 MHz, where most have 3800 MHz; "
                  "its cores ran at 2100 MHz, where most ran at 2600 MHz");
    self->cpu->throttle_events = 40;
    self->cpu->most_celsius = 100;
    assert_causes(
        self, 2,
        "its CPU was throttled for heat 40 times; its CPU reached 100 C, where most reached 70 C");
}

static void each_cause_in_a_gpu_is_named(void **state) {
    Invention *self = *state;
    self->gpu->link = (PcieLink){4, 8};
    assert_causes(self, NODES, "GPU 0:65 is on PCIe 4.0 x8, of 5.0 x16");
    self->gpu->link = self->gpu->max_link = (PcieLink){4, 16};
    assert_causes(self, NODES, "GPU 0:65 is on PCIe 4.0 x16, where most have 5.0 x16");
    self->gpu->limit_watts = 400;
    self->gpu->mean_mhz = 1200;
    assert_causes(self, 1,
                  "GPU 0:65 has a power limit of 400 W, of 700 W; GPU 0:65 ran at 1200 MHz "
                  "(power cap), where most ran at 1700 MHz");
    self->gpu->throttle_reasons |= THROTTLE_THERMAL | THROTTLE_POWER_BRAKE;
    self->gpu->most_celsius = 88;
    assert_causes(self, NODES,
                  "GPU 0:65 was throttled by thermal slowdown and power brake; GPU 0:65 "
                  "reached 88 C, where most reached 65 C");
    self->gpu->memory_mhz = 1593;
    assert_causes(self, NODES,
                  "the memory of GPU 0:65 ran at 1593 MHz, where most ran at 2619 MHz");
    self->gpu->corrected = 10;
    self->gpu->uncorrected = 1;
    self->gpu->uncorrected_before = 2;
    assert_causes(self, NODES,
                  "GPU 0:65 had 1 uncorrected ECC error; GPU 0:65 had 10 corrected ECC errors; "
                  "GPU 0:65 had 2 uncorrected ECC errors before the survey");
}

static void what_most_nodes_share_comes_last(void **state) {
    Invention *self = *state;
    for (int i = 0; i < 3; i++) {
        self->nodes[i].gpus[0].is.throttle_reasons |= THROTTLE_THERMAL;
        self->nodes[i].gpus[0].is.limit_watts = 500;
        self->nodes[i].cpu.throttle_events = 5 - i;
    }
    self->cpu->mean_mhz = 2000;
    assert_causes(self, NODES,
                  "its cores ran at 2000 MHz, where most ran at 2600 MHz; "
                  "GPU 0:17 was throttled by thermal slowdown, as on most nodes; "
                  "GPU 0:17 has a power limit of 500 W, of 700 W, as on most nodes; "
                  "its CPU was throttled for heat 5 times, as on most nodes");
}

static void ranks_make_up_a_node(void **state) {
    Invention *self = *state;
    const NodeCondition nothing = node_condition(&self->job, &self->result);
    for (size_t i = 0; i < sizeof nothing.cpu; i++)
        assert_int_equal(((const char *)&nothing.cpu)[i], 0);
    assert_int_equal(nothing.gpu_count, 0);
    assert_false(describe_condition(&nothing, &self->arena).exists);

    for (int rank = 0; rank < RANKS; rank++) {
        RankResult *part = &self->ranks[rank];
        part->seconds = 10;
        part->tally.of[HOST][PHASE_MULTIPLY].seconds = rank < 2 ? 1 : 9;
        part->energy.cpu = SOUND_CPU;
        part->energy.cpu.mean_mhz = 800 * (rank + 1);
        part->energy.cpu.throttle_events = 6;
        part->energy.gpu = SOUND_GPU;
        part->energy.gpu.uncorrected = rank + 1;
    }
    self->ranks[0].energy.gpu = (GpuCondition){0};
    const NodeCondition node = node_condition(&self->job, &self->result);
    assert_int_equal(node.cpu.mean_mhz, 2800);
    assert_int_equal(node.cpu.throttle_events, 6);
    assert_int_equal(node.gpu_count, 2);
    assert_string_equal(node.gpus[0].pci_address, "0:17");
    assert_int_equal(node.gpus[0].is.uncorrected, 2);
    assert_int_equal(uncorrected_errors(&node), 2 + 3);
}

static void later_passes_lose_nothing(void **state) {
    Invention *self = *state;
    self->cpu->throttle_events = 3;
    self->cpu->most_celsius = 99;
    self->gpu->throttle_reasons = THROTTLE_THERMAL;
    self->gpu->mean_mhz = self->gpu->least_mhz = 1100;
    self->gpu->limit_watts = 400;
    self->gpu->corrected = 4;
    self->gpu->uncorrected_before = 10;
    self->gpu->uncorrected = 1;
    self->nodes[1].cpu.throttle_events = 2;
    self->nodes[1].gpus[1].is.uncorrected_before = 13; // two arose between the passes
    self->nodes[1].gpus[1].is.link.width = 8;
    NodeCondition all = {0};
    self->nodes[2] = all;
    for (int pass = 0; pass < 3; pass++)
        condition_merge(&all, &self->nodes[pass]);
    assert_int_equal(all.cpu.throttle_events, 5);
    assert_int_equal(all.cpu.most_celsius, 99);
    assert_int_equal(all.gpu_count, 2);
    const GpuCondition *gpu = &all.gpus[1].is;
    assert_int_equal(gpu->throttle_reasons, THROTTLE_THERMAL | THROTTLE_POWER_CAP);
    assert_int_equal(gpu->mean_mhz, 1400);
    assert_int_equal(gpu->least_mhz, 1100);
    assert_int_equal(gpu->limit_watts, 400);
    assert_int_equal(gpu->link.width, 8);
    assert_int_equal(gpu->corrected, 4);
    assert_int_equal(gpu->uncorrected_before, 10);
    assert_int_equal(uncorrected_errors(&all), 3);
}

static void the_record_has_null_for_what_is_unknown(void **state) {
    Invention *self = *state;
    *self->cpu = (CpuCondition){.most_celsius = 61.4};
    *self->gpu = (GpuCondition){.limit_watts = 70};
    RecordedCondition condition = describe_condition(self->nodes, &self->arena);
    json_t *json = arena_hold(&self->arena, keys_write(CONDITION_KEYS, &condition));
    json_t *wanted = arena_hold(
        &self->arena,
        json_loads(
            "{\"cpu\": {\"governor\": null, \"driver\": null, \"mean_mhz\": null, \"limit_mhz\": "
            "null, "
            "\"max_mhz\": null, \"most_celsius\": 61.0, \"throttle_events\": null}, \"gpus\": ["
            "{\"pci_address\": \"0:17\", \"mean_mhz\": 1700.0, \"least_mhz\": 1650.0, "
            "\"memory_mhz\": 2619.0, "
            "\"most_celsius\": 65.0, \"throttle_reasons\": [\"power cap\"], \"limit_watts\": "
            "700.0, "
            "\"default_limit_watts\": 700.0, \"pcie_generation\": 5, \"pcie_width\": 16, "
            "\"max_pcie_generation\": 5, \"max_pcie_width\": 16, \"corrected_errors\": 0, "
            "\"uncorrected_errors\": 0, \"earlier_uncorrected_errors\": 0}, "
            "{\"pci_address\": \"0:65\", \"mean_mhz\": null, \"least_mhz\": null, \"memory_mhz\": "
            "null, "
            "\"most_celsius\": null, \"throttle_reasons\": null, \"limit_watts\": 70.0, "
            "\"default_limit_watts\": null, \"pcie_generation\": null, \"pcie_width\": null, "
            "\"max_pcie_generation\": null, \"max_pcie_width\": null, \"corrected_errors\": null, "
            "\"uncorrected_errors\": null, \"earlier_uncorrected_errors\": null}]}",
            0, NULL));
    assert_true(json_equal(json, wanted));
    Error why;
    assert_true(keys_check(CONDITION_KEYS, json, &why));
    condition = (RecordedCondition){0};
    keys_read(CONDITION_KEYS, json, &condition, &self->arena);
    assert_true(
        json_equal(arena_hold(&self->arena, keys_write(CONDITION_KEYS, &condition)), wanted));
}

static void assert_parts(const Invention *self, const char *wanted) {
    PartRate parts[MAX_PARTS];
    String all = {""};
    for (int i = 0, count = rate_parts(&self->job, &self->result, parts); i < count; i++)
        string_append(&all, ", ", "%s = %g", parts[i].name, parts[i].gflops);
    assert_string_equal(all.text, wanted);
}

static void multiply_on_gpu(Invention *self, int rank, double gigaflops, double seconds) {
    self->ranks[rank].tally.of[GPU][PHASE_MULTIPLY] =
        (Effort){.seconds = seconds, .flops = gigaflops * 1e9};
}

static void each_of_several_gpus_is_rated_once(void **state) {
    Invention *self = *state;
    assert_parts(self, "GPU 0:17 = 0, GPU 0:65 = 0");
    multiply_on_gpu(self, 1, 400, 8);
    multiply_on_gpu(self, 0, 200, 4); // in turns
    multiply_on_gpu(self, 2, 200, 4);
    assert_parts(self, "GPU 0:17 = 50, GPU 0:65 = 50");
    multiply_on_gpu(self, 0, 250, 10); // at the same time
    multiply_on_gpu(self, 2, 250, 10);
    assert_parts(self, "GPU 0:17 = 50, GPU 0:65 = 50");
    self->profiles[1].simulated = true;
    assert_parts(self, "GPU 0:17 = 0, GPU 0:65 = 50");
    self->profiles[1].is_spare = true;
    assert_parts(self, "");
}

static void each_of_several_sockets_is_rated_over_all_ranks(void **state) {
    Invention *self = *state;
    self->profiles[1].has_gpu = false;
    self->ranks[0] = (RankResult){.sockets = 1 << 1, .socket_rates[1] = 30e9};
    assert_parts(self, "");
    self->ranks[1] = (RankResult){.sockets = 1 << 1 | 1 << 2, .socket_rates = {0, 10e9, 25e9}};
    self->ranks[3].sockets = 1 << 0;
    assert_parts(self, "socket 0 = 0, socket 1 = 40, socket 2 = 25");
    self->profiles[1].has_gpu = self->profiles[3].is_spare = true;
    assert_parts(self, "GPU 0:17 = 0, GPU 0:65 = 0, socket 1 = 40, socket 2 = 25");
}

#define invented_test(test) cmocka_unit_test_setup_teardown(test, invent, forget)

int main(void) {
    const struct CMUnitTest tests[] = {
        invented_test(sound_and_silent_nodes_have_no_causes),
        invented_test(each_cause_in_a_cpu_is_named),
        invented_test(each_cause_in_a_gpu_is_named),
        invented_test(what_most_nodes_share_comes_last),
        invented_test(ranks_make_up_a_node),
        invented_test(later_passes_lose_nothing),
        invented_test(the_record_has_null_for_what_is_unknown),
        invented_test(each_of_several_gpus_is_rated_once),
        invented_test(each_of_several_sockets_is_rated_over_all_ranks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
