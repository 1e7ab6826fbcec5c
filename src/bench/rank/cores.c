// Which of the node's cores are this rank's, and the threads that run on them. Both depend on which
// ranks a test's grid uses.
#include "context.h"

// The caller frees the resources of the node's ranks.
static RankResources *gather_resources(const RankContext *ctx) {
    const Group node = ctx->job->node;
    RankResources *resources = new_array(node.size, sizeof *resources);
    group_gather_to_all(node, &ctx->resources, resources, sizeof *resources);
    return resources;
}

// Pins the calling thread to these of the rank's cores. A rank without a core has no work, and may
// wake on any.
static void pin_to(const RankContext *ctx, CoreSpan span) {
    if (ctx->team.allotment.is_coreless)
        machine_unbind_thread(ctx->machine);
    else
        machine_bind_thread(ctx->machine, ctx->team.allotment.cores.cpus + span.first, span.count);
}

// Threads that libraries start from here on stay on this rank's cores.
static void move_to_allotment(const RankContext *ctx) {
    pin_to(ctx, (CoreSpan){0, (int16_t)ctx->team.allotment.cores.count});
}

void divide_node(RankContext *ctx, const Sweep *sweep) {
    const Group all = ctx->job->all, node = ctx->job->node;
    RankProfile *mine = &ctx->profile;
    ctx->team.working_ranks = ctx->most_ranks =
        (int)smaller(sweep_most_ranks(sweep, all.size), all.size);
    ctx->resources.is_spare = ctx->resources.sits_out = all.rank >= ctx->team.working_ranks;
    find_cpu_quotas("", &ctx->resources);
    RankResources *resources = gather_resources(ctx);
    machine_allot(ctx->machine, resources, node.size, node.rank, &ctx->team.allotment);
    String idle;
    if (node.rank == 0 && machine_idle_gpus(ctx->machine, resources, node.size, &idle) > 0)
        mine->idle_gpus = idle;
    CpuList cpus;
    machine_idle_cores(ctx->machine, resources, node.size, &cpus);
    mine->idle_cores = cpus.count;
    cpu_list_format(&cpus, mine->idle_cpus, sizeof mine->idle_cpus);
    free(resources);
    mine->node_ranks = (int)group_reduce_one(node, REDUCE_SUM, !ctx->resources.is_spare);
    ctx->node_index = (int)group_reduce_one(node, REDUCE_MIN, all.rank);
    move_to_allotment(ctx);
}

static bool same_cores(const Allotment *a, const Allotment *b) {
    return memcmp(&a->cores, &b->cores, sizeof a->cores) == 0 && a->is_coreless == b->is_coreless &&
           a->shares_cores == b->shares_cores && a->quota.cpus == b->quota.cpus &&
           a->quota.cores == b->quota.cores;
}

void rank_divide_cores(RankContext *ctx, int working_ranks) {
    const Group all = ctx->job->all, node = ctx->job->node;
    working_ranks = (int)smaller(working_ranks, all.size);
    if (working_ranks == ctx->team.working_ranks)
        return;
    ctx->team.working_ranks = working_ranks;
    ctx->resources.sits_out = all.rank >= working_ranks;
    RankResources *resources = gather_resources(ctx);
    Allotment allotment;
    machine_allot(ctx->machine, resources, node.size, node.rank, &allotment);
    free(resources);
    const bool moves = !same_cores(&allotment, &ctx->team.allotment);
    if (moves) {
        team_stop(&ctx->team);
        ctx->team.allotment = allotment;
        move_to_allotment(ctx);
    }
    if (group_reduce_one(all, REDUCE_MAX, moves) > 0)
        rank_forget_calibration(ctx);
}

