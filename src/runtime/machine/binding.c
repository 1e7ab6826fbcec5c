// Keeps threads on their cores, and memory beside them.
#include "topology.h"

void machine_bind_thread(const Machine *machine, const int16_t *cpus, int count) {
    if (count == 0 || !hwloc_topology_is_thissystem(machine->topology))
        return;
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    for (int i = 0; i < count; i++)
        hwloc_bitmap_set(set, cpus[i]);
    // A sandbox may forbid this. The thread then keeps the mask it had, and is only slower.
    hwloc_set_cpubind(machine->topology, set, HWLOC_CPUBIND_THREAD);
    hwloc_bitmap_free(set);
}

void machine_unbind_thread(const Machine *machine) {
    if (hwloc_topology_is_thissystem(machine->topology))
        hwloc_set_cpubind(machine->topology, machine->mask, HWLOC_CPUBIND_THREAD);
}

// Whether the mask has a thread of each allowed core of `part`, and of no other core.
static bool mask_fills(const Machine *machine, hwloc_obj_t part) {
    hwloc_const_cpuset_t allowed = hwloc_topology_get_allowed_cpuset(machine->topology);
    for (int core = 0; core < machine->core_count; core++) {
        hwloc_const_cpuset_t threads = machine->cores[core]->cpuset;
        if (hwloc_bitmap_intersects(threads, machine->mask) !=
            (hwloc_bitmap_intersects(threads, part->cpuset) &&
             hwloc_bitmap_intersects(threads, allowed)))
            return false;
    }
    return true;
}

const char *machine_binding(const Machine *machine) {
    static const struct {
        hwloc_obj_type_t type;
        const char *name;
    } units[] = {
        {HWLOC_OBJ_PU, "core"}, {HWLOC_OBJ_PACKAGE, "socket"}, {HWLOC_OBJ_NUMANODE, "NUMA node"}};
    for (int i = 0; i < COUNT_OF(units); i++) {
        hwloc_obj_t part = hwloc_get_next_obj_covering_cpuset_by_type(
            machine->topology, machine->mask, units[i].type, NULL);
        if (part && mask_fills(machine, part))
            return units[i].name;
    }
    return "";
}

// Only the first node of the nearest level: the others there are HBM or expanders.
static void add_local_node(hwloc_obj_t part, hwloc_nodeset_t nodes) {
    while (part && !part->memory_first_child)
        part = part->parent;
    if (part)
        hwloc_bitmap_or(nodes, nodes, part->memory_first_child->nodeset);
}

void machine_place_memory(const Machine *machine, const CpuList *near, void *memory,
                          int64_t bytes) {
    hwloc_topology_t topology = machine->topology;
    if (!hwloc_topology_is_thissystem(topology))
        return;
    hwloc_nodeset_t nodes = hwloc_bitmap_alloc();
    for (int i = 0; i < near->count; i++)
        add_local_node(hwloc_get_pu_obj_by_os_index(topology, near->cpus[i]), nodes);
    hwloc_bitmap_and(nodes, nodes, hwloc_topology_get_allowed_nodeset(topology));
    // Interleaving, even over one node, spills to other nodes when these are full.
    if (!hwloc_bitmap_iszero(nodes))
        hwloc_set_area_membind(topology, memory, bytes, nodes, HWLOC_MEMBIND_INTERLEAVE,
                               HWLOC_MEMBIND_BYNODESET);
    hwloc_bitmap_free(nodes);
}
