// The small files of /sys and /proc.
#pragma once

#include "hetlin/basics.h"

#include <limits.h>

static inline FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

typedef struct {
    char text[256];
} Attribute;

// Without its newline; "" if it cannot be read.
__attribute__((format(printf, 1, 2))) static inline Attribute
read_attribute(const char *path_format, ...) {
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    Attribute attribute = {""};
    FILE *file = fopen(path, "re");
    if (!file)
        return attribute;
    const bool read = fgets(attribute.text, sizeof attribute.text, file);
    attribute.text[read ? strcspn(attribute.text, "\n") : 0] = '\0';
    fclose(file);
    return attribute;
}

// The cgroups that enclose this process.

typedef enum { CGROUP_V1, CGROUP_V2 } CgroupVersion;

typedef struct {
    void *context;
    void (*visit)(void *context, const char *folder, CgroupVersion version);
} CgroupVisitor;

// Visits the process's own cgroup and each one above it, in every mounted hierarchy that may have
// the controller. A folder need not exist. /proc and /sys are looked up under `root`.
void visit_cgroups(const char *root, const char *controller, CgroupVisitor visitor);
