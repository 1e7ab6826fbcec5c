// What like nodes typically say of their state, and where one node says something else.
#include "base/units.h"
#include "condition.h"

// A clock or a limit is low under this share of what it is held against.
static const double LOW_SHARE = 0.95;
// A device is hot from this temperature on, if it is also so much above the typical one.
enum { HOT_CELSIUS = 75, HOTTER_BY = 15 };
// Correcting a stray error is what ECC is for.
enum { MANY_CORRECTED_ERRORS = 10 };
// These need a fault of cooling or of the power supply. A sound GPU under load is at its power cap,
// and NVML may report a plain hardware slowdown whenever the clock changes.
enum { GRAVE_THROTTLING = THROTTLE_THERMAL | THROTTLE_HARDWARE_THERMAL | THROTTLE_POWER_BRAKE };

static bool is_worse_when_high(ConditionFigure figure) {
    return figure == CPU_CELSIUS || figure == CPU_THROTTLE_EVENTS || figure == GPU_CELSIUS;
}

// NaN if it is not known. `gpu` matters only for a GPU's figure.
static double figure_of(const NodeCondition *node, int gpu, ConditionFigure figure) {
    const CpuCondition *cpu = &node->cpu;
    const GpuCondition *is = &node->gpus[gpu].is;
    if (figure == CPU_THROTTLE_EVENTS)
        return cpu->knows_throttling ? (double)cpu->throttle_events : NAN;
    const double values[CONDITION_FIGURE_COUNT] = {
        [CPU_MHZ] = cpu->mean_mhz,           [CPU_LIMIT_MHZ] = cpu->limit_mhz,
        [CPU_CELSIUS] = cpu->most_celsius,   [GPU_MHZ] = is->mean_mhz,
        [GPU_MEMORY_MHZ] = is->memory_mhz,   [GPU_CELSIUS] = is->most_celsius,
        [GPU_LIMIT_WATTS] = is->limit_watts, [GPU_LINK_SPEED] = link_speed(is->link),
    };
    return values[figure] > 0 ? values[figure] : NAN;
}

// Nodes are compared by their worst GPUs, since one slot may be narrower or warmer in all of them.
static double worst_of(const NodeCondition *node, ConditionFigure figure) {
    double worst = figure_of(node, 0, figure);
    for (int gpu = 1; figure >= GPU_MHZ && gpu < node->gpu_count; gpu++)
        worst = (is_worse_when_high(figure) ? fmax : fmin)(worst, figure_of(node, gpu, figure));
    return worst;
}

// Of two in the middle it is the better, so that the worse of two nodes stands out. A node without
// peers has its GPUs compared with each other.
static double median_of(const NodeCondition *const *nodes, int count, ConditionFigure figure) {
    const int asked = count == 1 ? nodes[0]->gpu_count + (nodes[0]->gpu_count == 0) : count;
    double *values = new_array(asked, sizeof *values);
    int known = 0;
    for (int i = 0; i < asked; i++) {
        values[known] = count == 1 ? figure_of(nodes[0], i, figure) : worst_of(nodes[i], figure);
        known += !isnan(values[known]);
    }
    qsort(values, known, sizeof *values, ascending);
    const double median = 2 * known > asked ? values[(known - is_worse_when_high(figure)) / 2] : 0;
    free(values);
    return median;
}

static int count_governor(const NodeCondition *const *nodes, int count, const char *governor) {
    int having = 0;
    for (int i = 0; i < count; i++)
        having += strcmp(nodes[i]->cpu.governor, governor) == 0;
    return having;
}

// Boyer and Moore's vote finds the only one that can have a majority. `performance` wins a tie.
static const char *majority_governor(const NodeCondition *const *nodes, int count) {
    if (count > 0 && 2 * count_governor(nodes, count, "performance") >= count)
        return "performance";
    const char *leader = "";
    for (int i = 0, lead = 0; i < count; i++) {
        if (lead == 0)
            leader = nodes[i]->cpu.governor;
        lead += strcmp(nodes[i]->cpu.governor, leader) == 0 ? 1 : -1;
    }
    return 2 * count_governor(nodes, count, leader) > count ? leader : "";
}

static uint64_t majority_reasons(const NodeCondition *const *nodes, int count) {
    int having[64] = {0};
    uint64_t most = 0;
    for (int i = 0; i < count; i++) {
        uint64_t reasons = 0;
        for (int gpu = 0; gpu < nodes[i]->gpu_count; gpu++)
            reasons |= nodes[i]->gpus[gpu].is.throttle_reasons;
        for (int bit = 0; bit < COUNT_OF(having); bit++)
            if (reasons >> bit & 1 && 2 * ++having[bit] > count)
                most |= UINT64_C(1) << bit;
    }
    return most;
}

