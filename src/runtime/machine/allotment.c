// Gives each rank its cores, once it has its GPU.
#include "division.h"
#include "topology.h"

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

// What a rank does with its cores, and how they are written.

// The best `busy` cores would do for as many threads. But another process would choose the same, so
// the cores as good as the last of them are cut into a piece for each thread that gets such a core,
// and within its piece the kernel moves a thread to a core that is free. Returns where the i-th
// thread's cores begin, or for i = busy where the last one's end.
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

// Ends the text in "...", after as many whole ranges as leave room for that.
static void mark_cut(char *text, size_t size) {
    size_t end = size > sizeof "..." ? size - sizeof "..." : 0;
    while (end > 0 && text[end - 1] != ',')
        end--;
    snprintf(text + end, size - end, "...");
}

void cpu_list_format(const CpuList *list, char *text, size_t size) {
    if (size == 0)
        return;
    bool listed[MAX_CPUS + 1] = {false};
    for (int i = 0; i < list->count; i++)
        listed[list->cpus[i]] = true;
    text[0] = '\0';
    for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
        if (!listed[cpu])
            continue;
        int first = cpu;
        while (listed[cpu + 1])
            cpu++;
        size_t used = strlen(text), room = size - used;
        const char *comma = used ? "," : "";
        int length = first == cpu ? snprintf(text + used, room, "%s%d", comma, cpu)
                                  : snprintf(text + used, room, "%s%d-%d", comma, first, cpu);
        if ((size_t)length >= room) {
            mark_cut(text, size);
            return;
        }
    }
}
