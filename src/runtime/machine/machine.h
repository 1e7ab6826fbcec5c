// The node: its cores and GPUs, and how its ranks divide them. Nothing here is collective:
// ranks exchange their offers, and each works out the same answer.
#pragma once

#include "base/text.h"
#include "hetlin/gpu.h"

enum { MAX_CPUS = 4096, MAX_QUOTAS = 8 };

// Hardware threads by OS index.
typedef struct {
    int count;
    int16_t cpus[MAX_CPUS];
} CpuList;

// A cgroup's limit on the time that its processes may run, together.
typedef struct {
    uint64_t cgroup; // its folder's inode, which unlike its path is the same in every container
    double cpus;     // seconds in each second
} CpuQuota;

// What one rank was given by the launcher. Plain bytes, to be sent as they are.
typedef struct {
    uint64_t mask[MAX_CPUS / 64];
    int gpu_count;
    GpuIdentity gpus[MAX_GPUS];
    int quota_count;
    CpuQuota quotas[MAX_QUOTAS];
    bool is_spare; // beyond every grid of the job, so it gets only a GPU that the others leave
    bool sits_out; // beyond this test's grid, so it gets only cores that the others cannot use
} RankOffer;

// A rank's part of the CPU quota that limits it. All 0 if none does.
typedef struct {
    double cgroup_cpus; // the whole quota
    int cores;          // how many the rank may keep busy,
    double cpus;        // and how many CPUs' time they get, which may be less
} QuotaShare;

// One rank's part of the node.
typedef struct {
    CpuList cores; // one hardware thread of each core, nearest to the GPU first, then fastest
    int16_t penalties[MAX_CPUS]; // for each of those: cores that are as good have the same
    bool shares_cores; // another rank runs on the same core, if perhaps on its other thread
    bool is_coreless;  // it sits out and has no core; `cores` is only some CPU of its mask
    QuotaShare quota;
    int gpu;         // index into the rank's own offer, or -1
    int gpu_sharers; // ranks that drive that GPU, this one included
} Allotment;

// How many of its cores a rank may keep busy at once.
static inline int usable_cores(const Allotment *allotment) {
    return allotment->is_coreless       ? 0
           : allotment->quota.cores > 0 ? allotment->quota.cores
                                        : allotment->cores.count;
}

// How many CPUs' time those get.
static inline double core_time(const Allotment *allotment) {
    return allotment->quota.cores > 0 ? allotment->quota.cpus : usable_cores(allotment);
}

// Neighbours in an allotment's list of cores.
typedef struct {
    int16_t first, count;
} CoreSpan;

// What each of a rank's cores does in one test.
typedef struct {
    CpuList compute; // one entry per compute thread, never empty
    CpuList host;    // reserved to feed the GPU; if empty, the main thread is compute thread 0
    // Where the threads may run: on the cores above, and on any that are spare and as good.
    CoreSpan compute_spans[MAX_CPUS], compute_span, host_span;
} CoreRoles;

// The variable's value, or NULL if it is unset or empty.
static inline const char *getenv_filled(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

typedef struct Machine Machine;

// Reads the process's CPU mask and the topology. Call it before any library starts a thread.
Machine *machine_open(Error *why);
void machine_close(Machine *machine);

const char *machine_cpu_model(const Machine *machine);
// The cores of the whole node that are online and allowed, whatever the process's mask.
int machine_core_count(const Machine *machine);
const char *machine_hwloc_version(void);

// Fills in the mask; the GPUs come from gpu_search.
void machine_offer(const Machine *machine, RankOffer *offer);
// Fills in the quotas of the process's cgroups, with /proc and /sys looked up under `root`.
void find_cpu_quotas(const char *root, RankOffer *offer);
// Divides the node among its ranks, and gives rank `me` its part. GPUs are told apart by UUID.
void machine_allot(const Machine *machine, const RankOffer *offers, int ranks, int me,
                   Allotment *allotment);
// Names the GPUs that some rank could use and none drives, in `names`. Returns how many.
int machine_idle_gpus(const Machine *machine, const RankOffer *offers, int ranks, String *names);
// One CPU of each allowed core that is in the mask of no rank that works.
void machine_idle_cores(const Machine *machine, const RankOffer *offers, int ranks, CpuList *idle);
// "core", "NUMA node" or "socket" if the process's mask is one such, as launchers bind; else "".
const char *machine_binding(const Machine *machine);

// Reserves the first `host_cores` cores, as far as that leaves one to compute. With `threads` 0
// there is one thread per remaining usable core; more threads than cores share them in turn.
void assign_roles(const Allotment *allotment, int host_cores, int threads, CoreRoles *roles);

// Pins the calling thread. Does nothing where the topology is not this machine's.
void machine_bind_thread(const Machine *machine, const int16_t *cpus, int count);
// Gives the calling thread the whole of the process's mask again.
void machine_unbind_thread(const Machine *machine);
// Spreads untouched memory over the NUMA nodes of these CPUs, where the system allows it.
void machine_place_memory(const Machine *machine, const CpuList *near, void *memory, int64_t bytes);

// Writes a list as "0-3,8", sorted and without repeats, ending in "..." if it is cut.
void cpu_list_format(const CpuList *list, char *text, size_t size);

typedef enum { GPU_NONE_GRANTED, GPU_FOUND, GPU_UNUSABLE } GpuOutcome;

// Loads the plug-in and lists its GPUs in the offer. Anything but GPU_FOUND comes with a reason.
GpuOutcome gpu_search(const GpuPlugin **plugin, RankOffer *offer, Error *why);
// The same, with /dev and /proc looked up under `root`: for tests.
GpuOutcome gpu_search_under(const char *root, const GpuPlugin **plugin, RankOffer *offer,
                            Error *why);
