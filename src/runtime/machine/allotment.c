// Gives each rank its cores, once it has its GPU, and each of those cores its role in a test.
#include "topology.h"

// The cores that some working rank may use, and each rank's hardware threads.
typedef struct {
    const Machine *machine;
    int ranks, core_count;
    hwloc_bitmap_t *masks, usable; // by rank, and of all working ranks together
    hwloc_const_cpuset_t *cores;
    int *slowness; // by core
} CorePool;

static CorePool pool_new(const Machine *machine, const RankResources *resources, int ranks) {
    CorePool pool = {.machine = machine,
                     .ranks = ranks,
                     .masks = new_array(ranks, sizeof(hwloc_bitmap_t)),
                     .usable = hwloc_bitmap_alloc(),
                     .cores = new_array(machine->core_count, sizeof(hwloc_const_cpuset_t)),
                     .slowness = new_array(machine->core_count, sizeof(int))};
    for (int rank = 0; rank < ranks; rank++) {
        pool.masks[rank] = rank_cpus(machine, &resources[rank]);
        if (!resources[rank].sits_out)
            hwloc_bitmap_or(pool.usable, pool.usable, pool.masks[rank]);
    }
    for (int core = 0; core < machine->core_count; core++) {
        hwloc_const_cpuset_t threads = machine->cores[core]->cpuset;
        if (!hwloc_bitmap_intersects(threads, pool.usable))
            continue;
        pool.slowness[pool.core_count] = core_slowness(machine->topology, threads);
        pool.cores[pool.core_count++] = threads;
    }
    return pool;
}

static void pool_free(CorePool *pool) {
    for (int rank = 0; rank < pool->ranks; rank++)
        hwloc_bitmap_free(pool->masks[rank]);
    hwloc_bitmap_free(pool->usable);
    free(pool->masks);
    free(pool->cores);
    free(pool->slowness);
}

// A core near the GPU is preferred to a fast one. A rank's best core feeds its GPU, which waits
// whenever that core is late.
static void rate_cores(const CorePool *pool, int rank, const GpuIdentity *gpu,
                       Preferences *preferences) {
    hwloc_obj_t place = locate_gpu(pool->machine, gpu);
    int kinds = 1;
    for (int core = 0; core < pool->core_count; core++)
        kinds = larger(kinds, pool->slowness[core] + 1);
    preferences->centre = centre_near(pool->machine, place, pool->masks[rank]);
    for (int core = 0; core < pool->core_count; core++)
        if (hwloc_bitmap_intersects(pool->cores[core], pool->masks[rank]))
            preferences->penalties[core] =
                distance_from(place, pool->cores[core]) * kinds + pool->slowness[core];
}

// Ranks that share a core spread over its hardware threads: the same division, one level down.
static int choose_thread(const CorePool *pool, const Division *cores, int core, int me) {
    int threads[MAX_CPUS], thread_count = 0;
    for (int cpu = hwloc_bitmap_first(pool->cores[core]); cpu >= 0 && cpu < MAX_CPUS;
         cpu = hwloc_bitmap_next(pool->cores[core], cpu))
        threads[thread_count++] = cpu;

    Division division = division_new(pool->ranks, thread_count, false);
    for (const ItemSlot *slot = cores->slots; slot < cores->slots_end; slot++)
        if (slot->item == core && slot->rank != NOBODY)
            for (int thread = 0; thread < thread_count; thread++)
                if (hwloc_bitmap_isset(pool->masks[slot->rank], threads[thread]))
                    division.of[slot->rank].penalties[thread] = thread;

    divide(&division);
    const ItemSlot *mine = division.slots;
    while (mine->rank != me)
        mine++;
    int cpu = threads[mine->item];
    division_free(&division);
    return cpu;
}

// Lists the rank's cores by rising penalty, and in the machine's order among equals.
static void list_my_cores(const CorePool *pool, const Division *division, int me,
                          Allotment *allotment) {
    const int *penalties = division->of[me].penalties;
    int worst = 0;
    for (int core = 0; core < pool->core_count; core++)
        worst = larger(worst, penalties[core]);
    CpuList *cores = &allotment->cores;
    for (int penalty = 0; penalty <= worst; penalty++)
        for (const ItemSlot *slot = division->slots; slot < division->slots_end; slot++)
            if (slot->rank == me && penalties[slot->item] == penalty) {
                allotment->penalties[cores->count] = penalty;
                cores->cpus[cores->count++] = choose_thread(pool, division, slot->item, me);
                allotment->shares_cores |= ranks_assigned_to(division, slot->item) > 1;
            }
}

