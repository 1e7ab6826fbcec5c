// The energy lines of an invented job: two nodes, each with two ranks and two GPUs.
#include "test_report.h"

#include <setjmp.h>
#include <stddef.h>

#include <cmocka.h>

#include <string.h>

enum { RANKS = 4 };

typedef struct {
    RankProfile profiles[RANKS];
    RankResult ranks[RANKS];
    JobProfile job;
    TestResult result;
    char *text;
    json_t *json;
    Arena arena;
} Invention;

static void set_joules(Invention *self, int rank, EnergySource source, double joules) {
    self->ranks[rank].energy.of[source].state = METER_READ;
    self->ranks[rank].energy.of[source].joules = joules;
}

static void set_unreadable(Invention *self, int rank, EnergySource source, const char *why) {
    EnergyReading *reading = &self->ranks[rank].energy;
    reading->of[source].state = METER_UNREADABLE;
    snprintf(reading->of[source].why_unreadable, sizeof reading->of->why_unreadable, "%s", why);
}

static void set_gpu_share(Invention *self, double share) {
    self->ranks[0].tally.of[GPU][PHASE_MULTIPLY].flops = share;
    self->ranks[0].tally.of[HOST][PHASE_MULTIPLY].flops = 1 - share;
}

// 10 s at 100 TF/s. A GPU draws 500 W, a node's packages 200 W and its memory 50 W.
static int invent(void **state) {
    Invention *self = *state = new_array(1, sizeof *self);
    self->job = (JobProfile){.ranks = RANKS, .profiles = self->profiles};
    self->result = (TestResult){.status = TEST_PASSED,
                                .seconds = 10,
                                .gflops = 1e5,
                                .rank_count = RANKS,
                                .ranks = self->ranks};
    for (int rank = 0; rank < RANKS; rank++) {
        RankProfile *profile = &self->profiles[rank];
        snprintf(profile->host, sizeof profile->host, "node%d", rank / 2);
        snprintf(profile->gpu.pci_address, sizeof profile->gpu.pci_address, "0:%d:0.0", rank % 2);
        profile->has_gpu = self->ranks[rank].takes_part = true;
        set_joules(self, rank, ENERGY_GPU, 5000);
        if (rank % 2 == 0) {
            set_joules(self, rank, ENERGY_CPU_PACKAGES, 2000);
            set_joules(self, rank, ENERGY_MEMORY, 500);
        }
    }
    set_gpu_share(self, 0.98);
    return 0;
}

static RecordedTest describe(Invention *self) {
    return describe_test((RunSettings){.options_json = no_settings}, &self->job, &self->result,
                         &self->arena);
}

static int forget(void **state) {
    Invention *self = *state;
    arena_free(&self->arena);
    free(self->text);
    json_decref(self->json);
    free(self);
    return 0;
}

static void assert_prints(Invention *self, const char *expected) {
    free(self->text);
    json_decref(self->json);
    size_t size;
    FILE *stream = open_memstream(&self->text, &size);
    const RecordedTest test = describe(self);
    print_energy(stream, &test);
    fclose(stream);
    self->json = keys_write(ENERGY_KEYS, &test.energy);
    assert_string_equal(self->text, expected);
}

static void assert_json(const json_t *json, const char *expected) {
    char *text = json_dumps(json, JSON_ENCODE_ANY);
    assert_string_equal(text, expected);
    free(text);
}

#define EVERYTHING "Energy of CPU packages + memory + GPUs: 25000.0 J, 2500.0 W"

static void all_sources_add_up(void **state) {
    Invention *self = *state;
    assert_prints(self, EVERYTHING ", 40 GF/s per watt.\n");
    assert_json(self->json, "{\"joules\": 25000.0, \"watts\": 2500.0, \"gflops_per_watt\": 40.0, "
                            "\"covers\": \"CPU packages + memory + GPUs\", \"unreadable\": null, "
                            "\"gpus\": null}");
}

static void gpus_alone_earn_a_figure_only_if_they_did_the_work(void **state) {
    Invention *self = *state;
    for (int rank = 0; rank < RANKS; rank += 2) {
        set_unreadable(self, rank, ENERGY_CPU_PACKAGES, "forbidden");
        set_unreadable(self, rank, ENERGY_MEMORY, "forbidden");
    }
    assert_prints(self, "Energy of GPUs: 20000.0 J, 2000.0 W, 50 GF/s per watt. "
                        "Not measured: CPU packages and memory (forbidden).\n");
    set_gpu_share(self, 0.6);
    assert_prints(self,
                  "Energy of GPUs: 20000.0 J, 2000.0 W; no GF/s per watt, as other devices "
                  "did much of the work. Not measured: CPU packages and memory (forbidden).\n");
    assert_json(json_object_get(self->json, "gflops_per_watt"), "null");
}

