// Scratch folders and made-up machines for the tests of src/runtime/machine.
#pragma once

#include "runtime/machine/machine.h"

#include <ftw.h>
#include <limits.h>
#include <setjmp.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

// A test whose state is the path of an empty folder, in an environment that says nothing.
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, make_scratch, remove_scratch)

static inline int make_scratch(void **state) {
    unsetenv("HWLOC_SYNTHETIC");
    unsetenv("HWLOC_XMLFILE");
    unsetenv("HWLOC_THISSYSTEM");
    unsetenv("HETLIN_GPU_PLUGIN");
    unsetenv("CUDA_VISIBLE_DEVICES");
    *state = strdup(P_tmpdir "/hetlin-machine-XXXXXX");
    return mkdtemp(*state) ? 0 : -1;
}

static inline int remove_entry(const char *path, const struct stat *status, int type,
                               struct FTW *position) {
    (void)status, (void)type, (void)position;
    return remove(path);
}

static inline int remove_scratch(void **state) {
    int status = nftw(*state, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return status;
}

typedef struct {
    char text[PATH_MAX];
} ScratchPath;

// Joins the two, and makes every folder on the way.
static inline ScratchPath path_in(const char *root, const char *name) {
    ScratchPath path;
    assert_true(snprintf(path.text, sizeof path.text, "%s/%s", root, name) < PATH_MAX);
    for (char *slash = path.text + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path.text, S_IRWXU);
        *slash = '/';
    }
    return path;
}

static inline void write_file(const char *root, const char *name, const char *text) {
    ScratchPath path = path_in(root, name);
    FILE *file = fopen(path.text, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static inline void assert_mentions(const Error *why, const char *words) {
    if (!strstr(why->text, words))
        fail_msg("'%s' does not mention '%s'", why->text, words);
}

static inline Machine *open_with(const char *variable, const char *value) {
    Error why;
    setenv(variable, value, true);
    Machine *machine = machine_open(&why);
    unsetenv(variable);
    if (!machine)
        fail_msg("%s", why.text);
    return machine;
}

// Cores are numbered socket by socket, and hardware threads core by core: 32 at most. GPUs are
// numbered socket by socket too, and each pair hangs on one bridge.
typedef struct {
    int sockets, cores, threads; // cores per socket, threads per core
    int gpus[4];                 // by socket
    uint32_t forbidden;          // hardware threads outside the cpuset
    uint32_t fast;               // hardware threads of a faster kind of core
} NodeShape;

static inline uint32_t span(int first, int count) {
    return (uint32_t)(((UINT64_C(1) << count) - 1) << first);
}

static inline void open_object(FILE *xml, const char *type, int index, uint32_t cpus,
                               uint32_t nodes) {
    fprintf(xml,
            "<object type=\"%s\" os_index=\"%d\" cpuset=\"0x%x\" complete_cpuset=\"0x%x\" "
            "nodeset=\"0x%x\" complete_nodeset=\"0x%x\"",
            type, index, cpus, cpus, nodes, nodes);
}

static inline void write_socket(FILE *xml, const NodeShape *shape, int socket, int first_gpu) {
    int width = shape->cores * shape->threads;
    uint32_t cpus = span(socket * width, width), node = span(socket, 1);
    open_object(xml, "Package", socket, cpus, node);
    fputs("><info name=\"CPUModel\" value=\"Abacus\"/>\n", xml);
    open_object(xml, "NUMANode", socket, cpus, node);
    fputs("/>\n", xml);
    for (int core = socket * shape->cores; core < (socket + 1) * shape->cores; core++) {
        open_object(xml, "Core", core, span(core * shape->threads, shape->threads), node);
        fputs(">\n", xml);
        for (int cpu = core * shape->threads; cpu < (core + 1) * shape->threads; cpu++) {
            open_object(xml, "PU", cpu, span(cpu, 1), node);
            fputs("/>\n", xml);
        }
        fputs("</object>\n", xml);
    }
    for (int gpu = first_gpu, end = first_gpu + shape->gpus[socket]; gpu < end; gpu += 2) {
        fprintf(xml,
                "<object type=\"Bridge\" bridge_type=\"0-1\" depth=\"0\" "
                "bridge_pci=\"0000:[%02x-%02x]\">\n",
                gpu, gpu + 1);
        for (int bus = gpu; bus < smaller(gpu + 2, end); bus++)
            fprintf(xml,
                    "<object type=\"PCIDev\" pci_busid=\"0000:%02x:00.0\" "
                    "pci_type=\"0302 [10de:0001] [10de:0001] a1\"/>\n",
                    bus);
        fputs("</object>\n", xml);
    }
    fputs("</object>\n", xml);
}

static inline Machine *open_shape(const char *root, NodeShape shape) {
    ScratchPath path = path_in(root, "topology.xml");
    FILE *xml = fopen(path.text, "w");
    assert_non_null(xml);
    uint32_t cpus = span(0, shape.sockets * shape.cores * shape.threads);
    fputs("<topology version=\"2.0\">\n", xml);
    open_object(xml, "Machine", 0, cpus, span(0, shape.sockets));
    fprintf(xml, " allowed_cpuset=\"0x%x\">\n", cpus & ~shape.forbidden);
    for (int socket = 0, gpu = 0; socket < shape.sockets; gpu += shape.gpus[socket++])
        write_socket(xml, &shape, socket, gpu);
    fputs("</object>\n", xml);
    if (shape.fast)
        fprintf(xml,
                "<cpukind cpuset=\"0x%x\" forced_efficiency=\"0\"/>\n"
                "<cpukind cpuset=\"0x%x\" forced_efficiency=\"1\"/>\n",
                cpus & ~shape.fast, shape.fast);
    fputs("</topology>\n", xml);
    fclose(xml);
    return open_with("HWLOC_XMLFILE", path.text);
}

// Bit i of `gpus` makes the shape's GPU i visible.
static inline void make_resources(RankResources *resources, uint32_t cpus, uint32_t gpus) {
    *resources = (RankResources){.mask = {cpus}};
    for (int number = 0; number < 32; number++)
        if (gpus >> number & 1) {
            GpuIdentity *gpu = &resources->gpus[resources->gpu_count++];
            *gpu = (GpuIdentity){.model = "Slide rule", .nominal_rates = {1e12}};
            snprintf(gpu->uuid, sizeof gpu->uuid, "GPU-%d", number);
            snprintf(gpu->pci_address, sizeof gpu->pci_address, "0000:%02X:00.0", number);
        }
}

// The shape's number for the GPU that a rank drives, or -1.
static inline int gpu_number(const RankResources *resources, const Allotment *allotment) {
    return allotment->gpu < 0 ? -1 : atoi(resources->gpus[allotment->gpu].uuid + strlen("GPU-"));
}
