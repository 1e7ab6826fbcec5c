// A rank's equipment for the whole job: its cores, GPU and libraries.
#include "budget.h"
#include "cores.h"

#include <math.h>

// Guesses that serve until the devices are measured, and for tests too short to measure for.
// A core is taken to sustain its flops per cycle at this clock.
static const double NOMINAL_HERTZ = 2e9, NOMINAL_LINK = 20e9;
enum { NOMINAL_FLOPS_PER_CYCLE = 16 };

void rig_localise(Rig *rig, const char *gpu_model) {
    const char *const names[] = {rig->job->host, machine_cpu_model(rig->machine), gpu_model};
    request_localise(rig->request, names, &rig->settings);
    if (plans_other_nodes(rig->request))
        rig->settings = (RankSettings){.threads = 1, .gpu = GPU_OFF, .gpu_memory = AUTOMATIC};
}

static bool find_gpus(Rig *rig, const GpuPlugin **plugin, Reason *why) {
    const GpuPolicy policy = rig->settings.gpu;
    Reason *absence = &rig->profile.why_no_gpu;
    if (policy == GPU_OFF) {
        refuse(absence, "--gpu off");
        return true;
    }
    switch (gpu_search(plugin, &rig->offer, absence)) {
    case GPU_FOUND:
        *absence = (Reason){0};
        return true;
    case GPU_NONE_GRANTED:
        return policy == GPU_AUTO || refuse(why, "--gpu require, but %s", absence->text);
    default:
        return refuse(why, "its GPU cannot be used: %s; --gpu off runs on the CPU", absence->text);
    }
}

static bool open_gpu(Rig *rig, const GpuPlugin *plugin, Reason *why) {
    const RankOffer *offer = &rig->offer;
    const int index = rig->allotment.gpu;
    if (index < 0 && offer->gpu_count > 0)
        refuse(&rig->profile.why_no_gpu, "it is beyond every grid, and other ranks drive its GPUs");
    if (!plugin || index < 0)
        return true;
    rig_localise(rig, offer->gpus[index].model);
    if (rig->settings.gpu == GPU_OFF)
        return !refuse(&rig->profile.why_no_gpu, "--gpu off, for %s", offer->gpus[index].model);
    Reason cause;
    rig->gpu = plugin->open(index, job_failure_handler(rig->job), &cause);
    if (!rig->gpu)
        return refuse(why, "its GPU cannot be used: %s; --gpu off runs on the CPU", cause.text);
    rig->profile.has_gpu = true;
    rig->profile.simulated = plugin->simulated;
    rig->profile.gpu = offer->gpus[index];
    rig->profile.gpu_software = rig->gpu->software;
    rig->profile.gpu_sharers = rig->allotment.gpu_sharers;
    return true;
}

static Rates guess_rates(const Rig *rig, Format precision) {
    const RankProfile *mine = &rig->profile;
    const GivenRates given = rig->settings.rates;
    const int width = mine->core_peak.flops_per_cycle;
    const double thread = NOMINAL_HERTZ * (width > 0 ? width : NOMINAL_FLOPS_PER_CYCLE) *
                          (is_mixed(precision) ? 2 : 1);
    Rates rates = {.multiply[HOST] = given.thread > 0 ? given.thread : thread,
                   .link = given.link > 0 ? given.link : NOMINAL_LINK};
    if (rig->gpu)
        rates.multiply[GPU] =
            given.gpu > 0 ? given.gpu : mine->gpu.nominal_rates[precision] / mine->gpu_sharers;
    return rates;
}

static Pace guess_pace(const Rig *rig, Format precision) {
    const Rates rates = guess_rates(rig, precision);
    double sums[] = {rig->profile.core_time * rates.multiply[HOST], rates.multiply[GPU],
                     (double)rig->profile.gpu_budget};
    group_reduce(rig->job->all, REDUCE_SUM, sums, COUNT_OF(sums));
    return (Pace){.capacity = {rig->job->all.size, sums[0], sums[1], sums[2]}, .rates = rates};
}

static bool has_precisions(const Rig *rig, Reason *why) {
    const IntegerList *asked = &rig->request->precision;
    for (int i = 0; i < asked->count; i++)
        if (!rig_has_precision(rig, asked->values[i], why))
            return false;
    return true;
}

static void describe_job(Rig *rig) {
    const Job *job = rig->job;
    RankProfile *mine = &rig->profile;
    snprintf(mine->host, sizeof mine->host, "%s", job->host);
    snprintf(mine->cpu_model, sizeof mine->cpu_model, "%s", machine_cpu_model(rig->machine));
    mine->rules_matched = rig->settings.rules_matched;

    JobProfile *all = &rig->job_profile;
    all->ranks = job->all.size;
    all->profiles = new_array(job->all.rank == 0 ? all->ranks : 0, sizeof *mine);
    snprintf(all->mpi_version, sizeof all->mpi_version, "%s", job->mpi_version);
    snprintf(all->hwloc_version, sizeof all->hwloc_version, "%s", machine_hwloc_version());
    group_gather(job->all, mine, all->profiles, sizeof *mine);
}