static void allot_to_worker(const CorePool *pool, const RankResources *resources,
                            const GpuChoice *gpus, int me, Allotment *allotment) {
    Division division = division_new(pool->ranks, pool->core_count, true);
    for (int rank = 0; rank < pool->ranks; rank++) {
        const GpuIdentity *gpu =
            gpus[rank].index < 0 ? NULL : &resources[rank].gpus[gpus[rank].index];
        if (!resources[rank].sits_out)
            rate_cores(pool, rank, gpu, &division.of[rank]);
    }
    divide(&division);
    list_my_cores(pool, &division, me, allotment);
    allotment->quota = share_quotas(resources, &division, me);
    division_free(&division);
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

// A rank that sits out gets the cores of its mask that no working rank, and no lower rank, may use.
// Under a quota it gets none, since work on them would take time from the working ranks.
static void allot_leftovers(const CorePool *pool, const RankResources *resources, int me,
                            Allotment *allotment) {
    hwloc_bitmap_t taken = hwloc_bitmap_dup(pool->usable);
    for (int rank = 0; rank < me; rank++)
        hwloc_bitmap_or(taken, taken, pool->masks[rank]);
    CpuList *cores = &allotment->cores;
    if (resources[me].quota_count == 0)
        list_free_cores(pool->machine, pool->masks[me], taken, cores);
    allotment->is_coreless = cores->count == 0;
    if (allotment->is_coreless)
        cores->cpus[cores->count++] = hwloc_bitmap_first(pool->masks[me]);
    hwloc_bitmap_free(taken);
}

void machine_allot(const Machine *machine, const RankResources *resources, int ranks, int me,
                   Allotment *allotment) {
    GpuChoice *gpus = choose_gpus(machine, resources, ranks);
    *allotment = (Allotment){.gpu = gpus[me].index, .gpu_sharers = gpus[me].sharers};
    CorePool pool = pool_new(machine, resources, ranks);
    if (resources[me].sits_out)
        allot_leftovers(&pool, resources, me, allotment);
    else
        allot_to_worker(&pool, resources, gpus, me, allotment);
    pool_free(&pool);
    free(gpus);
}

void machine_idle_cores(const Machine *machine, const RankResources *resources, int ranks,
                        CpuList *idle) {
    CorePool pool = pool_new(machine, resources, ranks);
    idle->count = 0;
    list_free_cores(machine, hwloc_topology_get_allowed_cpuset(machine->topology), pool.usable,
                    idle);
    pool_free(&pool);
}

// `busy` threads need only the best `busy` cores, but a second job would choose those same ones.
// So all cores that are as good as the last of them are cut into spans, one for each thread on such
// a core, and Linux may move a thread within its span. Returns the index at which the i-th thread's
// span starts, or for i = busy the index at which the last span ends.
static int start_of_span(const Allotment *allotment, int busy, int i) {
    const int16_t *penalties = allotment->penalties;
    int first = busy - 1, end = busy;
    while (first > 0 && penalties[first - 1] == penalties[busy - 1])
        first--;
    while (end < allotment->cores.count && penalties[end] == penalties[busy - 1])
        end++;
    return i <= first ? i : first + (i - first) * (end - first) / (busy - first);
}

static CoreSpan span_of(const Allotment *allotment, int busy, int first, int end) {
    const int start = start_of_span(allotment, busy, first);
    return (CoreSpan){start, start_of_span(allotment, busy, end) - start};
}

void assign_roles(const Allotment *allotment, int host_cores, int threads, CoreRoles *roles) {
    const int16_t *cpus = allotment->cores.cpus;
    const int usable = larger(usable_cores(allotment), 1);
    const int reserved = larger(0, smaller(host_cores, usable - 1));
    roles->compute.count = threads > 0 ? smaller(threads, MAX_CPUS) : usable - reserved;
    const int computing = smaller(roles->compute.count, usable - reserved),
              busy = reserved + computing;
    roles->host.count = reserved;
    roles->host_span = span_of(allotment, busy, 0, reserved);
    roles->compute_span = span_of(allotment, busy, reserved, busy);
    for (int i = 0; i < reserved; i++)
        roles->host.cpus[i] = cpus[start_of_span(allotment, busy, i)];
    for (int i = 0; i < roles->compute.count; i++) {
        const int turn = reserved + i % computing;
        roles->compute_spans[i] = span_of(allotment, busy, turn, turn + 1);
        roles->compute.cpus[i] = cpus[roles->compute_spans[i].first];
    }
}

void cpu_list_format(const CpuList *list, char *text, size_t size) {
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    for (int i = 0; i < list->count; i++)
        hwloc_bitmap_set(cpus, list->cpus[i]);
    if ((size_t)hwloc_bitmap_list_snprintf(text, size, cpus) >= size) {
        // Keep as many whole ranges as leave room for the dots.
        size_t end = size > sizeof "..." ? size - sizeof "..." : 0;
        while (end > 0 && text[end - 1] != ',')
            end--;
        snprintf(text + end, size - end, "...");
    }
    hwloc_bitmap_free(cpus);
}
