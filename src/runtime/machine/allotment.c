// Gives each rank its cores, once it has its GPU.
#include "core_kinds.h"
#include "division.h"
#include "gpu_choice.h"
#include "quota.h"

// The cores that some working rank may use, and each rank's hardware threads.
typedef struct {
    const Machine *machine;
    int ranks, core_count;
    hwloc_bitmap_t *masks;
    hwloc_const_cpuset_t *cores;
    int *slowness; // by core
} Pool;

static Pool pool_new(const Machine *machine, const RankOffer *offers, int ranks) {
    Pool pool = {.machine = machine,
                 .ranks = ranks,
                 .masks = new_array(ranks, sizeof(hwloc_bitmap_t)),
                 .cores = new_array(machine->core_count, sizeof(hwloc_const_cpuset_t)),
                 .slowness = new_array(machine->core_count, sizeof(int))};
    hwloc_bitmap_t offered = hwloc_bitmap_alloc();
    for (int rank = 0; rank < ranks; rank++) {
        pool.masks[rank] = offered_cpus(machine, &offers[rank]);
        if (!offers[rank].sits_out)
            hwloc_bitmap_or(offered, offered, pool.masks[rank]);
    }
    for (int core = 0; core < machine->core_count; core++) {
        hwloc_const_cpuset_t threads = machine->cores[core]->cpuset;
        if (!hwloc_bitmap_intersects(threads, offered))
            continue;
        pool.slowness[pool.core_count] = core_slowness(machine->topology, threads);
        pool.cores[pool.core_count++] = threads;
    }
    hwloc_bitmap_free(offered);
    return pool;
}

static void pool_free(Pool *pool) {
    for (int rank = 0; rank < pool->ranks; rank++)
        hwloc_bitmap_free(pool->masks[rank]);
    free(pool->masks);
    free(pool->cores);
    free(pool->slowness);
}

// Near before fast. A rank's best core feeds its GPU, which waits whenever that core is late.
static void claim_cores(const Pool *pool, int rank, const GpuIdentity *gpu, Claim *claim) {
    hwloc_obj_t place = locate_gpu(pool->machine, gpu);
    int kinds = 1;
    for (int core = 0; core < pool->core_count; core++)
        kinds = larger(kinds, pool->slowness[core] + 1);
    claim->centre = centre_near(pool->machine, place, pool->masks[rank]);
    for (int core = 0; core < pool->core_count; core++)
        if (hwloc_bitmap_intersects(pool->cores[core], pool->masks[rank]))
            claim->penalties[core] =
                distance_from(place, pool->cores[core]) * kinds + pool->slowness[core];
}

// Ranks that share a core spread over its hardware threads: the same division, one level down.
static int choose_thread(const Pool *pool, const Assignment *cores, int core, int me) {
    int threads[MAX_CPUS], thread_count = 0;
    for (int cpu = hwloc_bitmap_first(pool->cores[core]); cpu >= 0 && cpu < MAX_CPUS;
         cpu = hwloc_bitmap_next(pool->cores[core], cpu))
        threads[thread_count++] = cpu;

    Claims claims = claims_new(pool->ranks, thread_count, false);
    for (const Slot *slot = cores->slots; slot < cores->slots + cores->count; slot++)
        if (slot->item == core && slot->rank != NOBODY)
            for (int thread = 0; thread < thread_count; thread++)
                if (hwloc_bitmap_isset(pool->masks[slot->rank], threads[thread]))
                    claims.claims[slot->rank].penalties[thread] = thread;

    Assignment assignment = divide(&claims);
    const Slot *mine = assignment.slots;
    while (mine->rank != me)
        mine++;
    int cpu = threads[mine->item];
    free(assignment.slots);
    claims_free(&claims);
    return cpu;
}

// Lists the rank's cores by rising penalty, and in the machine's order among equals.
static void list_my_cores(const Pool *pool, const Assignment *assignment, const Claim *claim,
                          int me, Allotment *allotment) {
    int worst = 0;
    for (int core = 0; core < pool->core_count; core++)
        worst = larger(worst, claim->penalties[core]);
    for (int penalty = 0; penalty <= worst; penalty++)
        for (const Slot *slot = assignment->slots; slot < assignment->slots + assignment->count;
             slot++)
            if (slot->rank == me && claim->penalties[slot->item] == penalty) {
                CpuList *cores = &allotment->cores;
                allotment->penalties[cores->count] = penalty;
                cores->cpus[cores->count++] = choose_thread(pool, assignment, slot->item, me);
                allotment->shares_cores |= ranks_assigned_to(assignment, slot->item) > 1;
            }
}