static void a_source_with_a_gap_is_left_out_whole(void **state) {
    Invention *self = *state;
    set_unreadable(self, 3, ENERGY_GPU, "lost");
    assert_prints(self, "Energy of CPU packages + memory: 5000.0 J, 500.0 W; no GF/s per watt, as "
                        "other devices did much of the work. Not measured: GPUs (read on only 3 of "
                        "4 GPUs; node1: lost).\n");
    self->ranks[2].energy = (EnergyReading){0};
    set_joules(self, 2, ENERGY_GPU, 5000);
    assert_prints(self,
                  "Energy not measured: CPU packages and memory (read on only 1 of 2 nodes; no "
                  "rank read the counter), GPUs (read on only 3 of 4 GPUs; node1: lost).\n");
    assert_json(json_object_get(self->json, "joules"), "null");
    assert_json(json_object_get(self->json, "watts"), "null");
}

static void a_device_counts_once_and_only_if_it_takes_part(void **state) {
    Invention *self = *state;
    self->profiles[1].gpu = self->profiles[0].gpu;
    self->ranks[0].takes_part = self->ranks[2].takes_part = self->ranks[3].takes_part = false;
    assert_prints(self, "Energy of CPU packages + memory + GPUs: 7500.0 J, 750.0 W, "
                        "133 GF/s per watt.\n");
}

static void a_simulated_run_has_no_efficiency(void **state) {
    Invention *self = *state;
    self->profiles[2].simulated = true;
    assert_prints(self, EVERYTHING "; no GF/s per watt, as a GPU is simulated.\n");
    assert_json(json_object_get(self->json, "gflops_per_watt"), "null");
}

static void nor_has_a_run_that_an_earlier_job_simulated(void **state) {
    Invention *self = *state;
    self->job.was_simulated = true;
    assert_prints(self, EVERYTHING "; no GF/s per watt, as a GPU is simulated.\n");
}

static void a_resumed_test_has_no_efficiency(void **state) {
    Invention *self = *state;
    self->result.saves.parts = 2;
    const RecordedTest test = describe(self);
    json_t *energy = keys_write(ENERGY_KEYS, &test.energy);
    assert_true(json_is_number(json_object_get(energy, "watts")));
    assert_json(json_object_get(energy, "gflops_per_watt"), "null");
    json_decref(energy);
}

static void the_slowest_and_hottest_gpus_are_named(void **state) {
    Invention *self = *state;
    for (int rank = 0; rank < RANKS; rank++) {
        GpuCondition *gpu = &self->ranks[rank].energy.gpu;
        gpu->samples = 1;
        gpu->knows_reasons = true;
        gpu->mean_mhz = rank == 2 ? 1400 : 1800;
        gpu->least_mhz = gpu->mean_mhz - 100;
        gpu->most_celsius = rank == 1 ? 85 : 60;
    }
    self->ranks[1].energy.gpu.throttle_reasons = 0x4;
    self->ranks[2].energy.gpu.throttle_reasons = 0x1040;
    assert_prints(self,
                  EVERYTHING ", 40 GF/s per watt.\n"
                             "GPU clocks: mean 1700 MHz, least 1300 MHz; at most 85 C; 2 of 4 "
                             "throttled by power cap, hardware thermal slowdown, reason "
                             "0x1000. Slowest: rank 2 on node1, 1400 MHz; hottest: rank 1 on "
                             "node0.\n");
    assert_json(json_object_get(self->json, "gpus"),
                "{\"mean_mhz\": 1700.0, \"least_mhz\": 1300.0, \"most_celsius\": 85.0, "
                "\"throttle_reasons\": [\"power cap\", \"hardware thermal slowdown\", "
                "\"reason 0x1000\"]}");
}

static void without_meters_nothing_is_printed(void **state) {
    Invention *self = *state;
    for (int rank = 0; rank < RANKS; rank++)
        self->ranks[rank].energy = (EnergyReading){0};
    assert_prints(self, "");
    assert_json(json_object_get(self->json, "joules"), "null");
}

#define invented_test(test) cmocka_unit_test_setup_teardown(test, invent, forget)

int main(void) {
    const struct CMUnitTest tests[] = {
        invented_test(all_sources_add_up),
        invented_test(gpus_alone_earn_a_figure_only_if_they_did_the_work),
        invented_test(a_source_with_a_gap_is_left_out_whole),
        invented_test(a_device_counts_once_and_only_if_it_takes_part),
        invented_test(a_simulated_run_has_no_efficiency),
        invented_test(nor_has_a_run_that_an_earlier_job_simulated),
        invented_test(a_resumed_test_has_no_efficiency),
        invented_test(the_slowest_and_hottest_gpus_are_named),
        invented_test(without_meters_nothing_is_printed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
