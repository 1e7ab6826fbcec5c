#include "division.h"
#include "topology.h"

#include <string.h>

// Cards of one model differ a little in their clocks, which is no reason to prefer one.
static const double CLEARLY_FASTER = 1.25;

typedef struct {
    const GpuIdentity *identity;
    hwloc_obj_t place;
    double centre; // of the cores near it
    int turn;      // when it comes into use, other things being equal; from 1
    int crowding;  // how much of its path to memory it shares with the GPUs before its turn
} Gpu;

// The GPUs that any rank sees, each once, in the order of the cores near them.
typedef struct {
    int count;
    Gpu *gpus;
} Census;

static int find_gpu(const Census *census, const GpuIdentity *identity) {
    for (int i = 0; i < census->count; i++)
        if (strncmp(census->gpus[i].identity->uuid, identity->uuid, sizeof identity->uuid) == 0)
            return i;
    return -1;
}

static int by_position(const void *left, const void *right) {
    const Gpu *a = left, *b = right;
    if (a->centre != b->centre)
        return a->centre < b->centre ? -1 : 1;
    int order = strcmp(a->identity->pci_address, b->identity->pci_address);
    return order ? order : strcmp(a->identity->uuid, b->identity->uuid);
}

static Census take_census(const Machine *machine, const RankOffer *offers, int ranks) {
    hwloc_const_cpuset_t all_cpus = hwloc_topology_get_topology_cpuset(machine->topology);
    Census census = {0, new_array((int64_t)ranks * MAX_GPUS, sizeof(Gpu))};
    for (int rank = 0; rank < ranks; rank++)
        for (int i = 0; i < offers[rank].gpu_count; i++) {
            const GpuIdentity *identity = &offers[rank].gpus[i];
            if (find_gpu(&census, identity) >= 0)
                continue;
            hwloc_obj_t place = locate_gpu(machine, identity);
            census.gpus[census.count++] = (Gpu){.identity = identity,
                                                .place = place,
                                                .centre = centre_near(machine, place, all_cpus)};
        }
    qsort(census.gpus, census.count, sizeof(Gpu), by_position);
    return census;
}

// Bridges, NUMA domains and sockets that lie above both.
static int shared_ancestors(hwloc_obj_t a, hwloc_obj_t b) {
    int count = 0;
    for (; a; a = a->parent)
        for (hwloc_obj_t above = b; above; above = above->parent)
            count += above == a;
    return count;
}

static bool comes_before(const Gpu *a, const Gpu *b) {
    double rate = a->identity->nominal_rates[FP64], other_rate = b->identity->nominal_rates[FP64];
    if (rate > CLEARLY_FASTER * other_rate || other_rate > CLEARLY_FASTER * rate)
        return rate > other_rate;
    return a->crowding < b->crowding;
}

// The fastest first; then each as far as can be from those before it.
static void take_turns(Census *census) {
    Gpu *end = census->gpus + census->count;
    for (int turn = 1;; turn++) {
        Gpu *next = NULL;
        for (Gpu *gpu = census->gpus; gpu < end; gpu++)
            if (!gpu->turn && (!next || comes_before(gpu, next)))
                next = gpu;
        if (!next)
            return;
        next->turn = turn;
        for (Gpu *gpu = census->gpus; gpu < end; gpu++)
            gpu->crowding += shared_ancestors(gpu->place, next->place);
    }
}

static void claim_gpus(const Machine *machine, const Census *census, const RankOffer *offer,
                       Claim *claim) {
    hwloc_bitmap_t cpus = offered_cpus(machine, offer);
    claim->centre = centre_near(machine, hwloc_get_root_obj(machine->topology), cpus);
    for (int i = 0; i < offer->gpu_count; i++) {
        int item = find_gpu(census, &offer->gpus[i]);
        const Gpu *gpu = &census->gpus[item];
        claim->penalties[item] = distance_from(gpu->place, cpus) * census->count + gpu->turn - 1;
    }
    hwloc_bitmap_free(cpus);
}

// Slots the spare ranks or the others, on GPUs that have no rank yet.
static void add_slots(const Machine *machine, const Census *census, const RankOffer *offers,
                      int ranks, bool spare, Assignment *assignment) {
    Claims claims = claims_new(ranks, census->count, false);
    for (int rank = 0; rank < ranks; rank++) {
        if (offers[rank].is_spare == spare)
            claim_gpus(machine, census, &offers[rank], &claims.claims[rank]);
        for (int i = 0; i < assignment->count; i++)
            claims.claims[rank].penalties[assignment->slots[i].item] = FORBIDDEN;
    }
    Assignment added = divide(&claims);
    for (int i = 0; i < added.count; i++)
        if (added.slots[i].rank != NOBODY)
            assignment->slots[assignment->count++] = added.slots[i];
    free(added.slots);
    claims_free(&claims);
}

static Assignment map_ranks(const Machine *machine, Census *census, const RankOffer *offers,
                            int ranks) {
    take_turns(census);
    Assignment assignment = {0, new_array(ranks, sizeof(Slot))};
    add_slots(machine, census, offers, ranks, false, &assignment);
    add_slots(machine, census, offers, ranks, true, &assignment);
    return assignment;
}

GpuChoice *choose_gpus(const Machine *machine, const RankOffer *offers, int ranks) {
    Census census = take_census(machine, offers, ranks);
    Assignment assignment = map_ranks(machine, &census, offers, ranks);
    GpuChoice *choices = new_array(ranks, sizeof *choices);
    for (int rank = 0; rank < ranks; rank++)
        choices[rank].index = -1;
    for (const Slot *slot = assignment.slots; slot < assignment.slots + assignment.count; slot++) {
        int index = 0;
        while (find_gpu(&census, &offers[slot->rank].gpus[index]) != slot->item)
            index++;
        choices[slot->rank] = (GpuChoice){index, ranks_assigned_to(&assignment, slot->item)};
    }
    free(assignment.slots);
    free(census.gpus);
    return choices;
}

int machine_idle_gpus(const Machine *machine, const RankOffer *offers, int ranks, String *names) {
    Census census = take_census(machine, offers, ranks);
    Assignment assignment = map_ranks(machine, &census, offers, ranks);
    int idle = 0;
    names->text[0] = '\0';
    for (int item = 0; item < census.count; item++) {
        if (ranks_assigned_to(&assignment, item) > 0)
            continue;
        const GpuIdentity *gpu = census.gpus[item].identity;
        size_t used = strlen(names->text), room = sizeof names->text - used;
        if ((size_t)snprintf(names->text + used, room, "%s%s at %s", idle ? ", " : "", gpu->model,
                             gpu->pci_address) >= room)
            memcpy(names->text + sizeof names->text - sizeof "...", "...", sizeof "...");
        idle++;
    }
    free(assignment.slots);
    free(census.gpus);
    return idle;
}
