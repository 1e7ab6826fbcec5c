// The start of a survey, which is the only part that is collective over the whole job.
#include "surveyor.h"

// The last node is the likeliest to be in another rack than the first.
static void find_collectors(Surveyor *self, const RankAddress *addresses) {
    const Group all = self->job->all;
    int nodes = 0;
    for (int rank = 0; rank < all.size; rank++) {
        if (rank == addresses[all.rank].first_rank)
            self->node = nodes;
        nodes += rank == addresses[rank].first_rank;
    }
    self->collector_ranks[1] = nodes > 1 ? watchdog_deputy(self->watchdog) : 0;
    self->round = (Round){.kind = TASK_OPEN, .collectors = {0, nodes > 1 ? nodes - 1 : NO_NODE}};
}

static void list_nodes(Surveyor *self) {
    const Job *job = self->job;
    const char *slurm_name = getenv_filled("SLURMD_NODENAME");
    RankAddress mine = {.first_rank = (int)group_reduce_one(job->node, REDUCE_MIN, job->all.rank)};
    memcpy(mine.host, job->host, sizeof mine.host);
    snprintf(mine.slurm_name, sizeof mine.slurm_name, "%s", slurm_name ? slurm_name : "");
    RankAddress *addresses = new_array(job->all.size, sizeof mine);
    group_gather_to_all(job->all, &mine, addresses, sizeof mine);
    find_collectors(self, addresses);
    if (job->all.rank == 0 || job->all.rank == self->collector_ranks[1])
        survey_open(&self->survey, addresses, job->all.size);
    free(addresses);
}

// The second collector's host need not see the file.
static void share_baseline(Surveyor *self) {
    const Group all = self->job->all;
    const int second = self->collector_ranks[1];
    Survey *survey = &self->survey;
    const int64_t bytes = survey->node_count * (int64_t)sizeof *survey->earlier_rates;
    group_broadcast(all, &survey->baseline, sizeof survey->baseline, 0);
    if (second > 0 && all.rank == 0)
        group_send(all, survey->earlier_rates, bytes, second);
    else if (second > 0 && all.rank == second)
        group_receive(all, survey->earlier_rates, bytes, 0);
}

bool surveyor_open(Surveyor *self, Repeat repeat, Error *why) {
    const Job *job = self->job;
    const JobOptions *options = self->options.job;
    Survey *survey = &self->survey;
    self->start = time(NULL);
    list_nodes(self);
    survey->test = sweep_test(self->options.sweep, 0);
    survey->repeat = repeat;
    survey->tolerance = options->tolerance;
    survey->min_gflops = options->min_gflops;
    survey->round = self->round;
    memcpy(survey->job.mpi_version, job->mpi_version, sizeof job->mpi_version);
    snprintf(survey->job.hwloc_version, sizeof survey->job.hwloc_version, "%s",
             machine_hwloc_version());
    const bool ready =
        job->all.rank > 0 ||
        ((survey->test.sizing.kind != SIZE_GIVEN || survey->test.n > 0 ||
          fail(why, "a survey needs a matrix to solve, and -n is 0")) &&
         check_survey_outputs(self, why) &&
         (!*self->baseline_path || survey_read_baseline(survey, self->baseline_path, why)));
    if (!group_agree(job->all, ready, why))
        return false;
    share_baseline(self);
    return true;
}
