// A cgroup's processes may together run for `quota` microseconds in every `period`, and are then
// all stopped until the next. So more threads than quota / period gain nothing.
#include "sysfs.h"
#include "topology.h"

#include <sys/stat.h>

// The quota in CPUs, or at most 0 if there is none: "max 100000" in version 2, and -1 in version 1.
static double read_quota(const char *folder, CgroupVersion version) {
    double quota, period;
    if (version == CGROUP_V2) {
        const SysfsLine both = read_line("%s/cpu.max", folder);
        char *rest;
        quota = strtod(both.text, &rest);
        period = strtod(rest, NULL);
    } else {
        quota = strtod(read_line("%s/cpu.cfs_quota_us", folder).text, NULL);
        period = strtod(read_line("%s/cpu.cfs_period_us", folder).text, NULL);
    }
    return period > 0 ? quota / period : 0;
}

// Adds a cgroup's quota once, though its hierarchy may be mounted twice. If the list is full, its
// last entry keeps the tightest of the rest.
static void note_quota(void *context, const char *folder, CgroupVersion version) {
    RankResources *resources = context;
    const double cpus = read_quota(folder, version);
    struct stat status;
    if (!(cpus > 0) || stat(folder, &status))
        return;
    int i = 0;
    while (i < smaller(resources->quota_count, MAX_QUOTAS - 1) &&
           resources->quotas[i].cgroup != status.st_ino)
        i++;
    if (i == resources->quota_count || cpus < resources->quotas[i].cpus)
        resources->quotas[i] = (CpuQuota){status.st_ino, cpus};
    resources->quota_count = larger(resources->quota_count, i + 1);
}

void find_cpu_quotas(const char *root, RankResources *resources) {
    resources->quota_count = 0;
    visit_cgroups(root, "cpu", note_quota, resources);
}

typedef struct {
    CpuQuota quota;
    int cores; // given to its ranks so far
} Cgroup;

typedef struct {
    int cores;
    int cgroup_count;
    Cgroup *cgroups[MAX_QUOTAS];
} RankCgroups;

// `cgroups` ends at the first without a quota, and has room for one more.
static Cgroup *find_or_add(Cgroup *cgroups, CpuQuota quota) {
    while (cgroups->quota.cpus > 0 && cgroups->quota.cgroup != quota.cgroup)
        cgroups++;
    cgroups->quota = quota;
    return cgroups;
}

// Among the rank's cgroups whose quota is used up, the one with least time for each core; or NULL.
static const Cgroup *fullest_cgroup(const RankCgroups *share) {
    const Cgroup *fullest = NULL;
    for (int i = 0; i < share->cgroup_count; i++) {
        const Cgroup *cgroup = share->cgroups[i];
        if (cgroup->cores >= cgroup->quota.cpus &&
            (!fullest || cgroup->quota.cpus / cgroup->cores < fullest->quota.cpus / fullest->cores))
            fullest = cgroup;
    }
    return fullest;
}

// Gives each rank one more core in every round. A rank gets its first core whatever the quota.
static void deal_cores(RankCgroups *shares, const Division *cores) {
    for (bool dealt = true; dealt;) {
        dealt = false;
        for (int rank = 0; rank < cores->ranks; rank++) {
            RankCgroups *share = &shares[rank];
            if (share->cores == cores->of[rank].count ||
                (share->cores > 0 && fullest_cgroup(share)))
                continue;
            share->cores++;
            for (int i = 0; i < share->cgroup_count; i++)
                share->cgroups[i]->cores++;
            dealt = true;
        }
    }
}

QuotaShare share_quotas(const RankResources *resources, const Division *cores, int me) {
    const int ranks = cores->ranks;
    Cgroup *cgroups = new_array((int64_t)ranks * MAX_QUOTAS, sizeof *cgroups);
    RankCgroups *shares = new_array(ranks, sizeof *shares);
    for (int rank = 0; rank < ranks; rank++)
        for (int i = 0; i < resources[rank].quota_count; i++)
            if (resources[rank].quotas[i].cpus <= cores->items)
                shares[rank].cgroups[shares[rank].cgroup_count++] =
                    find_or_add(cgroups, resources[rank].quotas[i]);
    deal_cores(shares, cores);
    const Cgroup *limit = fullest_cgroup(&shares[me]);
    QuotaShare share = {0};
    if (limit)
        share = (QuotaShare){.cgroup_cpus = limit->quota.cpus,
                             .cores = shares[me].cores,
                             .cpus = shares[me].cores * limit->quota.cpus / limit->cores};
    free(shares);
    free(cgroups);
    return share;
}
