// The CPU's team: its cores and its kernel, which last until a test needs others.
#include "budget.h"
#include "cores.h"

#include <string.h>

void rig_stop_team(Rig *rig) {
    if (rig->cpu)
        rig->cpu->device.close(&rig->cpu->device);
    rig->cpu = NULL;
}

static void pin_thread(void *context, int thread) {
    const Rig *rig = context;
    pin_to(rig, rig->roles.compute_spans[thread]);
}

static void place_memory(void *context, void *memory, int64_t bytes) {
    const Rig *rig = context;
    machine_place_memory(rig->machine, &rig->allotment.cores, memory, bytes);
}

static void trace_work(void *context, int thread, const char *name, Timing timing) {
    trace_thread(((const Rig *)context)->trace, thread, name, timing);
}

// The main thread then has more to do than compute.
static bool needs_brief_tiles(const Rig *rig) {
    return rig->gpu || rig->job->all.size > 1;
}

static bool start_team(Rig *rig, const CoreRoles *roles, Reason *why) {
    if (rig->cpu && memcmp(roles, &rig->roles, sizeof *roles) == 0)
        return true;
    rig_stop_team(rig);
    rig->roles = *roles;
    if (roles->host.count > 0)
        pin_to(rig, roles->host_span);
    else
        pin_thread(rig, 0);
    const CpuSetup setup = {.threads = roles->compute.count,
                            .tiles = !rig->request->reproducible ? TILES_AS_NEEDED
                                     : needs_brief_tiles(rig)    ? TILES_ALL_BRIEF
                                                                 : TILES_ALL_LARGE,
                            .main_computes = roles->host.count == 0,
                            .blas = rig->blas,
                            .kernel = rig->kernel,
                            .context = rig,
                            .on_thread_start = pin_thread,
                            .on_allocate = place_memory,
                            .on_work = rig->trace ? trace_work : NULL};
    rig->cpu = cpu_open(&setup, why);
    return rig->cpu != NULL;
}

bool rig_assign_cores(Rig *rig, int host_cores, Reason *why) {
    // A GPU slower than the cores is not worth one of them.
    const double cores_rate = core_time(&rig->allotment) * rig->pace->rates.multiply[HOST];
    if (host_cores == AUTOMATIC)
        host_cores = rig->pace->rates.multiply[GPU] > cores_rate;
    CoreRoles roles = {0};
    const bool fills_cores = rig->settings.threads == AUTOMATIC || rig->allotment.is_coreless;
    assign_roles(&rig->allotment, rig->gpu ? host_cores : 0,
                 fills_cores ? 0 : rig->settings.threads, &roles);
    return rig_can_hold_team(rig, roles.compute.count, why) &&
           group_agree_signed(rig->job->all, start_team(rig, &roles, why), why);
}

void rig_choose_kernel(Rig *rig, const TestCase *test) {
    if (rig->kernel_settled || rig->allotment.is_coreless ||
        test->n < SMALLEST_ORDER_TO_PREPARE_FOR)
        return;
    rig->kernel = rig->request->reproducible
                      ? cpu_usual_kernel()
                      : cpu_fastest_kernel(rig->blas, test->n, test->nb, needs_brief_tiles(rig));
    rig->kernel_settled = true;
    rig_stop_team(rig);
}
