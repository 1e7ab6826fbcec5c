// The cgroups that enclose this process.
#pragma once

typedef enum { CGROUP_V1, CGROUP_V2 } CgroupVersion;

typedef struct {
    void *context;
    void (*visit)(void *context, const char *folder, CgroupVersion version);
} CgroupVisitor;

// Visits the process's own cgroup and each one above it, in every mounted hierarchy that may have
// the controller. A folder need not exist. /proc and /sys are looked up under `root`.
void visit_cgroups(const char *root, const char *controller, CgroupVisitor visitor);
