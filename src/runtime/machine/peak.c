// Finds a core's make and its clock.
#include "peak.h"

#include "attribute.h"
#include "core_kinds.h"
#include "cpu_make.h"
#include "topology.h"

// hwloc notes some facts on the core's kind, and others on its package or the machine. "" if
// absent.
static const char *fact_about(const Machine *machine, int cpu, const char *name) {
    hwloc_obj_t thread = hwloc_get_pu_obj_by_os_index(machine->topology, (unsigned)cpu);
    if (!thread)
        return "";
    const int kind = hwloc_cpukinds_get_by_cpuset(machine->topology, thread->cpuset, 0);
    const char *of_kind = fact_about_kind(machine->topology, kind, name);
    if (of_kind)
        return of_kind;
    for (hwloc_obj_t part = thread; part; part = part->parent) {
        const char *value = hwloc_obj_get_info_by_name(part, name);
        if (value)
            return value;
    }
    return "";
}

static int number_about(const Machine *machine, int cpu, const char *name) {
    return (int)strtol(fact_about(machine, cpu, name), NULL, 0);
}

static bool is_here(const Machine *machine) {
    return hwloc_topology_is_thissystem(machine->topology);
}

// Older hwloc learns a core's type only from its x86 component, which hetlin leaves out.
static bool is_efficiency_core(const Machine *machine, int cpu) {
    const char *type = fact_about(machine, cpu, "CoreType");
    if (*type || !is_here(machine))
        return strcmp(type, "IntelAtom") == 0;
    hwloc_bitmap_t atoms = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(atoms, read_attribute("/sys/devices/cpu_atom/cpus").text);
    const bool listed = hwloc_bitmap_isset(atoms, (unsigned)cpu);
    hwloc_bitmap_free(atoms);
    return listed;
}

static int widest_vector_bits(const Machine *machine) {
#ifdef __x86_64__
    const bool hides_avx512 = !__builtin_cpu_supports("avx512f");
#else
    const bool hides_avx512 = false;
#endif
    return is_here(machine) && hides_avx512 ? 256 : 512;
}

static CpuMake make_of(const Machine *machine, int cpu) {
    const bool is_arm = *fact_about(machine, cpu, "CPUImplementer");
    return (CpuMake){
        .vendor = is_arm ? "Arm" : fact_about(machine, cpu, "CPUVendor"),
        .family = number_about(machine, cpu, is_arm ? "CPUImplementer" : "CPUFamilyNumber"),
        .model = number_about(machine, cpu, is_arm ? "CPUPart" : "CPUModelNumber"),
        .model_name = fact_about(machine, cpu, "CPUModel"),
        .is_efficiency_core = is_efficiency_core(machine, cpu),
        .widest_vector_bits = widest_vector_bits(machine),
    };
}

// Linux gives no name for Arm's.
const char *machine_cpu_model(const Machine *machine) {
    const CpuMake make = make_of(machine, hwloc_bitmap_first(machine->cores[0]->cpuset));
    return *make.model_name ? make.model_name : fma_units_of(&make).core;
}

// Each source of a clock gives MHz, or 0.

static double base_clock(const Machine *machine, int cpu) {
    return number_about(machine, cpu, "FrequencyBaseMHz");
}

// "... CPU @ 2.40GHz"
static double clock_in_name(const Machine *machine, int cpu) {
    const char *at = strchr(fact_about(machine, cpu, "CPUModel"), '@');
    if (!at)
        return 0;
    char *unit;
    const double gigahertz = strtod(at + 1, &unit);
    return strncmp(unit, "GHz", strlen("GHz")) == 0 ? 1e3 * gigahertz : 0;
}

// Where AMD's and Arm's servers state their base clock.
static double nominal_clock(const Machine *machine, int cpu) {
    if (!is_here(machine))
        return 0;
    return strtod(read_attribute("/sys/devices/system/cpu/cpu%d/acpi_cppc/nominal_freq", cpu).text,
                  NULL);
}

static double highest_clock(const Machine *machine, int cpu) {
    return number_about(machine, cpu, "FrequencyMaxMHz");
}

// All that most virtual machines tell.
static double current_clock(const Machine *machine, int cpu) {
    FILE *file = is_here(machine) ? fopen("/proc/cpuinfo", "re") : NULL;
    if (!file)
        return 0;
    int described = -1;
    double megahertz = 0;
    for (char line[256]; megahertz == 0 && fgets(line, sizeof line, file);) {
        sscanf(line, "processor : %d", &described);
        if (described == cpu)
            sscanf(line, "cpu MHz : %lf", &megahertz);
    }
    fclose(file);
    return megahertz;
}

static const struct {
    double (*megahertz)(const Machine *machine, int cpu);
    const char *name;
    bool is_fixed;
} CLOCKS[] = {{base_clock, "base clock", true},
              {clock_in_name, "base clock", true},
              {nominal_clock, "nominal clock", true},
              {highest_clock, "highest clock", true},
              {current_clock, "clock in /proc/cpuinfo", false}};

CorePeak machine_core_peak(const Machine *machine, int cpu) {
    const CpuMake make = make_of(machine, cpu);
    const FmaUnits units = fma_units_of(&make);
    CorePeak peak = {.flops_per_cycle = units.flops_per_cycle};
    const char *clock = "unknown clock";
    for (int i = 0; i < COUNT_OF(CLOCKS) && peak.hertz == 0; i++) {
        const double megahertz = CLOCKS[i].megahertz(machine, cpu);
        if (megahertz > 0) {
            peak.hertz = 1e6 * megahertz;
            peak.hertz_is_fixed = CLOCKS[i].is_fixed;
            clock = CLOCKS[i].name;
        }
    }
    snprintf(peak.basis, sizeof peak.basis, "%s; %s", units.text, clock);
    return peak;
}