// Other HPLs obey OMP_NUM_THREADS and the like, so the user is warned that hetlin does not.
// blas_prepare_environment has overwritten them, but /proc keeps the environment that the process
// was given.
static void note_thread_variable(RankContext *ctx) {
    static const char *const prefixes[] = {
        "OMP_NUM_THREADS=", "OPENBLAS_NUM_THREADS=", "GOTO_NUM_THREADS=", "MKL_NUM_THREADS=",
        "BLIS_NUM_THREADS="};
    RankProfile *mine = &ctx->profile;
    FILE *file = fopen("/proc/self/environ", "re");
    if (!file)
        return;
    char *entry = NULL;
    for (size_t size = 0; !*mine->thread_variable && getdelim(&entry, &size, '\0', file) > 0;)
        for (int i = 0; i < COUNT_OF(prefixes); i++) {
            const size_t length = strlen(prefixes[i]);
            const long count =
                strncmp(entry, prefixes[i], length) == 0 ? strtol(entry + length, NULL, 10) : 0;
            // A rank with a GPU may keep one core to feed it.
            if (count > 0 && count != mine->cores && !(ctx->gpu && count == mine->cores - 1))
                snprintf(mine->thread_variable, sizeof mine->thread_variable, "%s%ld", prefixes[i],
                         count);
        }
    free(entry);
    fclose(file);
}

void describe_cores(RankContext *ctx) {
    const Allotment *allotment = &ctx->team.allotment;
    RankProfile *mine = &ctx->profile;
    mine->cores = usable_cores(allotment);
    mine->core_time = core_time(allotment);
    mine->cpu_quota = allotment->quota.cgroup_cpus;
    mine->node_cores = machine_core_count(ctx->machine);
    mine->node_bytes = machine_memory_bytes(ctx->machine);
    mine->shares_cores = allotment->shares_cores;
    mine->core_peak = machine_core_peak(ctx->machine, allotment->cores.cpus[0]);
    for (int i = 0; i < mine->cores; i++) {
        const CorePeak core = machine_core_peak(ctx->machine, allotment->cores.cpus[i]);
        if (core.flops_per_cycle * core.hertz == 0) { // the others alone would be too low a peak
            mine->cpu_peak = 0;
            break;
        }
        mine->cpu_peak += core.flops_per_cycle * core.hertz * mine->core_time / mine->cores;
    }
    mine->is_spare = ctx->resources.is_spare;
    if (mine->is_spare)
        return;
    const int threads = ctx->settings.threads;
    const bool wants_more = threads == AUTOMATIC || threads + (ctx->gpu != NULL) > mine->cores;
    if (wants_more && mine->cpu_quota == 0)
        snprintf(mine->bound_to, sizeof mine->bound_to, "%s", machine_binding(ctx->machine));
    if (threads == AUTOMATIC)
        note_thread_variable(ctx);
}

void team_stop(Team *team) {
    if (team->cpu)
        team->cpu->device.close(&team->cpu->device);
    team->cpu = NULL;
}

static void pin_thread(void *context, int thread) {
    const RankContext *ctx = context;
    pin_to(ctx, ctx->team.roles.compute_spans[thread]);
}

static void place_memory(void *context, void *memory, int64_t bytes, int domain) {
    RankContext *ctx = context;
    Team *team = &ctx->team;
    const CpuList *cores = &team->allotment.cores;
    team->binding_refused |=
        domain == EVERY_DOMAIN
            ? !machine_place_memory(ctx->machine, cores->cpus, cores->count, memory, bytes)
            : !machine_place_memory(ctx->machine, &team->domains.cpus[domain], 1, memory, bytes);
}

static void trace_work(void *context, int thread, const char *name, Timing timing) {
    trace_thread(((const RankContext *)context)->trace, thread, name, timing);
}

// The main thread must then poll the GPU or the network between its tiles.
static bool needs_brief_tiles(const RankContext *ctx) {
    return ctx->gpu || ctx->job->all.size > 1;
}

static void find_sockets(const Machine *machine, Team *team) {
    team->sockets = 0;
    for (int thread = 0; thread < team->roles.compute.count; thread++) {
        const CoreSpan span = team->roles.compute_spans[thread];
        const int socket = machine_socket_of(machine, team->allotment.cores.cpus + span.first,
                                             team->allotment.is_coreless ? 0 : span.count);
        team->socket_of_thread[thread] = (int16_t)socket;
        team->sockets |= socket == NO_SOCKET ? 0 : 1U << socket;
    }
}