// A BLAS that the user names is the one to be measured, so it does all the work.
static bool load_cpu_libraries(Rig *rig, Reason *why) {
    const char *named = getenv_filled("HETLIN_CPU_KERNEL");
    rig->blas = blas_load(rig->settings.blas, &rig->profile.blas, why);
    rig->kernel_settled = named || *rig->settings.blas;
    Reason cause;
    return rig->blas && (!named || cpu_kernel_named(named, &rig->kernel, &cause) ||
                         refuse(why, "HETLIN_CPU_KERNEL: %s", cause.text));
}

bool read_forced_reserve(int multiprocessors, int *reserve, Reason *why) {
    const char *given = getenv_filled("HETLIN_GPU_RESERVE");
    *reserve = AUTOMATIC;
    if (!given || strcmp(given, "auto") == 0)
        return true;
    char *end;
    const long count = strtol(given, &end, 10), most = multiprocessors / 2;
    *reserve = (int)count;
    return (end != given && !*end && count >= 0 && count <= most) ||
           refuse(why,
                  "HETLIN_GPU_RESERVE must be auto or a number from 0 to %ld, half of the GPU's "
                  "multiprocessors",
                  most);
}

static bool read_reserve(Rig *rig, Reason *why) {
    return !rig->gpu ||
           read_forced_reserve(rig->profile.gpu.multiprocessors, &rig->forced_reserve, why);
}

// One process that plans a whole job cannot hold the job to its promises. Nor are they about
// this job, where --machine describes another.
static bool stands_for_a_larger_job(const Rig *rig) {
    return plans_other_nodes(rig->request) ||
           (rig->request->command == COMMAND_PLAN && rig->job->all.size == 1);
}

// Names the node with the fewest, where a card is most likely to be missing.
static bool has_expected_gpus(const Rig *rig, Reason *why) {
    const Job *job = rig->job;
    const int expected = rig->request->expected_gpus;
    if (expected == AUTOMATIC || stands_for_a_larger_job(rig))
        return true;
    const double mine = rig->gpu ? 1.0 / rig->allotment.gpu_sharers : 0;
    const double on_node = round(group_reduce_one(job->node, REDUCE_SUM, mine));
    const double driven = round(group_reduce_one(job->all, REDUCE_SUM, mine));
    const double fewest = group_reduce_one(job->all, REDUCE_MIN, on_node);
    return group_agree(
        job->all,
        driven == expected || on_node > fewest ||
            refuse(why, "--expect-gpus %d, but the job drives %.0f; %s has the fewest, %.0f",
                   expected, driven, job->host, fewest),
        why);
}

bool rig_open(Rig *rig, Job *job, Machine *machine, const Request *request, Reason *why) {
    *rig = (Rig){.job = job, .request = request, .machine = machine};
    rig->only_plans = request->command == COMMAND_PLAN;
    if (request->balance == BALANCE_GIVEN && request->weights.count != job->all.size &&
        !stands_for_a_larger_job(rig))
        return refuse(why, "--balance gives %d weights, and the job has %d ranks",
                      request->weights.count, job->all.size);
    const GpuPlugin *plugin = NULL;
    machine_offer(machine, &rig->offer);
    rig_localise(rig, NULL);
    if (!group_agree_signed(job->all, find_gpus(rig, &plugin, why), why))
        return false;
    divide_node(rig);
    if (!group_agree_signed(job->all,
                            open_gpu(rig, plugin, why) && read_reserve(rig, why) &&
                                load_cpu_libraries(rig, why),
                            why))
        return false;
    rig_budget_memory(rig);
    describe_cores(rig);
    describe_job(rig);
    for (int precision = 0; precision < PRECISION_COUNT; precision++)
        rig->paces[precision] = guess_pace(rig, precision);
    rig_use_precision(rig, request->precision.values[0]);
    return has_expected_gpus(rig, why) &&
           group_agree_signed(job->all, has_precisions(rig, why), why);
}

void rig_close(Rig *rig) {
    if (rig->grid.all.communicator)
        grid_close(&rig->grid);
    if (rig->meter)
        meter_close(rig->meter);
    rig_stop_team(rig);
    blas_close(rig->blas);
    if (rig->gpu)
        rig->gpu->device.close(&rig->gpu->device);
    families_clear(&rig->loaded);
    free(rig->job_profile.profiles);
    if (rig->trace)
        trace_destroy(rig->trace);
}
