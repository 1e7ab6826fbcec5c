// Decides which rank drives which GPU.
#include "topology.h"

// Cards of one model differ a little in their clocks, which is no reason to prefer one.
static const double CLEARLY_FASTER = 1.25;

typedef struct {
    const GpuIdentity *identity;
    hwloc_obj_t place;
    double centre;   // of the cores near it
    int position;    // in the order in which GPUs are used, other things being equal; from 1
    int shared_path; // how much of its path to memory it shares with the GPUs before it
    int sharers;     // ranks that drive it
} NodeGpu;

// The GPUs that any rank sees, each once, in the order of the cores near them.
typedef struct {
    const Machine *machine;
    const RankResources *resources;
    int ranks, count;
    NodeGpu *gpus;
    GpuChoice *choices; // by rank
} NodeGpus;

static int find_gpu(const NodeGpus *node, const GpuIdentity *identity) {
    for (int i = 0; i < node->count; i++)
        if (strncmp(node->gpus[i].identity->uuid, identity->uuid, sizeof identity->uuid) == 0)
            return i;
    return -1;
}

static int by_centre(const void *left, const void *right) {
    const NodeGpu *a = left, *b = right;
    if (a->centre != b->centre)
        return compare_numbers(a->centre, b->centre);
    int order = strcmp(a->identity->pci_address, b->identity->pci_address);
    return order ? order : strcmp(a->identity->uuid, b->identity->uuid);
}

static void list_node_gpus(NodeGpus *node) {
    hwloc_const_cpuset_t all_cpus = hwloc_topology_get_topology_cpuset(node->machine->topology);
    for (int rank = 0; rank < node->ranks; rank++)
        for (int i = 0; i < node->resources[rank].gpu_count; i++) {
            const GpuIdentity *identity = &node->resources[rank].gpus[i];
            if (find_gpu(node, identity) >= 0)
                continue;
            hwloc_obj_t place = locate_gpu(node->machine, identity);
            const double centre = centre_near(node->machine, place, all_cpus);
            node->gpus[node->count++] = (NodeGpu){identity, place, .centre = centre};
        }
    qsort(node->gpus, node->count, sizeof(NodeGpu), by_centre);
}

// Counts the bridges, NUMA domains and sockets that lie above both.
static int shared_ancestors(hwloc_obj_t a, hwloc_obj_t b) {
    int count = 0;
    for (; a; a = a->parent)
        for (hwloc_obj_t above = b; above; above = above->parent)
            count += above == a;
    return count;
}

static bool comes_before(const NodeGpu *a, const NodeGpu *b) {
    double rate = a->identity->nominal_rates[FP64], other_rate = b->identity->nominal_rates[FP64];
    if (rate > CLEARLY_FASTER * other_rate || other_rate > CLEARLY_FASTER * rate)
        return rate > other_rate;
    return a->shared_path < b->shared_path;
}

// Puts the fastest GPU first, and each later one as far as possible from those before it.
static void order_gpus(NodeGpus *node) {
    NodeGpu *end = node->gpus + node->count;
    for (int position = 1;; position++) {
        NodeGpu *next = NULL;
        for (NodeGpu *gpu = node->gpus; gpu < end; gpu++)
            if (!gpu->position && (!next || comes_before(gpu, next)))
                next = gpu;
        if (!next)
            return;
        next->position = position;
        for (NodeGpu *gpu = node->gpus; gpu < end; gpu++)
            gpu->shared_path += shared_ancestors(gpu->place, next->place);
    }
}

static void rate_gpus(const NodeGpus *node, const RankResources *resources,
                      Preferences *preferences) {
    const Machine *machine = node->machine;
    hwloc_bitmap_t cpus = rank_cpus(machine, resources);
    preferences->centre = centre_near(machine, hwloc_get_root_obj(machine->topology), cpus);
    for (int i = 0; i < resources->gpu_count; i++) {
        int item = find_gpu(node, &resources->gpus[i]);
        const NodeGpu *gpu = &node->gpus[item];
        if (gpu->sharers == 0)
            preferences->penalties[item] =
                distance_from(gpu->place, cpus) * node->count + gpu->position - 1;
    }
    hwloc_bitmap_free(cpus);
}

// Gives GPUs that have no rank yet to the spare ranks, or else to the working ones.
static void assign_gpus(NodeGpus *node, bool spare) {
    Division division = division_new(node->ranks, node->count, false);
    for (int rank = 0; rank < node->ranks; rank++)
        if (node->resources[rank].is_spare == spare)
            rate_gpus(node, &node->resources[rank], &division.of[rank]);
    divide(&division);
    for (const ItemSlot *slot = division.slots; slot < division.slots_end; slot++) {
        if (slot->rank == NOBODY)
            continue;
        int index = 0;
        while (find_gpu(node, &node->resources[slot->rank].gpus[index]) != slot->item)
            index++;
        node->gpus[slot->item].sharers = ranks_assigned_to(&division, slot->item);
        node->choices[slot->rank] = (GpuChoice){index, node->gpus[slot->item].sharers};
    }
    division_free(&division);
}

// The caller frees `gpus` and `choices`.
static NodeGpus divide_gpus(const Machine *machine, const RankResources *resources, int ranks) {
    NodeGpus node = {machine, resources, ranks,
                     .gpus = new_array((int64_t)ranks * MAX_GPUS, sizeof(NodeGpu)),
                     .choices = new_array(ranks, sizeof(GpuChoice))};
    for (int rank = 0; rank < ranks; rank++)
        node.choices[rank].index = -1;
    list_node_gpus(&node);
    order_gpus(&node);
    assign_gpus(&node, false);
    assign_gpus(&node, true);
    return node;
}

GpuChoice *choose_gpus(const Machine *machine, const RankResources *resources, int ranks) {
    const NodeGpus node = divide_gpus(machine, resources, ranks);
    free(node.gpus);
    return node.choices;
}

int machine_idle_gpus(const Machine *machine, const RankResources *resources, int ranks,
                      String *names) {
    const NodeGpus node = divide_gpus(machine, resources, ranks);
    int idle = 0;
    names->text[0] = '\0';
    for (int item = 0; item < node.count; item++) {
        if (node.gpus[item].sharers > 0)
            continue;
        const GpuIdentity *gpu = node.gpus[item].identity;
        size_t used = strlen(names->text), room = sizeof names->text - used;
        if ((size_t)snprintf(names->text + used, room, "%s%s at %s", idle ? ", " : "", gpu->model,
                             gpu->pci_address) >= room)
            memcpy(names->text + sizeof names->text - sizeof "...", "...", sizeof "...");
        idle++;
    }
    free(node.gpus);
    free(node.choices);
    return idle;
}