WatchedCores rank_watched_cores(const RankContext *ctx) {
    const Team *team = &ctx->team;
    const CoreSpan span = team->roles.compute_span;
    if (!machine_is_here(ctx->machine) || team->allotment.is_coreless)
        return (WatchedCores){0};
    return (WatchedCores){team->allotment.cores.cpus + span.first, span.count,
                          .are_busy = team->roles.compute.count >= span.count};
}

static bool start_team(RankContext *ctx, const CoreRoles *roles, Error *why) {
    if (ctx->team.cpu && memcmp(roles, &ctx->team.roles, sizeof *roles) == 0)
        return true;
    team_stop(&ctx->team);
    ctx->team.roles = *roles;
    if (roles->host.count > 0)
        pin_to(ctx, roles->host_span);
    else
        pin_thread(ctx, 0);
    machine_find_domains(ctx->machine, &ctx->team.allotment, &roles->compute, MAX_DOMAINS,
                         &ctx->team.domains);
    find_sockets(ctx->machine, &ctx->team);
    const CpuSetup setup = {.threads = roles->compute.count,
                            .domain_of_thread = ctx->team.domains.of_thread,
                            .tiles = !ctx->options->reproducible ? TILES_AS_NEEDED
                                     : needs_brief_tiles(ctx)    ? TILES_ALL_BRIEF
                                                                 : TILES_ALL_LARGE,
                            .main_computes = roles->host.count == 0,
                            .blas = ctx->blas,
                            .kernels = ctx->team.kernels,
                            .watch = ctx->job->watch,
                            .context = ctx,
                            .on_thread_start = pin_thread,
                            .on_allocate = place_memory,
                            .on_work = ctx->trace ? trace_work : NULL};
    ctx->team.cpu = cpu_open(&setup, why);
    return ctx->team.cpu != NULL;
}

bool rank_assign_cores(RankContext *ctx, int host_cores, Error *why) {
    // A GPU gets a feeding core only if it is faster than all the cores together.
    const double cores_rate = core_time(&ctx->team.allotment) * ctx->known->rates.multiply[HOST];
    if (host_cores == AUTOMATIC)
        host_cores = ctx->known->rates.multiply[GPU] > cores_rate;
    CoreRoles roles = {0};
    const bool fills_cores = ctx->settings.threads == AUTOMATIC || ctx->team.allotment.is_coreless;
    assign_roles(&ctx->team.allotment, ctx->gpu ? host_cores : 0,
                 fills_cores ? 0 : ctx->settings.threads, &roles);
    return rank_can_hold_team(ctx, roles.compute.count, why) &&
           group_agree_signed(ctx->job->all, start_team(ctx, &roles, why), why);
}

// A BLAS that the user names is the one to be measured, so it does all the work.
static void choose_for(RankContext *ctx, Format arithmetic, const TestCase *test) {
    Team *team = &ctx->team;
    if (team->raced[arithmetic])
        return;
    team->raced[arithmetic] = true;
    const CpuKernels before = team->kernels;
    const KernelRace race = {ctx->blas,
                             test->n,
                             test->nb,
                             .brief = needs_brief_tiles(ctx),
                             .blas_only = *ctx->settings.blas,
                             .watch = ctx->job->watch};
    if (!ctx->options->reproducible)
        cpu_race_kernels(&team->kernels, arithmetic, race);
    else if (!race.blas_only)
        team->kernels = cpu_usual_kernels();
    if (memcmp(&before, &team->kernels, sizeof before) != 0)
        team_stop(team);
}

void rank_choose_kernel(RankContext *ctx, const TestCase *test) {
    if (ctx->team.kernels_named || ctx->team.allotment.is_coreless ||
        test->n < SMALLEST_ORDER_TO_PREPARE_FOR)
        return;
    choose_for(ctx, matrix_format(test->precision), test);
    if (test->precision == BF16)
        choose_for(ctx, BF16, test);
}
