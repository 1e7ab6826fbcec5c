// Puts a node's condition together from its ranks and passes, and describes it for the record.
#include "condition.h"
#include "parts.h"

// Threads that multiply for less of the time than this, as beside a GPU, sleep through many
// samples, and their cores' clocks are then not those under load.
static const double LEAST_LOAD = 0.5;

static bool says_anything(const GpuCondition *gpu) {
    return gpu->samples > 0 || gpu->most_celsius > 0 || gpu->knows_reasons || gpu->knows_errors ||
           gpu->limit_watts > 0 || link_speed(gpu->link) > 0 || link_speed(gpu->max_link) > 0;
}

static void add_gpu(NodeCondition *node, const char *address, const GpuCondition *condition) {
    int at = 0;
    while (at < node->gpu_count && strcmp(node->gpus[at].pci_address, address) != 0)
        at++;
    if (at == MAX_GPUS || !says_anything(condition))
        return;
    NodeGpu *gpu = &node->gpus[at];
    if (at == node->gpu_count) {
        node->gpu_count++;
        snprintf(gpu->pci_address, sizeof gpu->pci_address, "%s", address);
    }
    gpu_condition_add(&gpu->is, condition);
}

NodeCondition node_condition(const JobProfile *node, const TestResult *result) {
    NodeCondition condition;
    memset(&condition, 0, sizeof condition); // padding too, since it is sent
    for (const RankResult *part = result->ranks; part < result->ranks + result->rank_count;
         part++) {
        CpuCondition cpu = part->energy.cpu;
        if (part->tally.of[HOST][PHASE_MULTIPLY].seconds < LEAST_LOAD * part->seconds)
            cpu.samples = 0;
        cpu_condition_join(&condition.cpu, &cpu);
    }
    const char *addresses[MAX_GPUS];
    const int gpus = list_gpus(node, addresses);
    for (int i = 0; i < gpus; i++)
        for (int rank = 0; rank < result->rank_count; rank++)
            if (drives_gpu(&node->profiles[rank], addresses[i]) &&
                says_anything(&result->ranks[rank].energy.gpu)) {
                add_gpu(&condition, addresses[i], &result->ranks[rank].energy.gpu);
                break; // under MIG, several ranks read the same counters
            }
    return condition;
}

void condition_merge(NodeCondition *so_far, const NodeCondition *pass) {
    cpu_condition_add(&so_far->cpu, &pass->cpu);
    for (int i = 0; i < pass->gpu_count; i++)
        add_gpu(so_far, pass->gpus[i].pci_address, &pass->gpus[i].is);
}

int64_t uncorrected_errors(const NodeCondition *node) {
    int64_t errors = 0;
    for (int i = 0; i < node->gpu_count; i++)
        errors += node->gpus[i].is.uncorrected;
    return errors;
}

static double number_or_none(double figure) {
    return figure > 0 ? round(figure) : NAN;
}

static int64_t count_if(bool is_known, int64_t count) {
    return is_known ? count : NO_INTEGER;
}

static RecordedCpuCondition describe_cpu(const CpuCondition *cpu, Arena *arena) {
    return (RecordedCpuCondition){
        .exists = *cpu->governor || cpu->samples > 0 || cpu->limit_mhz > 0 ||
                  cpu->most_celsius > 0 || cpu->knows_throttling,
        .governor = arena_text(arena, cpu->governor),
        .driver = arena_text(arena, cpu->driver),
        .mean_mhz = number_or_none(cpu->mean_mhz),
        .limit_mhz = number_or_none(cpu->limit_mhz),
        .max_mhz = number_or_none(cpu->max_mhz),
        .most_celsius = number_or_none(cpu->most_celsius),
        .throttle_events = count_if(cpu->knows_throttling, cpu->throttle_events),
    };
}

static RecordedGpuCondition describe_gpu(const NodeGpu *named, Arena *arena) {
    const GpuCondition *gpu = &named->is;
    return (RecordedGpuCondition){
        .pci_address = arena_text(arena, named->pci_address),
        .mean_mhz = number_or_none(gpu->mean_mhz),
        .least_mhz = number_or_none(gpu->least_mhz),
        .memory_mhz = number_or_none(gpu->memory_mhz),
        .most_celsius = number_or_none(gpu->most_celsius),
        .throttle_reasons =
            gpu->knows_reasons ? throttle_names(gpu->throttle_reasons, arena) : (Texts){0},
        .limit_watts = number_or_none(gpu->limit_watts),
        .default_limit_watts = number_or_none(gpu->default_watts),
        .pcie_generation = count_if(gpu->link.generation, gpu->link.generation),
        .pcie_width = count_if(gpu->link.width, gpu->link.width),
        .max_pcie_generation = count_if(gpu->max_link.generation, gpu->max_link.generation),
        .max_pcie_width = count_if(gpu->max_link.width, gpu->max_link.width),
        .corrected_errors = count_if(gpu->knows_errors, gpu->corrected),
        .uncorrected_errors = count_if(gpu->knows_errors, gpu->uncorrected),
        .earlier_uncorrected_errors = count_if(gpu->knows_errors, gpu->uncorrected_before),
    };
}

RecordedCondition describe_condition(const NodeCondition *node, Arena *arena) {
    RecordedCondition condition = {.cpu = describe_cpu(&node->cpu, arena), .gpus.exists = true};
    for (int i = 0; i < node->gpu_count; i++)
        APPEND(arena, condition.gpus, describe_gpu(&node->gpus[i], arena));
    condition.exists = condition.cpu.exists || node->gpu_count > 0;
    return condition;
}
