// A cgroup's processes may together run for `quota` microseconds in every `period`, and are then
// all stopped until the next. So more threads than quota / period gain nothing.
#include "sysfs.h"
#include "topology.h"

#include <sys/stat.h>

// No quota reads "max 100000" in version 2, and -1 in version 1. Returns up to 0 for that.
static double read_quota(const char *folder, CgroupVersion version) {
    double quota, period;
    if (version == CGROUP_V2) {
        const Attribute both = read_attribute("%s/cpu.max", folder);
        char *rest;
        quota = strtod(both.text, &rest);
        period = strtod(rest, NULL);
    } else {
        quota = strtod(read_attribute("%s/cpu.cfs_quota_us", folder).text, NULL);
        period = strtod(read_attribute("%s/cpu.cfs_period_us", folder).text, NULL);
    }
    return period > 0 ? quota / period : 0;
}

// A hierarchy may be mounted twice. Of too many quotas, the last place keeps the tightest.
static void note_quota(void *context, const char *folder, CgroupVersion version) {
    RankOffer *offer = context;
    const double cpus = read_quota(folder, version);
    struct stat status;
    if (!(cpus > 0) || stat(folder, &status))
        return;
    int i = 0;
    while (i < smaller(offer->quota_count, MAX_QUOTAS - 1) &&
           offer->quotas[i].cgroup != status.st_ino)
        i++;
    if (i == offer->quota_count || cpus < offer->quotas[i].cpus)
        offer->quotas[i] = (CpuQuota){status.st_ino, cpus};
    offer->quota_count = larger(offer->quota_count, i + 1);
}

void find_cpu_quotas(const char *root, RankOffer *offer) {
    offer->quota_count = 0;
    visit_cgroups(root, "cpu", (CgroupVisitor){offer, note_quota});
}

typedef struct {
    CpuQuota quota;
    int cores; // given to its ranks so far
} Cgroup;

typedef struct {
    int cores;
    int cgroup_count;
    Cgroup *cgroups[MAX_QUOTAS];
} Member;

// `cgroups` ends at the first without a quota, and has room for one more.
static Cgroup *find_or_add(Cgroup *cgroups, CpuQuota quota) {
    while (cgroups->quota.cpus > 0 && cgroups->quota.cgroup != quota.cgroup)
        cgroups++;
    cgroups->quota = quota;
    return cgroups;
}

// Of its cgroups that have no time for another core, the one with least for each; or NULL.
static const Cgroup *fullest_cgroup(const Member *member) {
    const Cgroup *fullest = NULL;
    for (int i = 0; i < member->cgroup_count; i++) {
        const Cgroup *cgroup = member->cgroups[i];
        if (cgroup->cores >= cgroup->quota.cpus &&
            (!fullest || cgroup->quota.cpus / cgroup->cores < fullest->quota.cpus / fullest->cores))
            fullest = cgroup;
    }
    return fullest;
}

// One more for each rank in every round. The first is given whatever the quota.
static void deal_cores(Member *members, const int *cores, int ranks) {
    for (bool dealt = true; dealt;) {
        dealt = false;
        for (int rank = 0; rank < ranks; rank++) {
            Member *member = &members[rank];
            if (member->cores == cores[rank] || (member->cores > 0 && fullest_cgroup(member)))
                continue;
            member->cores++;
            for (int i = 0; i < member->cgroup_count; i++)
                member->cgroups[i]->cores++;
            dealt = true;
        }
    }
}

QuotaShare share_quotas(const RankOffer *offers, const int *cores, int ranks, int me,
                        int all_cores) {
    Cgroup *cgroups = new_array((int64_t)ranks * MAX_QUOTAS, sizeof *cgroups);
    Member *members = new_array(ranks, sizeof *members);
    for (int rank = 0; rank < ranks; rank++)
        for (int i = 0; i < offers[rank].quota_count; i++)
            if (offers[rank].quotas[i].cpus <= all_cores)
                members[rank].cgroups[members[rank].cgroup_count++] =
                    find_or_add(cgroups, offers[rank].quotas[i]);
    deal_cores(members, cores, ranks);
    const Cgroup *limit = fullest_cgroup(&members[me]);
    QuotaShare share = {0};
    if (limit)
        share = (QuotaShare){.cgroup_cpus = limit->quota.cpus,
                             .cores = members[me].cores,
                             .cpus = members[me].cores * limit->quota.cpus / limit->cores};
    free(members);
    free(cgroups);
    return share;
}
