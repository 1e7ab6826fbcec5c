// How much memory a rank may count on, of its node and of its GPU.
#include "budget.h"
#include "base/say.h"

#include <malloc.h>
#include <math.h>

// Free memory drifts, and a reproducible layout must not drift with it: keep the first 6 bits.
static double steadied(const Rig *rig, double bytes) {
    const double unit = exp2(floor(log2(fmax(bytes, 1))) - 5);
    return rig->request->reproducible ? floor(bytes / unit) * unit : bytes;
}

bool rig_gpu_is_integrated(const Rig *rig) {
    return rig->profile.gpu.memory_kind == MEMORY_INTEGRATED;
}

static int64_t part_of_gpu(const Rig *rig) {
    return rig->profile.gpu.memory_bytes / rig->allotment.gpu_sharers;
}

// An integrated GPU's margin comes out of the host's memory.
static double free_on_node(const Rig *rig) {
    const Group node = rig->job->node;
    const int64_t available = host_memory_available("", rig->profile.gpu.memory_kind);
    const int64_t margin = rig_gpu_is_integrated(rig) ? gpu_margin(part_of_gpu(rig)) : 0;
    const double least = group_reduce_one(node, REDUCE_MIN, (double)available);
    return fmax(least - group_reduce_one(node, REDUCE_SUM, (double)margin), 0);
}

double working_bytes(int threads) {
    enum { PER_RANK = 8 << 20, PER_THREAD = 16 << 20 };
    return PER_RANK + (double)threads * PER_THREAD;
}

// What a rank may yet map, once its team has started: the kernels' buffers, a checkpoint's ring and
// thread, and MPI's segment for each rank of the node.
static double addresses_to_come(const Rig *rig) {
    enum { PER_RANK = 32 << 20, PER_THREAD = 8 << 20, PER_NEIGHBOUR = 8 << 20 };
    return PER_RANK + (double)(rig->cpu ? rig->cpu->threads : 0) * PER_THREAD +
           (double)(rig->job->node.size - 1) * PER_NEIGHBOUR;
}

static double left_of(const Rig *rig, int64_t room) {
    return room == INT64_MAX ? INFINITY
                             : steadied(rig, fmax((double)room - addresses_to_come(rig), 0));
}

double rig_process_bytes(const Rig *rig) {
    const ProcessRoom room = process_room();
    return left_of(rig, smaller(room.addresses, room.data));
}

static double within_limits(const Rig *rig, double free_bytes) {
    const Group node = rig->job->node;
    const double by_process = group_reduce_one(node, REDUCE_MIN, rig_process_bytes(rig));
    return fmin(steadied(rig, free_bytes), node.size * by_process);
}

double rig_node_bytes(const Rig *rig) {
    return within_limits(rig, free_on_node(rig));
}

// Free memory falls as the ranks touch their working bytes, which a test's need counts already. So
// they are added back, as far as they explain a fall since the job began.
static double room_on_node(const Rig *rig, int threads) {
    const double grown = (double)larger(process_resident_bytes() - rig->first_resident_bytes, 0);
    const double in_use =
        group_reduce_one(rig->job->node, REDUCE_SUM, fmin(grown, working_bytes(threads)));
    const double now = free_on_node(rig);
    return steadied(rig, fmax(now, fmin(now + in_use, rig->first_free_bytes)));
}

Room rig_room(const Rig *rig) {
    const ProcessRoom own = process_room();
    return (Room){room_on_node(rig, rig->cpu->threads), left_of(rig, own.addresses),
                  left_of(rig, own.data)};
}

// By the time of the test, the addresses to come may be taken, and rig_room still leaves as many.
Room rig_room_to_size_for(const Rig *rig, double share) {
    const Room room = rig_room(rig);
    const double taken = addresses_to_come(rig);
    return (Room){share * room.node, share * (room.addresses - taken), share * (room.data - taken)};
}

bool rig_can_hold_team(const Rig *rig, int threads, Reason *why) {
    const Job *job = rig->job;
    if (group_reduce_one(job->all, REDUCE_MAX, !rig->cpu || threads > rig->cpu->threads) == 0)
        return true;
    const double copies = (double)blas_bytes_to_copy(rig->blas, threads);
    double sums[] = {working_bytes(threads) + copies, threads, copies};
    group_reduce(job->node, REDUCE_SUM, sums, COUNT_OF(sums));
    const double need = sums[0], room = room_on_node(rig, threads);
    return group_agree(
        job->all,
        need <= room ||
            refuse(why,
                   "%s needs %s of memory for %.0f thread%s%s, before any matrix, and has %s; "
                   "lower --threads, or start fewer ranks",
                   job->host, format_bytes(need).text, sums[1], plural((int64_t)sums[1]),
                   sums[2] > 0 ? " and their copies of the BLAS" : "", format_bytes(room).text),
        why);
}

// CUDA's count of free memory leaves out page cache. On an integrated GPU that may be most of the
// memory, so the kernel's count, `part_of_node`, takes its place.
static double fair_gpu_bytes(const Rig *rig, double part_of_node) {
    if (rig_gpu_is_integrated(rig))
        return fmin(part_of_node, (double)(part_of_gpu(rig) - gpu_margin(part_of_gpu(rig))));
    const int sharers = rig->allotment.gpu_sharers;
    const int64_t cache = gpu_reclaimable_cache("", &rig->profile.gpu) / sharers;
    return (double)(rig->gpu->free_bytes(rig->gpu, sharers) + cache);
}

void rig_budget_memory(Rig *rig) {
    const Group node = rig->job->node;
    // glibc would reserve 64 MiB of addresses for each thread's own heap.
    if (process_room().addresses < INT64_MAX)
        mallopt(M_ARENA_MAX, 1);
    rig->first_resident_bytes = process_resident_bytes();
    rig->first_free_bytes = free_on_node(rig);
    const double node_bytes = within_limits(rig, rig->first_free_bytes);
    const double integrated = group_reduce_one(node, REDUCE_SUM, rig_gpu_is_integrated(rig));
    rig->profile.host_bytes = (int64_t)node_bytes / node.size;
    if (!rig->gpu)
        return;
    const int64_t fair =
        (int64_t)steadied(rig, fair_gpu_bytes(rig, node_bytes / fmax(integrated, 1)));
    const int64_t asked = rig->settings.gpu_memory;
    rig->profile.gpu_budget = larger(asked == AUTOMATIC ? fair : smaller(asked, fair), 1);
}
