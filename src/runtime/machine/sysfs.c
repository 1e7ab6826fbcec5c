#include "sysfs.h"

FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

SysfsLine read_line(const char *path_format, ...) {
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    SysfsLine line = {""};
    FILE *file = fopen(path, "re");
    if (!file)
        return line;
    const bool read = fgets(line.text, sizeof line.text, file);
    line.text[read ? strcspn(line.text, "\n") : 0] = '\0';
    fclose(file);
    return line;
}

typedef struct {
    const char *root;
    CgroupVersion version;
    const char *controller; // as /proc/self/cgroup lists it: "" in version 2
    CgroupVisitor *visit;
    void *context;
} Hierarchy;

// Whether a comma-separated list holds the word. The empty list holds the empty word.
static bool lists(const char *list, const char *word) {
    for (;; list++) {
        size_t length = strcspn(list, ",");
        if (length == strlen(word) && strncmp(list, word, length) == 0)
            return true;
        list += length;
        if (!*list)
            return false;
    }
}

// Lines read "id:controllers:path".
static bool find_own_cgroup(const Hierarchy *hierarchy, char *path) {
    FILE *file = open_in(hierarchy->root, "proc/self/cgroup");
    if (!file)
        return false;
    bool found = false;
    char line[PATH_MAX];
    while (!found && fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        found = rest && lists(controllers, hierarchy->controller);
        if (found)
            snprintf(path, PATH_MAX, "%s", strsep(&rest, "\n"));
    }
    fclose(file);
    return found;
}

// The part of `path` below `top`. If it lies elsewhere, the mount itself is all there is to see.
static const char *path_below(const char *top, const char *path) {
    size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    bool below = strncmp(path, top, length) == 0 && path[length] == '/';
    return below && !strstr(path + length, "/..") ? path + length : "";
}

// Visits the folder and each above it. A container's own cgroup may be mounted at the top but
// named as on the host. The climb still reaches it, through folders that do not exist.
static void climb_to_mount(const Hierarchy *hierarchy, const char *mount, const char *path) {
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s%s%s", hierarchy->root, mount, path) >= PATH_MAX)
        return;
    const char *below_mount = folder + strlen(hierarchy->root) + strlen(mount);
    for (;;) {
        hierarchy->visit(hierarchy->context, folder, hierarchy->version);
        char *slash = strrchr(below_mount, '/');
        if (!slash)
            return;
        *slash = '\0';
    }
}

// Lines read "id parent device top mount options... - filesystem source options".
static void visit_mounts(const Hierarchy *hierarchy) {
    char path[PATH_MAX];
    FILE *file =
        find_own_cgroup(hierarchy, path) ? open_in(hierarchy->root, "proc/self/mountinfo") : NULL;
    if (!file)
        return;
    char line[PATH_MAX], top[PATH_MAX], mount[PATH_MAX], filesystem[PATH_MAX], options[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        const char *tail = strstr(line, " - ");
        if (tail && sscanf(line, "%*s %*s %*s %s %s", top, mount) == 2 &&
            sscanf(tail, " - %s %*s %s", filesystem, options) == 2 &&
            (hierarchy->version == CGROUP_V2
                 ? strcmp(filesystem, "cgroup2") == 0
                 : strcmp(filesystem, "cgroup") == 0 && lists(options, hierarchy->controller)))
            climb_to_mount(hierarchy, mount, path_below(top, path));
    }
    fclose(file);
}

void visit_cgroups(const char *root, const char *controller, CgroupVisitor *visit, void *context) {
    visit_mounts(&(Hierarchy){root, CGROUP_V1, controller, visit, context});
    visit_mounts(&(Hierarchy){root, CGROUP_V2, "", visit, context});
}