static PcieLink link_of_speed(const NodeCondition *const *nodes, int count, double speed) {
    for (int i = 0; i < count; i++)
        for (int gpu = 0; gpu < nodes[i]->gpu_count; gpu++)
            if (link_speed(nodes[i]->gpus[gpu].is.link) == speed)
                return nodes[i]->gpus[gpu].is.link;
    return (PcieLink){0};
}

TypicalCondition typical_condition(const NodeCondition *const *nodes, int count) {
    TypicalCondition typical = {.nodes = count, .throttle_reasons = majority_reasons(nodes, count)};
    snprintf(typical.governor, sizeof typical.governor, "%s", majority_governor(nodes, count));
    for (ConditionFigure figure = 0; figure < CONDITION_FIGURE_COUNT; figure++)
        typical.medians[figure] = median_of(nodes, count, figure);
    typical.link = link_of_speed(nodes, count, typical.medians[GPU_LINK_SPEED]);
    return typical;
}

// What most nodes share cannot explain why one is slower than they are, so it is listed last.
typedef struct {
    const TypicalCondition *typical;
    Arena *arena;
    Texts own, shared;
} Causes;

static void add_cause(Causes *causes, bool is_typical, String clause) {
    const bool is_shared = is_typical && causes->typical->nodes > 1;
    if (is_shared)
        string_append(&clause, ", ", "as on most nodes");
    Texts *list = is_shared ? &causes->shared : &causes->own;
    APPEND(causes->arena, *list, arena_text(causes->arena, clause.text));
}

static bool is_low(double figure, double against) {
    return figure > 0 && figure < LOW_SHARE * against;
}

// A limit is named if it is under the typical one. One under the device's own maximum is named too
// if it held the device back.
static void name_limit(Causes *causes, ConditionFigure figure, const char *subject, double limit,
                       double maximum, bool was_reached) {
    const char *unit = figure == GPU_LIMIT_WATTS ? "W" : "MHz";
    const double typical = causes->typical->medians[figure];
    const bool stands_out = is_low(limit, typical);
    if (is_low(limit, maximum) && (stands_out || was_reached))
        add_cause(causes, !stands_out && typical > 0,
                  string_printf("%s %.0f %s, of %.0f %s", subject, limit, unit, maximum, unit));
    else if (stands_out)
        add_cause(causes, false,
                  string_printf("%s %.0f %s, where most have %.0f %s", subject, limit, unit,
                                typical, unit));
}

static void name_clock(Causes *causes, ConditionFigure figure, const char *subject, double mhz,
                       const char *remark) {
    const double typical = causes->typical->medians[figure];
    if (is_low(mhz, typical))
        add_cause(causes, false,
                  string_printf("%s ran at %.0f MHz%s, where most ran at %.0f MHz", subject, mhz,
                                remark, typical));
}

static void name_heat(Causes *causes, ConditionFigure figure, const char *subject, double celsius) {
    const double typical = causes->typical->medians[figure];
    if (typical > 0 && celsius >= fmax(HOT_CELSIUS, typical + HOTTER_BY))
        add_cause(causes, false,
                  string_printf("%s reached %.0f C, where most reached %.0f C", subject, celsius,
                                typical));
}

// With intel_pstate and amd-pstate-epp the clock follows the load under `powersave` too.
static void name_governor(Causes *causes, const CpuCondition *cpu) {
    const char *typical = causes->typical->governor;
    if (!*cpu->governor || same_string(cpu->governor, "performance"))
        return;
    const bool follows_load =
        same_string(cpu->driver, "intel_pstate") || strstr(cpu->driver, "epp");
    if (*typical && !same_string(cpu->governor, typical))
        add_cause(
            causes, false,
            string_printf("its CPU governor is %s, where most have %s", cpu->governor, typical));
    else if (same_string(cpu->governor, "powersave") && *cpu->driver && !follows_load)
        add_cause(
            causes, *typical,
            string_printf("its CPU governor is powersave, which with %s keeps the lowest clock",
                          cpu->driver));
}