static QuotaShare my_quota(const Pool *pool, const Assignment *assignment, const RankOffer *offers,
                           int me) {
    int *counts = new_array(pool->ranks, sizeof *counts);
    for (const Slot *slot = assignment->slots; slot < assignment->slots + assignment->count; slot++)
        if (slot->rank != NOBODY)
            counts[slot->rank]++;
    const QuotaShare share = share_quotas(offers, counts, pool->ranks, me, pool->core_count);
    free(counts);
    return share;
}

static void allot_to_worker(const Pool *pool, const RankOffer *offers, const GpuChoice *gpus,
                            int me, Allotment *allotment) {
    Claims claims = claims_new(pool->ranks, pool->core_count, true);
    for (int rank = 0; rank < pool->ranks; rank++) {
        const GpuIdentity *gpu = gpus[rank].index < 0 ? NULL : &offers[rank].gpus[gpus[rank].index];
        if (!offers[rank].sits_out)
            claim_cores(pool, rank, gpu, &claims.claims[rank]);
    }
    Assignment assignment = divide(&claims);
    list_my_cores(pool, &assignment, &claims.claims[me], me, allotment);
    allotment->quota = my_quota(pool, &assignment, offers, me);
    free(assignment.slots);
    claims_free(&claims);
}

// Appends one CPU of each core that has a thread in `cpus` and none in `taken`.
static void list_free_cores(const Machine *machine, hwloc_const_cpuset_t cpus,
                            hwloc_const_cpuset_t taken, CpuList *list) {
    hwloc_bitmap_t threads = hwloc_bitmap_alloc();
    for (int core = 0; core < machine->core_count; core++) {
        hwloc_bitmap_and(threads, machine->cores[core]->cpuset, cpus);
        const int cpu = hwloc_bitmap_first(threads);
        if (cpu >= 0 && cpu < MAX_CPUS &&
            !hwloc_bitmap_intersects(machine->cores[core]->cpuset, taken))
            list->cpus[list->count++] = cpu;
    }
    hwloc_bitmap_free(threads);
}

// A core that no working rank may use goes to the first rank that may, so that it is counted once.
// Under a quota, even work on such a core would take time from the others.
static void allot_leftovers(const Pool *pool, const RankOffer *offers, int me,
                            Allotment *allotment) {
    hwloc_bitmap_t taken = hwloc_bitmap_alloc();
    for (int rank = 0; rank < pool->ranks; rank++)
        if (!offers[rank].sits_out || rank < me)
            hwloc_bitmap_or(taken, taken, pool->masks[rank]);
    CpuList *cores = &allotment->cores;
    if (offers[me].quota_count == 0)
        list_free_cores(pool->machine, pool->masks[me], taken, cores);
    allotment->is_coreless = cores->count == 0;
    if (allotment->is_coreless)
        cores->cpus[cores->count++] = hwloc_bitmap_first(pool->masks[me]);
    hwloc_bitmap_free(taken);
}

void machine_allot(const Machine *machine, const RankOffer *offers, int ranks, int me,
                   Allotment *allotment) {
    GpuChoice *gpus = choose_gpus(machine, offers, ranks);
    *allotment = (Allotment){.gpu = gpus[me].index, .gpu_sharers = gpus[me].sharers};
    Pool pool = pool_new(machine, offers, ranks);
    if (offers[me].sits_out)
        allot_leftovers(&pool, offers, me, allotment);
    else
        allot_to_worker(&pool, offers, gpus, me, allotment);
    pool_free(&pool);
    free(gpus);
}

void machine_idle_cores(const Machine *machine, const RankOffer *offers, int ranks, CpuList *idle) {
    Pool pool = pool_new(machine, offers, ranks);
    hwloc_bitmap_t taken = hwloc_bitmap_alloc();
    for (int core = 0; core < pool.core_count; core++)
        hwloc_bitmap_or(taken, taken, pool.cores[core]);
    idle->count = 0;
    list_free_cores(machine, hwloc_topology_get_allowed_cpuset(machine->topology), taken, idle);
    hwloc_bitmap_free(taken);
    pool_free(&pool);
}
