// How much memory is left: by the kernel's estimate, in the GPUs' NUMA nodes, under each
// enclosing cgroup, and under the process's own limits.
#include "memory.h"
#include "sysfs.h"

#include <dirent.h>
#include <sys/resource.h>
#include <unistd.h>

#define UNLIMITED INT64_MAX
#define NUMA_NODES "sys/devices/system/node"

// What each version of cgroups calls the same things.
typedef struct {
    const char *limits[2], *usage;
    const char *cache_keys[2]; // in memory.stat; tmpfs, which cannot be dropped, is in neither
} CgroupFiles;

static const CgroupFiles CGROUP_FILES[] = {
    [CGROUP_V1] = {{"memory.limit_in_bytes"},
                   "memory.usage_in_bytes",
                   {"total_inactive_file", "total_active_file"}},
    // Past memory.high a process is throttled and swapped, which ruins a run as surely as a kill.
    [CGROUP_V2] = {{"memory.max", "memory.high"},
                   "memory.current",
                   {"inactive_file", "active_file"}},
};

// The number after `key` at the start of a line; `otherwise` if there is none, as with "max".
static int64_t read_number(const char *folder, const char *name, const char *key,
                           int64_t otherwise) {
    FILE *file = open_in(folder, name);
    if (!file)
        return otherwise;
    int64_t number = otherwise;
    char line[256];
    while (fgets(line, sizeof line, file)) {
        if (!starts_with(line, key))
            continue;
        char *start = line + strlen(key), *end;
        int64_t value = strtoll(start, &end, 10);
        if (end != start)
            number = value;
    }
    fclose(file);
    return number;
}

static int64_t kernel_estimate(const char *root) {
    int64_t kibibytes = read_number(root, "proc/meminfo", "MemAvailable:", -1);
    return kibibytes >= 0 ? kibibytes * 1024 : sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

// Lines read "Node 1 MemFree: 42 kB".
static int64_t numa_node_bytes(const char *root, int node, const char *field) {
    char name[64], key[64];
    snprintf(name, sizeof name, NUMA_NODES "/node%d/meminfo", node);
    snprintf(key, sizeof key, "Node %d %s:", node, field);
    return 1024 * read_number(root, name, key, 0);
}

static int64_t numa_node_cache(const char *root, int node) {
    return numa_node_bytes(root, node, "Active(file)") +
           numa_node_bytes(root, node, "Inactive(file)");
}

// CUDA names only the nodes of the GPUs that this process sees, but the kernel counts them all.
static int64_t available_in_nodes_without_cpus(const char *root) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" NUMA_NODES, root);
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    int64_t bytes = 0;
    int node;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (sscanf(entry->d_name, "node%d", &node) == 1 &&
            !*read_line("%s/node%d/cpulist", path, node).text)
            bytes += numa_node_bytes(root, node, "MemFree") + numa_node_cache(root, node);
    closedir(folder);
    return bytes;
}

static void limit_to_cgroup(void *context, const char *folder, CgroupVersion version) {
    const CgroupFiles *files = &CGROUP_FILES[version];
    // Version 1 also tells the limit of ancestors that a container cannot see.
    int64_t limit = read_number(folder, "memory.stat", "hierarchical_memory_limit", UNLIMITED);
    for (int i = 0; i < COUNT_OF(files->limits) && files->limits[i]; i++)
        limit = smaller(limit, read_number(folder, files->limits[i], "", UNLIMITED));
    int64_t held = read_number(folder, files->usage, "", 0);
    for (int i = 0; i < COUNT_OF(files->cache_keys); i++)
        held -= read_number(folder, "memory.stat", files->cache_keys[i], 0);
    int64_t *room = context;
    *room = smaller(*room, larger(0, limit - larger(0, held)));
}

int64_t host_memory_available(const char *root, MemoryKind gpu_memory) {
    int64_t room = kernel_estimate(root);
    if (gpu_memory == MEMORY_COHERENT)
        room = larger(room - available_in_nodes_without_cpus(root), 0);
    visit_cgroups(root, "memory", limit_to_cgroup, &room);
    return room;
}

static int64_t own_bytes(const char *key) {
    return 1024 * read_number("/proc/self", "status", key, 0);
}

static int64_t room_under(int resource, const char *key) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur >= (rlim_t)UNLIMITED)
        return UNLIMITED;
    return larger((int64_t)limit.rlim_cur - own_bytes(key), 0);
}

ProcessRoom process_room(void) {
    return (ProcessRoom){room_under(RLIMIT_AS, "VmSize:"), room_under(RLIMIT_DATA, "VmData:")};
}

int64_t process_resident_bytes(void) {
    return own_bytes("RssAnon:") + own_bytes("RssShmem:");
}

// NVIDIA's driver evicts page cache for an allocation from version 570 on; 550 fails it instead.
// Even so, it evicts nothing for the last 4% of the memory (its RmNumaAllocSkipReclaimPercent).
int64_t gpu_reclaimable_cache(const char *root, const GpuIdentity *gpu) {
    enum { FIRST_DRIVER_THAT_EVICTS = 570, PERCENT_NOT_RECLAIMED = 4 };
    if (gpu->numa_node == NO_NUMA_NODE ||
        read_number(root, "sys/module/nvidia/version", "", 0) < FIRST_DRIVER_THAT_EVICTS)
        return 0;
    const int64_t kept = gpu->memory_bytes * PERCENT_NOT_RECLAIMED / 100;
    return larger(numa_node_cache(root, gpu->numa_node) - kept, 0);
}
