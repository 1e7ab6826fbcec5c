// hwloc makes a kind of each clock that it finds, and the like cores of one server may differ by a
// few MHz. Sharing such kinds out evenly would spread every rank over all the sockets.
#include "core_kinds.h"

#include "hetlin/basics.h"

#include <math.h>
#include <string.h>

// Figures that differ by less than this fraction are those of like cores.
static const double NEAR = 0.1;

const char *fact_about_kind(hwloc_topology_t topology, int kind, const char *name) {
    unsigned count = 0;
    struct hwloc_info_s *facts = NULL;
    if (kind >= 0)
        hwloc_cpukinds_get_info(topology, (unsigned)kind, NULL, NULL, &count, &facts, 0);
    for (unsigned i = 0; i < count; i++)
        if (strcmp(facts[i].name, name) == 0)
            return facts[i].value;
    return NULL;
}

// Kinds with no figure to compare are taken to differ, as hwloc says.
static bool are_near(hwloc_topology_t topology, int kind, int other) {
    static const char *const figures[] = {"FrequencyMaxMHz", "FrequencyBaseMHz", "LinuxCapacity"};
    const char *type = fact_about_kind(topology, kind, "CoreType"),
               *other_type = fact_about_kind(topology, other, "CoreType");
    if (type && other_type && strcmp(type, other_type) != 0)
        return false;
    bool compared = false;
    for (int i = 0; i < COUNT_OF(figures); i++) {
        const char *first = fact_about_kind(topology, kind, figures[i]),
                   *second = fact_about_kind(topology, other, figures[i]);
        if (!first || !second)
            continue;
        const double a = strtod(first, NULL), b = strtod(second, NULL);
        if (fabs(a - b) >= NEAR * fmax(a, b))
            return false;
        compared = true;
    }
    return compared;
}

// Kinds that hwloc can rank are numbered from the slowest.
int core_slowness(hwloc_topology_t topology, hwloc_const_cpuset_t core) {
    int kind = hwloc_cpukinds_get_by_cpuset(topology, core, 0), efficiency = -1, slowness = 0;
    if (kind >= 0)
        hwloc_cpukinds_get_info(topology, kind, NULL, &efficiency, NULL, NULL, 0);
    for (; efficiency >= 0 && kind + 1 < hwloc_cpukinds_get_nr(topology, 0); kind++)
        slowness += !are_near(topology, kind, kind + 1);
    return slowness;
}
