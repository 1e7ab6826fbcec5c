// Which of the node's cores are this rank's. That depends on which ranks a test's grid uses.
#include "cores.h"

#include <string.h>

// The caller frees the offers of the node's ranks.
static RankOffer *exchange_offers(const Rig *rig) {
    const Group node = rig->job->node;
    RankOffer *offers = new_array(node.size, sizeof *offers);
    group_gather_to_all(node, &rig->offer, offers, sizeof *offers);
    return offers;
}

// A rank without a core has no work, and wakes wherever the kernel finds room.
void pin_to(const Rig *rig, CoreSpan span) {
    if (rig->allotment.is_coreless)
        machine_unbind_thread(rig->machine);
    else
        machine_bind_thread(rig->machine, rig->allotment.cores.cpus + span.first, span.count);
}

// Threads that libraries start from here on stay on this rank's cores.
static void move_to_allotment(const Rig *rig) {
    pin_to(rig, (CoreSpan){0, (int16_t)rig->allotment.cores.count});
}

static int most_ranks_used(const Request *request, int ranks) {
    int64_t most = 0;
    for (int i = 0; i < request->p.count; i++)
        most = larger(most, request->p.values[i] == AUTOMATIC
                                ? ranks
                                : request->p.values[i] * request->q.values[i]);
    return most > 0 ? (int)smaller(most, ranks) : ranks;
}

void divide_node(Rig *rig) {
    const Group all = rig->job->all, node = rig->job->node;
    RankProfile *mine = &rig->profile;
    rig->working_ranks = rig->most_ranks = most_ranks_used(rig->request, all.size);
    rig->offer.is_spare = rig->offer.sits_out = all.rank >= rig->working_ranks;
    find_cpu_quotas("", &rig->offer);
    RankOffer *offers = exchange_offers(rig);
    machine_allot(rig->machine, offers, node.size, node.rank, &rig->allotment);
    Reason idle;
    if (node.rank == 0 && machine_idle_gpus(rig->machine, offers, node.size, &idle) > 0)
        mine->idle_gpus = idle;
    CpuList cpus;
    machine_idle_cores(rig->machine, offers, node.size, &cpus);
    mine->idle_cores = cpus.count;
    cpu_list_format(&cpus, mine->idle_cpus, sizeof mine->idle_cpus);
    free(offers);
    mine->node_ranks = (int)group_reduce_one(node, REDUCE_SUM, !rig->offer.is_spare);
    rig->node_index = (int)group_reduce_one(node, REDUCE_MIN, all.rank);
    move_to_allotment(rig);
}

static bool same_cores(const Allotment *a, const Allotment *b) {
    return memcmp(&a->cores, &b->cores, sizeof a->cores) == 0 && a->is_coreless == b->is_coreless &&
           a->shares_cores == b->shares_cores && a->quota.cpus == b->quota.cpus &&
           a->quota.cores == b->quota.cores;
}

void rig_divide_cores(Rig *rig, int working_ranks) {
    const Group all = rig->job->all, node = rig->job->node;
    working_ranks = (int)smaller(working_ranks, all.size);
    if (working_ranks == rig->working_ranks)
        return;
    rig->working_ranks = working_ranks;
    rig->offer.sits_out = all.rank >= working_ranks;
    RankOffer *offers = exchange_offers(rig);
    Allotment allotment;
    machine_allot(rig->machine, offers, node.size, node.rank, &allotment);
    free(offers);
    const bool moves = !same_cores(&allotment, &rig->allotment);
    if (moves) {
        rig_stop_team(rig);
        rig->allotment = allotment;
        move_to_allotment(rig);
    }
    if (group_reduce_one(all, REDUCE_MAX, moves) > 0)
        rig_forget_calibration(rig);
}

// By such a variable, other HPLs' BLAS would be told how many threads to start. hetlin has set them
// all for its own BLAS by now, but the kernel keeps the environment that the process was given.
static void note_thread_variable(Rig *rig) {
    static const char *const prefixes[] = {
        "OMP_NUM_THREADS=", "OPENBLAS_NUM_THREADS=", "GOTO_NUM_THREADS=", "MKL_NUM_THREADS=",
        "BLIS_NUM_THREADS="};
    RankProfile *mine = &rig->profile;
    FILE *file = fopen("/proc/self/environ", "re");
    if (!file)
        return;
    char *entry = NULL;
    for (size_t size = 0; !*mine->thread_variable && getdelim(&entry, &size, '\0', file) > 0;)
        for (int i = 0; i < COUNT_OF(prefixes); i++) {
            const size_t length = strlen(prefixes[i]);
            const long count =
                strncmp(entry, prefixes[i], length) == 0 ? strtol(entry + length, NULL, 10) : 0;
            // One core of a GPU's rank may go to feeding.
            if (count > 0 && count != mine->cores && !(rig->gpu && count == mine->cores - 1))
                snprintf(mine->thread_variable, sizeof mine->thread_variable, "%s%ld", prefixes[i],
                         count);
        }
    free(entry);
    fclose(file);
}

void describe_cores(Rig *rig) {
    const Allotment *allotment = &rig->allotment;
    RankProfile *mine = &rig->profile;
    mine->cores = usable_cores(allotment);
    mine->core_time = core_time(allotment);
    mine->cpu_quota = allotment->quota.cgroup_cpus;
    mine->node_cores = machine_core_count(rig->machine);
    mine->shares_cores = allotment->shares_cores;
    mine->core_peak = machine_core_peak(rig->machine, allotment->cores.cpus[0]);
    for (int i = 0; i < mine->cores; i++) {
        const CorePeak core = machine_core_peak(rig->machine, allotment->cores.cpus[i]);
        mine->cpu_peak += core.flops_per_cycle * core.hertz * mine->core_time / mine->cores;
    }
    mine->is_spare = rig->offer.is_spare;
    if (mine->is_spare)
        return;
    const int threads = rig->settings.threads;
    const bool wants_more = threads == AUTOMATIC || threads + (rig->gpu != NULL) > mine->cores;
    if (wants_more && mine->cpu_quota == 0)
        snprintf(mine->bound_to, sizeof mine->bound_to, "%s", machine_binding(rig->machine));
    if (threads == AUTOMATIC)
        note_thread_variable(rig);
}
