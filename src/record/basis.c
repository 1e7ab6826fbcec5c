// What the record and the reports may say of figures that were not measured. A simulated GPU gives
// true answers, but its times say nothing of any hardware.
#include "results.h"

bool job_is_simulated(const JobProfile *job) {
    for (int rank = 0; rank < job->ranks; rank++)
        if (job->profiles[rank].simulated)
            return true;
    return job->was_simulated;
}

const char *job_label(const JobProfile *job) {
    return job_is_simulated(job) ? ", on a simulated GPU" : "";
}

bool has_real_gpu(const RankProfile *profile) {
    return profile->has_gpu && !profile->simulated;
}

bool has_real_peak(const RankProfile *profile, Error *why) {
    return !profile->simulated || fail(why, "the GPU is simulated");
}

const char *gpu_label(const RankProfile *profile) {
    return profile->simulated ? ", simulated" : "";
}

double shown_gflops(const RankProfile *profile, Place place, Effort effort) {
    return place == GPU && profile->simulated ? 0 : effort_gflops(effort);
}

bool rank_shows_rate(const RecordedRank *rank) {
    return !rank->hardware->gpu.simulated;
}

void test_set_basis(RecordedTest *test, bool modelled, bool simulated) {
    test->basis = modelled || has_status(test, TEST_MODELLED) ? BASIS_MODELLED
                  : simulated                                 ? BASIS_SIMULATED
                  : has_status(test, TEST_PLANNED)            ? BASIS_PREDICTED
                                                              : BASIS_MEASURED;
    if (test->basis != BASIS_SIMULATED)
        return;
    test->energy.gflops_per_watt = 0;
    test->energy.why_no_efficiency = "a GPU is simulated";
    test->losses.from_gflops = 0;
    for (int i = 0; i < test->steps.count; i++)
        test->steps.items[i].gflops = NAN;
}

const char *basis_label(const RecordedTest *test) {
    static const char *const labels[] = {[BASIS_MEASURED] = "",
                                         [BASIS_MODELLED] = " (modelled)",
                                         [BASIS_PREDICTED] = " (predicted)",
                                         [BASIS_SIMULATED] = " (simulated)"};
    return labels[test->basis];
}

double shown_speed(const RecordedTest *test, double figure) {
    return test->basis == BASIS_SIMULATED ? 0 : figure;
}

const char *basis_caveat(const RecordedTest *test) {
    return test->basis == BASIS_SIMULATED
               ? "This test ran on a simulated GPU: its time is no speed figure."
               : NULL;
}

bool record_has_speeds(const Record *record) {
    return !record->simulated;
}

const char *unmeasured_kind(const Record *record) {
    const RecordedTest *first = record->tests.items;
    if (record->assumptions.exists || (first && first->basis == BASIS_MODELLED))
        return "modelled";
    if (first && is_of_a_plan(first))
        return "planned";
    return record->simulated ? "simulated" : NULL;
}
