// Reads the small files of /sys and /proc, and finds the cgroups that enclose this process.
#pragma once

#include "hetlin/basics.h"

#include <limits.h>

// Opens folder/name for reading, or returns NULL. The caller closes it.
FILE *open_in(const char *folder, const char *name);

typedef struct {
    char text[256];
} SysfsLine;

// A file's first line, without its newline; "" if it cannot be read.
__attribute__((format(printf, 1, 2))) SysfsLine read_line(const char *path_format, ...);

typedef enum { CGROUP_V1, CGROUP_V2 } CgroupVersion;

typedef void CgroupVisitor(void *context, const char *folder, CgroupVersion version);

// Visits the process's own cgroup and each one above it, in every mounted hierarchy that may have
// the controller. A folder need not exist. /proc and /sys are looked up under `root`.
void visit_cgroups(const char *root, const char *controller, CgroupVisitor *visit, void *context);
