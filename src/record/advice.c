// What the user could change about each loss.
#include "results.h"

// As a share of the score.
static const double SMALLEST_WORTH_NAMING = 0.01;

typedef struct {
    const RunSettings *settings;
    const JobProfile *job;
    const TestResult *result;
} AdvisedRun;

static void try_usual_nb(const AdvisedRun *self, String *how) {
    *how = string_printf("NB = %lld is too %s; try --nb %lld", (long long)self->result->test.nb,
                         self->result->test.nb < self->result->usual_nb ? "small" : "large",
                         (long long)self->result->usual_nb);
}

static void shrink_overhead(const AdvisedRun *self, String *how) {
    const int64_t nb = self->result->test.nb, usual = self->result->usual_nb;
    if (nb > 2 * usual || 2 * nb < usual)
        try_usual_nb(self, how);
    else if (self->result->test.sizing.kind < SIZE_LARGEST)
        *how = string_printf("it shrinks as N grows; try -n best");
}

static void free_the_cores(const AdvisedRun *self, String *how) {
    const RankResult *parts = self->result->ranks;
    int worst = 0;
    for (int rank = 1; rank < self->result->rank_count; rank++)
        worst = parts[rank].preempted_share > parts[worst].preempted_share ? rank : worst;
    String cure;
    if (parts[worst].shares_cores)
        cure = string_printf("start no more ranks than there are cores");
    else if (parts[worst].cpu_quota > 0)
        cure = string_printf(
            "it runs under a CPU quota of %g; raise that, or give the job a cpuset in its place",
            parts[worst].cpu_quota);
    else
        cure = string_printf("stop what else runs there, or give the job whole nodes");
    *how = string_printf("rank %d on %s lost %.0f%% of its cores' time; %s", worst,
                         self->job->profiles[worst].host, 100 * parts[worst].preempted_share,
                         cure.text);
}

static bool spills_from_gpu(const AdvisedRun *self) {
    for (int rank = 0; rank < self->result->rank_count; rank++)
        if (self->job->profiles[rank].has_gpu && self->result->ranks[rank].stored_on_gpu < 0.8)
            return gpu_share(self->result) > 0.5;
    return false;
}

static bool has_unfed_gpu(const AdvisedRun *self) {
    for (int rank = 0; rank < self->result->rank_count; rank++)
        if (self->job->profiles[rank].has_gpu && self->result->ranks[rank].takes_part &&
            self->result->ranks[rank].host_cores == 0)
            return true;
    return false;
}

static bool fixes_split(const AdvisedRun *self) {
    bool fixed = false;
    for (int rank = 0; rank < self->result->rank_count; rank++)
        fixed |= self->result->ranks[rank].split_is_fixed;
    return fixed;
}

// `how` stays empty if the user can do nothing about this loss.
static void find_remedy(const AdvisedRun *self, Loss loss, String *how) {
    const RunSettings *settings = self->settings;
    const TestCase *test = &self->result->test;
    const bool imbalance = loss == LOSS_DEVICE_IMBALANCE || loss == LOSS_RANK_IMBALANCE;
    if (loss == LOSS_THIN_MULTIPLIES)
        try_usual_nb(self, how);
    else if (loss == LOSS_BUSY_CORES)
        free_the_cores(self, how);
    else if (loss == LOSS_FEEDING_CORES && test->host_cores != AUTOMATIC)
        *how = string_printf("try fewer --host-cores");
    else if (loss == LOSS_UNUSED_CORES && settings->fixes_threads)
        *how = string_printf("--threads leaves cores idle; run without it to use them");
    else if (loss == LOSS_UNUSED_CORES && settings->fixes_grid)
        *how = string_printf("give a grid of all the ranks, or --grid auto");
    else if (loss == LOSS_DEVICE_IMBALANCE && fixes_split(self))
        *how =
            string_printf("the split is fixed at a share that keeps one waiting; try --split auto");
    else if (loss == LOSS_RANK_IMBALANCE && settings->fixes_balance)
        *how = string_printf("try --balance auto");
    else if (imbalance && settings->reproducible)
        *how = string_printf("--reproducible plans from fixed rates; hetlin tune measures them");
    else if (loss == LOSS_PANEL && test->panel != AUTOMATIC && gpu_share(self->result) > 0)
        *how = string_printf("try --panel auto");
    else if ((loss == LOSS_TRANSFERS || loss == LOSS_DEVICE_IMBALANCE) && spills_from_gpu(self))
        *how = string_printf("much of the matrix lies outside the GPUs; try -n best");
    else if (loss == LOSS_MESSAGES && (test->p > test->q || test->q > 4 * test->p))
        *how = string_printf("try a squarer grid with P <= Q, or --grid auto");
    else if (loss == LOSS_SCHEDULING && has_unfed_gpu(self))
        *how = string_printf("no core is reserved to feed the GPU; try --host-cores 1");
    else if (loss == LOSS_SAFE_POINTS && test->guard > 0)
        *how = string_printf("try --guard with no number");
    else if (loss == LOSS_SAFE_POINTS && settings->fixes_save_interval)
        *how = string_printf("try a longer --checkpoint-every");
    else if (loss >= LOSS_DEVICE_IMBALANCE && loss != LOSS_SAFE_POINTS)
        shrink_overhead(self, how);
}

void advise(const RunSettings *settings, const JobProfile *job, const TestResult *result,
            LossChain *chain) {
    double largest = SMALLEST_WORTH_NAMING * chain->score_share;
    for (Loss loss = 0; loss < LOSS_COUNT; loss++) {
        String how = {0};
        if (chain->shares[loss] > largest)
            find_remedy(&(AdvisedRun){settings, job, result}, loss, &how);
        if (*how.text) {
            largest = chain->shares[loss];
            chain->advised = loss;
            chain->advice = how;
        }
    }
}
