// Decides which rank drives which GPU.
#include "division.h"
#include "topology.h"

// Cards of one model differ a little in their clocks, which is no reason to prefer one.
static const double CLEARLY_FASTER = 1.25;

typedef struct {
    const GpuIdentity *identity;
    hwloc_obj_t place;
    double centre;   // of the cores near it
    int position;    // in the order in which GPUs are used, other things being equal; from 1
    int shared_path; // how much of its path to memory it shares with the GPUs before it
} NodeGpu;

// The GPUs that any rank sees, each once, in the order of the cores near them.
typedef struct {
    int count;
    NodeGpu *gpus;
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
        return a->centre < b->centre ? -1 : 1;
    int order = strcmp(a->identity->pci_address, b->identity->pci_address);
    return order ? order : strcmp(a->identity->uuid, b->identity->uuid);
}

static NodeGpus list_node_gpus(const Machine *machine, const RankResources *resources, int ranks) {
    hwloc_const_cpuset_t all_cpus = hwloc_topology_get_topology_cpuset(machine->topology);
    NodeGpus node = {0, new_array((int64_t)ranks * MAX_GPUS, sizeof(NodeGpu))};
    for (int rank = 0; rank < ranks; rank++)
        for (int i = 0; i < resources[rank].gpu_count; i++) {
            const GpuIdentity *identity = &resources[rank].gpus[i];
            if (find_gpu(&node, identity) >= 0)
                continue;
            hwloc_obj_t place = locate_gpu(machine, identity);
            node.gpus[node.count++] = (NodeGpu){.identity = identity,
                                                .place = place,
                                                .centre = centre_near(machine, place, all_cpus)};
        }
    qsort(node.gpus, node.count, sizeof(NodeGpu), by_centre);
    return node;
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

static void rate_gpus(const Machine *machine, const NodeGpus *node, const RankResources *resources,
                      Preferences *preferences) {
    hwloc_bitmap_t cpus = rank_cpus(machine, resources);
    preferences->centre = centre_near(machine, hwloc_get_root_obj(machine->topology), cpus);
    for (int i = 0; i < resources->gpu_count; i++) {
        int item = find_gpu(node, &resources->gpus[i]);
        const NodeGpu *gpu = &node->gpus[item];
        preferences->penalties[item] =
            distance_from(gpu->place, cpus) * node->count + gpu->position - 1;
    }
    hwloc_bitmap_free(cpus);
}

// Assigns either the spare ranks or the working ones to GPUs that have no rank yet.
static void add_slots(const Machine *machine, const NodeGpus *node, const RankResources *resources,
                      int ranks, bool spare, Assignment *assignment) {
    DivisionProblem problem = division_problem_new(ranks, node->count, false);
    for (int rank = 0; rank < ranks; rank++) {
        if (resources[rank].is_spare == spare)
            rate_gpus(machine, node, &resources[rank], &problem.of[rank]);
        for (int i = 0; i < assignment->count; i++)
            problem.of[rank].penalties[assignment->slots[i].item] = FORBIDDEN;
    }
    Assignment added = divide(&problem);
    for (int i = 0; i < added.count; i++)
        if (added.slots[i].rank != NOBODY)
            assignment->slots[assignment->count++] = added.slots[i];
    free(added.slots);
    division_problem_free(&problem);
}

static Assignment assign_gpus(const Machine *machine, NodeGpus *node,
                              const RankResources *resources, int ranks) {
    order_gpus(node);
    Assignment assignment = {0, new_array(ranks, sizeof(ItemSlot))};
    add_slots(machine, node, resources, ranks, false, &assignment);
    add_slots(machine, node, resources, ranks, true, &assignment);
    return assignment;
}

GpuChoice *choose_gpus(const Machine *machine, const RankResources *resources, int ranks) {
    NodeGpus node = list_node_gpus(machine, resources, ranks);
    Assignment assignment = assign_gpus(machine, &node, resources, ranks);
    GpuChoice *choices = new_array(ranks, sizeof *choices);
    for (int rank = 0; rank < ranks; rank++)
        choices[rank].index = -1;
    for (const ItemSlot *slot = assignment.slots; slot < assignment.slots + assignment.count;
         slot++) {
        int index = 0;
        while (find_gpu(&node, &resources[slot->rank].gpus[index]) != slot->item)
            index++;
        choices[slot->rank] = (GpuChoice){index, ranks_assigned_to(&assignment, slot->item)};
    }
    free(assignment.slots);
    free(node.gpus);
    return choices;
}

int machine_idle_gpus(const Machine *machine, const RankResources *resources, int ranks,
                      String *names) {
    NodeGpus node = list_node_gpus(machine, resources, ranks);
    Assignment assignment = assign_gpus(machine, &node, resources, ranks);
    int idle = 0;
    names->text[0] = '\0';
    for (int item = 0; item < node.count; item++) {
        if (ranks_assigned_to(&assignment, item) > 0)
            continue;
        const GpuIdentity *gpu = node.gpus[item].identity;
        size_t used = strlen(names->text), room = sizeof names->text - used;
        if ((size_t)snprintf(names->text + used, room, "%s%s at %s", idle ? ", " : "", gpu->model,
                             gpu->pci_address) >= room)
            memcpy(names->text + sizeof names->text - sizeof "...", "...", sizeof "...");
        idle++;
    }
    free(assignment.slots);
    free(node.gpus);
    return idle;
}