static void name_cpu_faults(Causes *causes, const CpuCondition *cpu) {
    if (cpu->throttle_events > 0)
        add_cause(causes, cpu->throttle_events <= 2 * causes->typical->medians[CPU_THROTTLE_EVENTS],
                  string_printf("its CPU was throttled for heat %s",
                                format_count(cpu->throttle_events, "time").text));
    const bool is_at_limit =
        cpu->mean_mhz >= LOW_SHARE * cpu->limit_mhz && !is_low(cpu->limit_mhz, cpu->mean_mhz);
    name_limit(causes, CPU_LIMIT_MHZ, "its CPU's clock is capped at", cpu->limit_mhz, cpu->max_mhz,
               is_at_limit);
    name_governor(causes, cpu);
}

static String list_reasons(uint64_t bits, Arena *arena) {
    const Texts names = throttle_names(bits, arena);
    String list = {""};
    FOR_EACH(name, names)
        string_append(&list, " and ", "%s", *name);
    return list;
}

static String format_link(PcieLink link) {
    return string_printf("%d.0 x%d", link.generation, link.width);
}

static void name_link(Causes *causes, const char *name, const GpuCondition *gpu) {
    const double speed = link_speed(gpu->link), typical = causes->typical->medians[GPU_LINK_SPEED];
    const bool stands_out = is_low(speed, typical),
               is_degraded = is_low(speed, link_speed(gpu->max_link));
    if (stands_out || is_degraded)
        add_cause(
            causes, !stands_out && typical > 0,
            string_printf("%s is on PCIe %s, %s %s", name, format_link(gpu->link).text,
                          is_degraded ? "of" : "where most have",
                          format_link(is_degraded ? gpu->max_link : causes->typical->link).text));
}

static void name_gpu_faults(Causes *causes, const char *name, const GpuCondition *gpu) {
    if (gpu->uncorrected > 0)
        add_cause(causes, false,
                  string_printf("%s had %s", name,
                                format_count(gpu->uncorrected, "uncorrected ECC error").text));
    const uint64_t grave = gpu->throttle_reasons & GRAVE_THROTTLING;
    if (grave)
        add_cause(
            causes, !(grave & ~causes->typical->throttle_reasons),
            string_printf("%s was throttled by %s", name, list_reasons(grave, causes->arena).text));
    name_limit(causes, GPU_LIMIT_WATTS, string_printf("%s has a power limit of", name).text,
               gpu->limit_watts, gpu->default_watts, gpu->throttle_reasons & THROTTLE_POWER_CAP);
    name_link(causes, name, gpu);
}

static void name_gpu_symptoms(Causes *causes, const char *name, const GpuCondition *gpu) {
    const uint64_t mild = gpu->throttle_reasons & ~(uint64_t)GRAVE_THROTTLING;
    if (is_low(gpu->mean_mhz, causes->typical->medians[GPU_MHZ]))
        name_clock(causes, GPU_MHZ, name, gpu->mean_mhz,
                   mild ? string_printf(" (%s)", list_reasons(mild, causes->arena).text).text : "");
    name_clock(causes, GPU_MEMORY_MHZ, string_printf("the memory of %s", name).text,
               gpu->memory_mhz, "");
    name_heat(causes, GPU_CELSIUS, name, gpu->most_celsius);
    if (gpu->corrected >= MANY_CORRECTED_ERRORS)
        add_cause(causes, false,
                  string_printf("%s had %s", name,
                                format_count(gpu->corrected, "corrected ECC error").text));
    if (gpu->uncorrected_before > 0)
        add_cause(
            causes, false,
            string_printf("%s had %s before the survey", name,
                          format_count(gpu->uncorrected_before, "uncorrected ECC error").text));
}

static void for_each_gpu(Causes *causes, const NodeCondition *node,
                         void (*name_causes)(Causes *, const char *, const GpuCondition *)) {
    for (const NodeGpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++)
        name_causes(causes, string_printf("GPU %s", gpu->pci_address).text, &gpu->is);
}

// Faults and settings come before the clocks and temperatures that follow from them, and the GPUs
// before the CPU, since they do most of the work.
Texts explain_condition(const NodeCondition *node, const TypicalCondition *typical, Arena *arena) {
    Causes causes = {typical, arena, .own.exists = true};
    for_each_gpu(&causes, node, name_gpu_faults);
    name_cpu_faults(&causes, &node->cpu);
    for_each_gpu(&causes, node, name_gpu_symptoms);
    name_clock(&causes, CPU_MHZ, "its cores", node->cpu.mean_mhz, "");
    name_heat(&causes, CPU_CELSIUS, "its CPU", node->cpu.most_celsius);
    FOR_EACH(clause, causes.shared)
        APPEND(arena, causes.own, *clause);
    return causes.own;
}
